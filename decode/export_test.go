package decode

import (
	"fmt"

	"github.com/roce-pcap/roce-pcap/capture"
)

// Walk is Decode without the shortcut, and without regard to mirrors' clocks.
func (d *Decoder) Walk(r *capture.Record, p *Packet) { d.walker.walk(r, p) }

// Shortcut is Decode with the shortcut alone.
func (d *Decoder) Shortcut(r *capture.Record, p *Packet) bool { return d.walker.shortcut(r, p) }

// Learned describes the cuts and the mirrors' headers that have been seen.
func (d *Decoder) Learned() string { return fmt.Sprint(d.walker.cuts, d.walker.copies) }
