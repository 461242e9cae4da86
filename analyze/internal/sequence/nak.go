package sequence

import (
	"cmp"
	"slices"

	"github.com/roce-pcap/roce-pcap/decode/bth"
	"github.com/roce-pcap/roce-pcap/internal/stats"
)

// maxCauses bounds the late and spoiled packets of a stream that wait for their NAK.
const maxCauses = 16

// pendingNAK is a sequence NAK, or a READ retry, that no resend has answered yet.
type pendingNAK struct {
	psn   bth.PSN
	count uint64 // 0 if there is none
	Frame
	// late says that the packet before psn reached the responder late, and
	// counted that a fault already stands for that packet.
	late, counted bool
	// crossed says that a resend of psn had passed here before it, which may be what the responder got.
	crossed bool
	// unserved says that a round was under way, and had not got as far as psn here.
	unserved bool
}

// owed counts the rounds that NAKs may still bring although their fault is already known.
type owed struct {
	rounds uint64
	below  bth.PSN // such a round starts before this
}

func (t tracker) owe(rounds uint64) {
	if t.acknowledged && !t.confirmed.Before(t.owed.below) || t.next.Sub(t.owed.below) > deepestResend {
		t.owed.rounds = 0
	}
	t.owed = owed{t.owed.rounds + rounds, t.next}
}

// cause is a late or spoiled packet seen here, which explains a NAK that names it.
type cause struct {
	kind        Kind
	from, to    bth.PSN
	round       uint32
	size        uint16
	bytes       uint64
	maybeResent bool   // it came after a NAK or a READ retry, and its IPv4 ID does not show it to be older than that
	prompted    bool   // and that NAK had named it
	packets     uint64 // 0 once an event has counted them
	gap, packet Frame
}

func (c cause) event() Event {
	return Event{
		Kind: c.kind, Side: Before, Time: cmp.Or(c.gap.Time, c.packet.Time), PSN: c.from, Packets: c.packets, Size: int(c.size),
		Frames: Frames{Gap: c.gap, Packet: c.packet}, certain: !c.maybeResent,
	}
}

// explains reports whether a NAK for psn follows from the cause. The responder
// throws away what overtook a late packet, so it asks for the one after it too.
func (c *cause) explains(psn bth.PSN) bool {
	return !psn.Before(c.from) && (psn.Before(c.to) || psn == c.to && c.kind == Reordering)
}

func (t tracker) remember(c cause) {
	if len(t.causes) == maxCauses {
		t.forgetCauses(1)
	}
	c.round = t.round
	t.causes = append(t.causes, c)
}

// forgetCauses drops the n oldest, and records those that cost nothing.
func (t tracker) forgetCauses(n int) {
	for _, c := range t.causes[:n] {
		if c.packets > 0 {
			t.record(c.event())
		}
	}
	t.causes = slices.Delete(t.causes, 0, n)
}

func (t tracker) findCause(psn bth.PSN) *cause {
	for i := len(t.causes) - 1; i >= 0; i-- {
		// A spoiled packet draws its NAK before it is resent. A late one's second NAK may cross the resend.
		c := &t.causes[i]
		if c.explains(psn) && t.round-c.round <= 2*uint32(one(c.kind == Reordering)) {
			return c
		}
	}
	return nil
}

// takeNAK takes a sequence NAK, or a READ retry, that names psn.
func (t tracker) takeNAK(psn bth.PSN, at Frame) {
	if t.notReady.explains(psn) {
		t.d.hindsight.doubleNAKs++
		t.notReady.resends = min(t.notReady.resends+1, maxRNRResends)
		return
	}
	if !t.response {
		t.learnSelective(psn)
		t.name(NAK{Frame: at, PSN: psn})
	}
	old := &t.nak
	if old.count > 0 && psn.After(old.psn) && t.fill.packets > 0 && t.fill.age != ageNewer {
		t.settleFill(t.response && t.fill.looksResent())
	}
	switch {
	case old.count == 0:
	case psn == old.psn:
		old.count++
		return
	case psn == old.psn.Add(1) && !t.keepsEarly() && t.fill.packets == 0 && !t.isTimeout(at.Time-old.Time):
		// The responder got the first packet with no resend, so that was only late.
		old.psn, old.late = psn, true
		old.count++
		return
	case !t.response && psn.After(old.psn):
		t.supersede()
	default:
		t.withdrawNAK()
	}
	t.nak = pendingNAK{psn: psn, count: 1, Frame: at, crossed: psn.Before(t.cursor) && t.round > 0 && psn.Before(t.roundTop)}
	t.nak.unserved = (t.response || t.overtaken.ID != 0) && t.round > 0 && !psn.Before(t.cursor)
	if e := &t.fault; e.isSwap(psn) && !t.keepsEarly() && t.overtaken.ID == 0 && t.outranResend(psn, at.Time) {
		e.Kind, t.nak.late, t.nak.counted = Reordering, true, true
	}
}

// isSwap reports whether a NAK for psn is what a late packet beyond this point would draw after the fault's own.
func (e *fault) isSwap(psn bth.PSN) bool {
	return e.Kind == Loss && e.Side != Before && psn == e.PSN.Add(1)
}

// outranResend reports whether a NAK came too soon to have been drawn by the present round.
func (t tracker) outranResend(psn bth.PSN, at int64) bool {
	roundTrip := t.fault.ToNAK.Value
	if !t.response && t.d.RoundTrips().Count > 0 {
		roundTrip = t.d.RoundTrips().Min
	} else if t.cursor == t.next {
		// The whole round has passed and may have drawn it, and one sample can be far above the round trip.
		roundTrip /= 4
	}
	since := at - t.fault.roundAt
	return !t.isTimeout(since) && (!t.cursor.After(psn) || since < roundTrip/2)
}

// judgeNAK takes the pending NAK and returns the fault that it stands for.
// An event with no packets only adds to the cost of one already counted.
func (t tracker) judgeNAK() Event {
	c := t.nak
	t.nak = pendingNAK{}
	e := Event{Kind: Loss, Time: c.Time, PSN: c.psn, Packets: 1}
	known, g := t.findCause(c.psn), t.findGap(c.psn)
	if known == nil && c.late {
		known = t.findCause(c.psn.Add(-1))
	}
	if known != nil && known.kind == Reordering && t.keepsEarly() && c.Time-known.packet.Time > t.d.RoundTrips().Min {
		known = nil // the late packet should have arrived by then
	}
	switch {
	case known != nil && (g == nil || g.round <= known.round && (g.kind != unseen || known.kind != Reordering)):
		e = known.event()
		known.packets = 0
	case c.late:
		e.Kind, e.PSN, e.Packets = Reordering, c.psn.Add(-1), one(!c.counted)
		t.placeByHistory(&e, c.Frame)
	case g != nil && g.kind != prior:
		t.chargeGap(&e, g)
	case c.unserved:
		// Only an earlier round's copy passed, which says nothing of where this one was lost.
	default:
		t.placeByHistory(&e, c.Frame)
	}
	if e.Time < c.Time {
		e.ToNAK = stats.Some(c.Time - e.Time)
	}
	e.NAKs, e.Frames.NAK = c.count, c.Frame
	return e
}

// chargeGap makes e the loss of a gap's packets, from e.PSN on.
func (t tracker) chargeGap(e *Event, g *gap) {
	rest := *g
	rest.from = e.PSN
	e.Side, e.Time, e.Packets, e.Frames.Gap = Before, g.Time, rest.packets(), g.Frame
	if g.kind == skipped {
		e.Packets = 1 // the sender may have left the rest out
	}
	if g.charged = true; t.keepsEarly() {
		e.Packets = 1 // the rest may be late, and draws NAKs of its own if not
		return
	}
	// Later gaps of the round are filled by the same resend. Where the capture misses nothing, they were lost too.
	for i := range t.gaps {
		if other := &t.gaps[i]; other != g && other.kind == unseen && !other.charged && other.from.After(e.PSN) {
			other.charged = true
			e.Packets += other.packets() * one(!t.isLossy())
		}
	}
}

// placeByHistory puts the fault beyond this point if the packet was seen to pass it.
func (t tracker) placeByHistory(e *Event, nak Frame) {
	if t.findGap(e.PSN) != nil {
		return
	}
	if seen := t.d.history.latestBefore(e.PSN, t.carries(), nak); seen != nil {
		e.Side, e.Size, e.Frames.Packet = After, int(seen.size), seen.Frame
		e.Time = min(e.Time, seen.Time)
	} else if e.PSN.Before(t.next) && !t.isPrior(e.PSN) {
		e.Side = After
	}
}

func (s *stream) carries() Flags {
	if s.response {
		return ReadData
	}
	return Request
}

// isLossy reports whether the capture has been seen to miss packets of this connection.
func (t tracker) isLossy() bool {
	return t.d.missed || t.d.peer != nil && t.d.peer.missed || t.point.Excerpt
}

// answerNAK charges the resend that starts with this packet to the pending NAK.
func (t tracker) answerNAK(at arrival) {
	if g := t.currentGap(at.psn); g != nil && g.kind == unseen && at.psn.Before(t.nak.psn) && t.response {
		t.nak.psn = at.psn // the capture missed the retry that named this gap
	}
	t.begin(t.judgeNAK())
	t.fault.addRound(at)
	if e := &t.fault; e.Kind == Reordering && !t.response && !at.psn.After(e.PSN) && !t.isTimeout(at.silence) {
		e.certain = true // the NAK has brought the packet again, so the first was no resend
	}
	if t.response && at.psn == t.fault.PSN {
		t.fault.recover(at.Frame)
	}
}

// withdrawNAK settles a pending NAK that the responder got past with no resend seen here.
func (t tracker) withdrawNAK() {
	named, crossed := t.nak.psn, t.nak.crossed
	known := t.findCause(named)
	alone := t.wasResentAlone(known)
	t.owe(t.nak.count)
	t.unname(named, named.Add(1))
	e := t.judgeNAK()
	if alone && e.Kind == Reordering && e.Packets > 0 {
		e.Kind, e.Detail, e.Rounds, e.Frames.Resend, e.Frames.Packet = Loss, Selective, 1, known.packet, Frame{}
		t.begin(e)
		t.chargeResends(e.Packets, known.bytes)
		t.selective = true
		return
	}
	if e.Kind == Loss && e.Side != Before && !t.response && !t.keepsEarly() && !t.fault.isSame(e) && !t.isLossy() {
		if t.fault.isSwap(named) {
			t.fault.Kind, e.Kind, e.Packets = Reordering, Reordering, 0
		} else if !crossed && (named != t.first || t.round > 0) { // the first packet seen may be the resend
			e.Kind = Reordering
		}
	}
	t.begin(e)
}
