package packets

import (
	"slices"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/capture"
	"github.com/roce-pcap/roce-pcap/decode"
	"github.com/roce-pcap/roce-pcap/internal/pipeline"
)

// neighbourhood passes on only the frames around those with one number, of which each file may have one.
type neighbourhood struct {
	next          view
	number        uint64
	found, inputs int
	before        []heldFrame // a ring of the latest frames that were not passed on
	held          int         // how many have entered it since it was emptied
	toPass        int
}

type heldFrame struct {
	record  capture.Record
	packet  decode.Packet
	control decode.Control
	layout  decode.Layout
	mark    analyze.Mark
}

// add takes the next frame. It returns [pipeline.ErrStop] once it needs no more.
func (n *neighbourhood) add(r *capture.Record, p *decode.Packet, layout decode.Layout, mark analyze.Mark) error {
	switch {
	case p.Frame.Number() == n.number:
		for i := max(n.held-len(n.before), 0); i < n.held; i++ {
			h := &n.before[i%len(n.before)]
			if err := n.next(&h.record, &h.packet, h.layout, h.mark); err != nil {
				return err
			}
		}
		n.found, n.held, n.toPass = n.found+1, 0, len(n.before)
	case n.toPass > 0:
		n.toPass--
	case n.found == n.inputs:
		return pipeline.ErrStop
	default:
		n.hold(r, p, layout, mark)
		return nil
	}
	return n.next(r, p, layout, mark)
}

func (n *neighbourhood) hold(r *capture.Record, p *decode.Packet, layout decode.Layout, mark analyze.Mark) {
	if len(n.before) == 0 {
		return
	}
	h := &n.before[n.held%len(n.before)]
	n.held++
	data := append(h.record.Data[:0], r.Data...)
	h.record, h.packet, h.layout, h.mark = *r, *p, layout, mark
	h.record.Data, h.layout.Encapsulations = data, slices.Clone(layout.Encapsulations)
	if p.Control != nil {
		h.control, h.packet.Control = *p.Control, &h.control
	}
}
