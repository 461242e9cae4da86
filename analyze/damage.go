package analyze

import (
	"github.com/roce-pcap/roce-pcap/analyze/internal/sequence"
	"github.com/roce-pcap/roce-pcap/decode"
)

const (
	// rewrittenAfter is how many wrong ICRCs, with no right one, show that the
	// capture path rewrote a flow's frames. Later ones are only counted.
	rewrittenAfter = 8
	// Spectrum switches trim to at least 256 bytes, and by default give the stub DSCP 11 or 21.
	shortestTrim         = 256
	trimDSCP, trimToHost = 11, 21
)

// distrusts reports whether a packet's own header may be what was corrupted.
// Such a packet is followed only if it is the very one that was expected.
func (f *flow) distrusts(p *decode.Packet) bool { return p.Has(decode.ICRCWrong) && f.goodICRC }

// inspect looks at a packet that is cut, is corrupted, or has an unexpected size.
func (a *Analyzer) inspect(h *direction, p *decode.Packet, op trait) Mark {
	switch {
	case h.isTrimmed(p, op):
		h.troubled().Trimmed++
		a.spoil(h, p, sequence.Trimmed)
		return MarkTrimmed | MarkNotable
	case p.Has(decode.ICRCWrong):
		h.troubled().ICRCErrors++
		if f := h.flow; f.goodICRC || f.badICRC < rewrittenAfter {
			f.badICRC++
			a.spoil(h, p, sequence.Corrupted)
		}
		return MarkNotable
	}
	return 0
}

// isTrimmed tells a packet that a switch cut from one whose mirror copy was cut.
func (h *direction) isTrimmed(p *decode.Packet, op trait) bool {
	if op.role != data || p.Has(decode.MirrorCut) {
		return false
	}
	trimClass := p.DSCP() == trimDSCP || p.DSCP() == trimToHost
	if p.Has(decode.Shortened) {
		// A mirror cuts every long frame, and leaves the marking alone.
		return h.flow.longest > p.Length || trimClass && p.Length >= shortestTrim && !h.flow.reverse.uses(p.DSCP())
	}
	// The switch may have rewritten the lengths. A FIRST or MIDDLE must then fall short of any path MTU.
	short := op.Is(sequence.Full) && (p.Payload < h.seq.PathMTU() || !sequence.IsPathMTU(p.Payload))
	return short && (trimClass || h.frames > 0 && p.DSCP() != h.classKey.dscp())
}

func (a *Analyzer) spoil(h *direction, p *decode.Packet, kind sequence.Kind) {
	h.seq.Spoil(a.pointFor(h), p, kind)
	a.collect(h)
}
