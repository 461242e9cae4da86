package analyze

import (
	"time"

	"github.com/roce-pcap/roce-pcap/decode"
	"github.com/roce-pcap/roce-pcap/internal/brief"
)

// How far apart the two copies of one transmission may lie. The egress copy
// waits in the switch's queue, and for as long as that is paused.
const (
	provenCopyWindow = int64(time.Second)
	copyWindow       = int64(20 * time.Millisecond)
	// firstCopyWindow applies while nothing yet shows a mirror, and is below any usual ACK timeout.
	firstCopyWindow = int64(500 * time.Microsecond)
)

// isCopy reports whether p is another copy of a transmission already seen, and counts it if so.
//
// Equal bytes prove nothing: CNPs, repeated ACKs and IPv6 resends are equal
// too. A copy is known by an IPv4 ID that its sender varies, by having been
// taken at another place, or by its half's packets all coming twice.
func (a *Analyzer) isCopy(h *half, p *decode.Packet, op trait) bool {
	s := h.sequenceOf(op)
	if s != nil && !p.PSN.Before(s.next) {
		return false
	}
	if s != nil && p.PSN == s.cursor && !h.has(doubled) {
		return false
	}
	twin := a.history.find(h, p.PSN, func(s *sighting) bool {
		return s.opcode == p.Opcode && s.ipID == p.IPID && s.syndrome == p.Syndrome
	})
	if twin == nil || !a.isTwin(h, p, s, twin) {
		return false
	}
	twin.flags, h.pending = twin.flags|wasCopied, h.pending|doubled
	h.troubled().copies++
	a.countCopy(p)
	// A switch that marks a packet shows the mark only on its way out.
	if isMarked(p) && !twin.has(wasMarked) {
		twin.flags |= wasMarked
		a.addMark(h, p, op)
	}
	return true
}

func (a *Analyzer) countCopy(p *decode.Packet) {
	if a.totals.MirrorDuplicates++; a.firstCopy.Number == 0 {
		a.firstCopy = refOf(p.Frame)
	}
}

// isTwin weighs a packet against an earlier one that looks the same. s is the packet's sequence, if it has one.
func (a *Analyzer) isTwin(h *half, p *decode.Packet, s *sequence, twin *sighting) bool {
	apart := max(p.Time-twin.time, twin.time-p.Time)
	switch {
	case p.IPID != 0 && h.idVaries:
		// The ID wraps within milliseconds, so among many CNPs or resends one will match by chance.
		byChance := (s == nil || s.isAwaited()) && !h.has(doubled)
		return apart < firstCopyWindow || apart < provenCopyWindow && !byChance
	case brief.PathOf(p) != twin.path && !twin.has(wasCopied) && (h.has(doubled) || !s.isAwaited()):
		return apart < copyWindow
	case twin.has(wasCopied):
		return h.has(doubled) && brief.PathOf(p) != twin.path && apart < firstCopyWindow && !s.isAwaited()
	case h.has(doubled):
		return apart < copyWindow && uint64(twin.ordinal) <= 2*h.trouble.copies+2
	case apart >= firstCopyWindow || twin.ordinal > 2:
		return false
	case s.isAwaited():
		return false
	case a.isMostlyDoubled():
		return true
	case s != nil && s.doubts != nil && (s.doubts.round > 0 || s.undecided):
		return false
	case s == nil:
		// ACKs and CNPs repeat by themselves, so they follow what the data has shown.
		return a.totals.MirrorDuplicates > 0 || a.totals.Frames <= 2
	case s.response:
		return h.peer == nil || h.peer.requests.doubts == nil || h.peer.requests.doubts.round == 0
	}
	// A copy cannot come after the answer to its original, and a resend usually does.
	return s.answeredAt < twin.time && (h.peer != nil || !a.pairing.hasStray(h, p.PSN))
}

// isMostlyDoubled reports whether about every frame so far has come twice.
func (a *Analyzer) isMostlyDoubled() bool { return 3*a.totals.MirrorDuplicates > a.totals.Frames }

// sequenceOf returns the started sequence that such a packet belongs to, or nil.
func (h *half) sequenceOf(op trait) *sequence {
	switch {
	case op.is(request) && h.requests.started:
		return &h.requests
	case op.is(readData):
		return h.responses
	}
	return nil
}
