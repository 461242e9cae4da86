package decode

import "github.com/roce-pcap/roce-pcap/capture"

// Walk is Decode without the shortcut, and without regard to mirrors' clocks.
func (d *Decoder) Walk(r *capture.Record, p *Packet) { d.walker.walk(r, p) }

// Shortcut is Decode with the shortcut alone.
func (d *Decoder) Shortcut(r *capture.Record, p *Packet) bool { return d.walker.shortcut(r, p) }

// Cuts returns what has been learned of how frames are cut.
func (d *Decoder) Cuts() any { return d.walker.cuts }
