package decode

import (
	"slices"

	"github.com/roce-pcap/roce-pcap/capture"
)

// A Block holds the packets of some records in a row. It lets several goroutines
// share the work of one [Decoder]: each calls [Decoder.Parse] on a Block of its own, and the
// blocks then pass through [Decoder.Commit] one at a time, in the records' order.
// The zero value is ready, and may be used again with the same Decoder.
type Block struct {
	Packets []Packet

	walker   walker
	controls controlPool
	assumed  cutModel // what was known of cuts when the walker began
}

// controlPool passes a block's Controls on to the few packets that need one. Otherwise each would come to have its own.
type controlPool struct {
	free    []*Control
	holders []int32
}

// take returns a Control for the packet with that index. A nil pool makes a new one.
func (c *controlPool) take(index int32) *Control {
	if c == nil {
		return new(Control)
	}
	c.holders = append(c.holders, index)
	if len(c.free) == 0 {
		return new(Control)
	}
	control := c.free[len(c.free)-1]
	c.free = c.free[:len(c.free)-1]
	return control
}

func (c *controlPool) reclaim(packets []Packet) {
	for _, i := range c.holders {
		if p := &packets[i]; p.Control != nil {
			c.free, p.Control = append(c.free, p.Control), nil
		}
	}
	c.holders = c.holders[:0]
}

// Parse does the part of [Decoder.Decode] that does not depend on earlier frames.
// Any number of calls may run beside each other, and beside the Decoder's other methods.
func (d *Decoder) Parse(records []capture.Record, b *Block) {
	w := &b.walker
	w.port, w.copies, w.hints, b.assumed = d.port, w.copies[:0], hintCounts{}, w.cuts
	w.controls = &b.controls
	w.controls.reclaim(b.Packets)
	packets := slices.Grow(b.Packets[:0], len(records))[:len(records)]
	for i := range records {
		if w.index = int32(i); !w.shortcut(&records[i], &packets[i]) {
			w.walk(&records[i], &packets[i])
		}
	}
	b.Packets = packets
}

// Commit makes the parsed packets what Decode would have made them.
func (d *Decoder) Commit(records []capture.Record, b *Block) {
	w := &b.walker
	// The cuts seen so far decide whether an ICRC counts as wrong. They seldom change after the first frames.
	if b.assumed != d.walker.cuts {
		w.cuts = d.walker.cuts
		d.Parse(records, b)
	}
	d.walker.cuts = w.cuts
	d.walker.hints.add(&w.hints)
	for i := range w.copies {
		c := &w.copies[i]
		d.mirrors.add(c, records[c.packet].Time, &b.Packets[c.packet])
	}
}
