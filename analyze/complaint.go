package analyze

import (
	"slices"

	"github.com/roce-pcap/roce-pcap/capture"
	"github.com/roce-pcap/roce-pcap/decode/bth"
	"github.com/roce-pcap/roce-pcap/internal/stats"
)

// maxCauses bounds the late and spoiled packets of a sequence that wait for their NAK.
const maxCauses = 16

// complaint is a sequence NAK, or a READ retry, that no resend has answered yet.
type complaint struct {
	psn   bth.PSN
	naks  uint64 // 0 if there is none
	time  int64
	frame capture.FrameID
	// late says that the packet before psn reached the responder late, and
	// counted that an episode already stands for that packet.
	late, counted bool
	// crossed says that a resend of psn had passed here before it, which may be what the responder got.
	crossed bool
	// unserved says that READ data was being sent again, and had not got as far as psn here.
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
	kind        EventKind
	from, to    bth.PSN
	round       uint32
	size        uint16
	packets     uint64 // 0 once an event has counted them
	time        int64
	gap, packet capture.FrameID
}

func (c cause) event() Event {
	return Event{
		Kind: c.kind, Side: Before, Time: c.time, PSN: c.from, Packets: c.packets, Size: int(c.size),
		Frames: EventFrames{Gap: refOf(c.gap), Packet: refOf(c.packet)},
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

// complain takes a sequence NAK, or a READ retry, that names psn.
func (t tracker) complain(psn bth.PSN, at int64, frame capture.FrameID) {
	if t.notReady.explains(psn) {
		t.notReady.resends = min(t.notReady.resends+1, maxRNRResends)
		return
	}
	old := &t.complaint
	if old.naks > 0 && psn.After(old.psn) && t.suspect.packets > 0 && t.suspect.age != ageNewer {
		t.settleSuspect(t.response && t.suspect.looksResent())
	}
	switch {
	case old.naks == 0:
	case psn == old.psn:
		old.naks++
		return
	case psn == old.psn.Add(1) && t.suspect.packets == 0 && !t.isTimeout(at-old.time):
		// The responder got the first packet with no resend, so that was only late.
		old.psn, old.late = psn, true
		old.naks++
		return
	default:
		t.withdrawComplaint()
	}
	t.complaint = complaint{psn: psn, naks: 1, time: at, frame: frame, crossed: psn.Before(t.cursor) && t.round > 0 && psn.Before(t.roundTop)}
	t.complaint.unserved = t.response && t.round > 0 && !psn.Before(t.cursor)
	if e := &t.episode; e.isSwap(psn) && t.outranResend(psn, at) {
		e.Kind, t.complaint.late, t.complaint.counted = Reordering, true, true
	}
}

// isSwap reports whether a NAK for psn is what a late packet beyond this point would draw after the episode's own.
func (e *episode) isSwap(psn bth.PSN) bool {
	return e.Kind == Loss && e.Side != Before && psn == e.PSN.Add(1)
}

// outranResend reports whether a NAK came too soon to have been drawn by the present round.
func (t tracker) outranResend(psn bth.PSN, at int64) bool {
	roundTrip := t.episode.ToNAK.Value
	if !t.response && t.h.latency.Count > 0 {
		roundTrip = t.h.latency.Min
	} else if t.cursor == t.next {
		// The whole round has passed and may have drawn it, and one sample can be far above the round trip.
		roundTrip /= 4
	}
	since := at - t.episode.roundAt
	return !t.isTimeout(since) && (!t.cursor.After(psn) || since < roundTrip/2)
}

// judgeComplaint takes the complaint and returns the fault that it stands for.
// An event with no packets only adds to the cost of one already counted.
func (t tracker) judgeComplaint() Event {
	c := t.complaint
	t.complaint = complaint{}
	e := Event{Kind: Loss, Time: c.time, PSN: c.psn, Packets: 1}
	known, o := t.findCause(c.psn), t.findHole(c.psn)
	if known == nil && c.late {
		known = t.findCause(c.psn.Add(-1))
	}
	switch {
	case known != nil && (o == nil || o.round <= known.round):
		e = known.event()
		known.packets = 0
	case c.late:
		e.Kind, e.PSN, e.Packets = Reordering, c.psn.Add(-1), one(!c.counted)
		t.placeByHistory(&e)
	case o != nil && o.kind != prior:
		t.chargeHole(&e, o)
	case c.unserved:
		// Only an earlier round's copy passed, which says nothing of where this one was lost.
	default:
		t.placeByHistory(&e)
	}
	if e.Time < c.time {
		e.ToNAK = stats.Some(c.time - e.Time)
	}
	e.NAKs, e.Frames.NAK = c.naks, refOf(c.frame)
	return e
}

// chargeHole makes e the loss of a hole's packets, from e.PSN on.
func (t tracker) chargeHole(e *Event, o *hole) {
	rest := *o
	rest.from = e.PSN
	e.Side, e.Time, e.Packets, e.Frames.Gap = Before, o.time, rest.packets(), refOf(o.frame)
	o.charged = true
	// Later holes of the round are filled by the same resend. Where the capture misses nothing, they were lost too.
	for i := range t.holes {
		if other := &t.holes[i]; other != o && other.kind == unseen && !other.charged && other.from.After(e.PSN) {
			other.charged = true
			e.Packets += other.packets() * one(!t.a.isLossy())
		}
	}
}

// placeByHistory puts the fault beyond this point if the packet was seen to pass it.
func (t tracker) placeByHistory(e *Event) {
	if t.findHole(e.PSN) != nil {
		return
	}
	if seen := t.a.history.latest(t.h, e.PSN, t.carries()); seen != nil {
		e.Side, e.Size, e.Frames.Packet = After, int(seen.size), refOf(seen.frame)
		e.Time = min(e.Time, seen.time)
	} else if e.PSN.Before(t.next) && !t.isPrior(e.PSN) {
		e.Side = After
	}
}

func (s *sequence) carries() traitFlags {
	if s.response {
		return readData
	}
	return request
}

// isLossy reports whether the capture has been seen to miss packets.
func (a *Analyzer) isLossy() bool { return a.book.sawMiss || a.excerpt }

// answerComplaint charges the resend that starts with this packet to the complaint.
func (t tracker) answerComplaint(at arrival) {
	if o := t.currentHole(at.psn); o != nil && o.kind == unseen && at.psn.Before(t.complaint.psn) && t.response {
		t.complaint.psn = at.psn // the capture missed the retry that named this hole
	}
	t.begin(t.judgeComplaint())
	t.episode.addRound(at)
	if t.response && at.psn == t.episode.PSN {
		t.episode.recover(at.time, at.frame)
	}
}

// withdrawComplaint settles a complaint that the responder got past with no resend seen here.
func (t tracker) withdrawComplaint() {
	named, crossed := t.complaint.psn, t.complaint.crossed
	t.owe(t.complaint.naks)
	e := t.judgeComplaint()
	if e.Kind == Loss && e.Side != Before && !t.response && !t.episode.isSame(e) && !t.a.isLossy() {
		if t.episode.isSwap(named) {
			t.episode.Kind, e.Kind, e.Packets = Reordering, Reordering, 0
		} else if !crossed && (named != t.first || t.round > 0) { // the first packet seen may be the resend
			e.Kind = Reordering
		}
	}
	t.begin(e)
}
