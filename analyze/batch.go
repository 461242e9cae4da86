package analyze

import (
	"github.com/roce-pcap/roce-pcap/decode"
	"github.com/roce-pcap/roce-pcap/internal/brief"
)

type likelyHalves [128]*half

func (l *likelyHalves) of(frame int) *half { return l[uint(frame)%uint(len(l))] }

type batching struct {
	steady steady
	halves likelyHalves
}

// AddAll is Add for a run of frames. If marks is not nil, it gets the mark of each.
func (a *Analyzer) AddAll(packets []decode.Packet, marks []Mark) {
	for i := range packets {
		if mark := a.Add(&packets[i]); marks != nil {
			marks[i] = mark
		}
	}
}

// AddBatch is AddAll for a batch.
func (a *Analyzer) AddBatch(b *brief.Batch, marks []Mark) {
	var scratch decode.Packet
	for i := range b.Frames {
		if mark := a.Add(b.Packet(i, &scratch)); marks != nil {
			marks[i] = mark
		}
	}
}
