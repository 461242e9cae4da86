package analyze

import (
	"slices"

	"github.com/roce-pcap/roce-pcap/capture"
	"github.com/roce-pcap/roce-pcap/decode"
	"github.com/roce-pcap/roce-pcap/decode/bth"
)

// sequence follows one stream of PSNs: a half's requests, or its READ data.
//
// The sender works in rounds. It sends upward until a NAK, a READ retry or its
// timer makes it go back, which starts the next round. This file finds the
// rounds, and tells a resend from a late arrival; blame.go says why each began.
type sequence struct {
	next      bth.PSN // one past the highest seen
	cursor    bth.PSN // one past the latest of this round
	confirmed bth.PSN // all before it was delivered; valid if acknowledged
	first     bth.PSN

	sentAt, answeredAt int64
	doubts             *doubts // nil until something is out of order

	started, acknowledged bool
	undecided             bool // a suspect or a straggler waits for the next packet
	calm                  bool // its doubts are all settled, so an ACK has nothing to add to them
	response              bool // it is READ data
	midMessage            bool // READ data: the highest packet was a FIRST or MIDDLE
}

// doubts is the state of a sequence that has been disturbed.
type doubts struct {
	holes  []hole
	causes []cause

	round        uint32
	roundPackets uint32
	resumeAt     bth.PSN         // the cursor of the round before
	proof        capture.FrameID // the latest answer

	roundStart int64
	roundTop   bth.PSN // the next PSN at the start of the round
	// latestACK is the PSN of the latest plain ACK, which passed in ackRound.
	latestACK bth.PSN
	ackRound  uint32
	// spannedAhead counts the READ data seen past aheadOf while that was the next PSN: its request is missing.
	aheadOf      bth.PSN
	spannedAhead uint32

	suspect   suspect
	owed      owed
	straggler arrival // valid if its frame is set
	complaint complaint
	notReady  notReady
	// episode is the fault that the present round is charged to. While that is
	// a timeout, held is the unmended loss that came before it.
	episode, held episode
}

// arrival is a packet that may start a round.
type arrival struct {
	psn, end bth.PSN // the PSNs that it takes
	time     int64
	frame    capture.FrameID
	silence  int64 // since the last packet or answer of its sequence
	message  message
}

// suspect is a run of packets that fill a hole of the present round. They came
// late or were resent, and the packet after them will tell which.
type suspect struct {
	arrival        // the first; end is that of the last
	hole           hole
	packets, bytes uint64
	prompted       bool // a NAK had passed before it
	age            age
	byTiming       bool // the age is a guess from the latency so far, which a slow start inflates
}

// age is what a packet's IPv4 ID says of when it was sent.
type age uint8

const (
	ageUnknown age = iota
	ageOlder       // before the packet that overtook it
	ageNewer
)

// tracker is a sequence with what it needs to record events.
type tracker struct {
	a *Analyzer
	h *half
	*sequence
	*doubts
}

func (a *Analyzer) track(h *half, s *sequence) tracker {
	if s.doubts == nil {
		s.doubts = &doubts{}
	}
	s.calm = false
	return tracker{a, h, s, s.doubts}
}

func (s *sequence) start(psn bth.PSN) {
	s.started, s.first, s.next, s.cursor = true, psn, psn, psn
}

// inOrder reports whether a packet is new, next, and settles nothing.
func (s *sequence) inOrder(psn bth.PSN) bool {
	return psn == s.next && psn == s.cursor && !s.undecided
}

// isAwaited reports whether a resend has been asked for. s may be nil.
func (s *sequence) isAwaited() bool {
	return s != nil && s.doubts != nil && (s.doubts.complaint.naks > 0 || s.doubts.notReady.resends > 0)
}

func (s *sequence) clone() sequence {
	c := *s
	if s.doubts != nil {
		d := *s.doubts
		d.holes, d.causes = slices.Clone(d.holes), slices.Clone(d.causes)
		c.doubts = &d
	}
	return c
}

// arrive takes a packet that is not in order and takes span PSNs. It also
// reports whether this point had never seen that PSN before.
func (t tracker) arrive(p *decode.Packet, span int) (mark Mark, novel bool) {
	at := arrival{
		psn: p.PSN, end: p.PSN.Add(span), time: p.Time, frame: p.Frame,
		silence: p.Time - max(t.sentAt, t.answeredAt),
		message: traits[p.Opcode].message,
	}
	if t.suspect.packets > 0 {
		if at.psn == t.suspect.end && t.currentHole(at.psn) != nil && (!t.isTimeout(at.silence) || t.suspect.mayRest(at.silence)) {
			return t.extendSuspect(at, p)
		}
		t.settleSuspect(t.suspectWasResent(at))
	}
	t.settleStraggler(at)

	switch {
	case at.psn.Before(t.cursor):
		if t.openSuspect(at, p) {
			return t.extendSuspect(at, p)
		}
		t.rewind(at)
	case at.psn == t.cursor:
	case t.roundPackets == 1 && at.psn == t.resumeAt && !t.response && !t.h.sentLater(p):
		// The last packet of one round may have been overtaken by the first of the next.
		t.straggler, t.undecided = at, true
		return t.accept(at, p)
	default:
		mark = t.skip(at, p)
	}
	t.cursor = at.end
	accepted, novel := t.accept(at, p)
	return mark | accepted, novel
}

// sentLater reports whether p's IPv4 ID shows that it left after the half's latest packet.
func (h *half) sentLater(p *decode.Packet) bool {
	return p.IPID != h.lastID && p.IPID-h.lastID < idStride
}

// accept counts a packet as part of the present round.
func (t tracker) accept(at arrival, p *decode.Packet) (Mark, bool) {
	t.roundPackets += uint32(one(t.round > 0))
	resent := at.psn.Before(t.next)
	if at.end.After(t.next) {
		t.next = at.end
	}
	if !resent {
		return 0, true
	}
	if t.complaint.naks > 0 && at.psn == t.complaint.psn {
		t.owe(t.complaint.naks)
		t.answerComplaint(at)
	}
	t.episode.saw(at.psn, p)
	t.held.saw(at.psn, p)
	t.chargeResends(1, uint64(p.Payload))
	return MarkResend | MarkNotable, t.fill(at.psn, at.end)
}

func (t tracker) chargeResends(packets, bytes uint64) {
	counts := t.h.troubled()
	if t.response {
		counts.ResentResponses += packets
	} else {
		counts.ResentRequests += packets
	}
	counts.ResentBytes += bytes
	t.episode.Resent += packets
	t.episode.ResentBytes += bytes
	t.a.timeline.now.resends += packets
}

// rewind starts a round at the given packet.
func (t tracker) rewind(at arrival) {
	t.explain(at)
	t.round++
	t.roundPackets, t.resumeAt, t.cursor = 0, t.cursor, at.psn
	t.roundTop, t.roundStart = t.next, at.time
	t.h.timing = t.h.timing && t.response // an ACK could now be for either copy
	t.dropHoles(func(o *hole) bool { return o.kind == skipped || o.kind == prior })
	// The round starts at the first unacknowledged packet, which may yet come.
	if !t.response && t.acknowledged && t.confirmed.Before(at.psn) {
		t.addHole(hole{kind: skipped, from: t.confirmed, to: at.psn, time: at.time, frame: at.frame})
	}
}

// openSuspect reports whether a packet from behind the cursor may merely be late.
func (t tracker) openSuspect(at arrival, p *decode.Packet) bool {
	o := t.currentHole(at.psn)
	if o == nil && t.round == 0 && t.isPrior(at.psn) {
		o = t.addHole(hole{kind: prior, from: at.psn, to: t.first, time: t.h.start})
	}
	if o == nil {
		return false
	}
	s := suspect{arrival: at, hole: *o, prompted: t.isAwaited(), age: o.ageOf(p.IPID)}
	if peer := t.h.peer; t.response && s.age == ageUnknown && s.prompted && peer != nil && at.time-t.complaint.time < peer.latency.Min/2 && t.complaint.naks == 1 {
		s.age, s.byTiming = ageOlder, true // the retry can hardly have reached the responder yet
	}
	if s.age != ageOlder && (s.age == ageNewer && t.isTimeout(at.silence) || at.time-o.time >= certainTimeout || t.complaint.naks > 1 && !t.complaint.late) {
		return false
	}
	t.suspect, t.undecided = s, true
	return true
}

func (t tracker) extendSuspect(at arrival, p *decode.Packet) (Mark, bool) {
	s := &t.suspect
	s.end = at.end
	s.packets++
	s.bytes += uint64(p.Payload)
	mark := MarkLate
	if s.looksResent() || s.hole.kind == skipped {
		mark = MarkResend
	}
	return mark | MarkNotable, s.hole.kind != skipped
}

// maybePrior reports whether the suspect may repeat packets that passed before the capture began.
func (s *suspect) maybePrior() bool { return s.hole.kind == prior && s.age != ageOlder }

// mayRest reports whether the suspect is likely a round of resends, in which a slow sender may fall silent for that long.
func (s *suspect) mayRest(silence int64) bool {
	return silence < certainTimeout && (s.looksResent() || s.maybePrior())
}

// looksResent is the best guess before the next packet has come.
func (s *suspect) looksResent() bool {
	return s.age == ageNewer || s.age == ageUnknown && s.prompted
}

// suspectWasResent decides by the packet that follows the suspect.
func (t tracker) suspectWasResent(following arrival) bool {
	s := &t.suspect
	switch {
	case (s.byTiming || s.maybePrior()) && following.psn == s.end && following.psn.Before(t.cursor):
		return true // after a late packet, the resend would have begun with that packet again
	case s.age == ageOlder:
		return false
	case following.psn.After(s.end) && t.currentHole(following.psn) != nil:
		return s.looksResent()
	case !following.psn.Before(t.cursor) || t.currentHole(following.psn) != nil:
		// The sender carried on. After a resend it does so only under selective repeat, or with nothing to repeat.
		return s.prompted && (s.age == ageNewer || s.hole.tail && t.cursor == s.hole.to)
	case following.psn.Before(s.end):
		// It went back to the suspect or further. A late packet's NAK has that
		// effect at once; after a timeout the suspect may have been a round of its own.
		return s.looksResent() && (s.age == ageNewer || t.isTimeout(following.silence))
	}
	// It repeats what follows the hole, so the suspect began that round, unless the NAK came too late to be its cause.
	return s.age == ageNewer || s.prompted || !t.isAwaited()
}

func (t tracker) settleSuspect(resent bool) {
	s := t.suspect
	t.suspect, t.undecided = suspect{}, false
	if resent {
		t.rewind(s.arrival)
		t.cursor, t.roundPackets = s.end, uint32(s.packets)+1
		t.episode.passed(s.psn, s.end)
	} else {
		t.remember(cause{
			kind: Reordering, from: s.psn, to: s.end, packets: s.packets,
			time: s.hole.time, gap: s.hole.frame, packet: s.frame,
		})
	}
	if resent || s.hole.kind == skipped {
		t.chargeResends(s.packets, s.bytes)
	}
	t.fill(s.psn, s.end)
	t.reviewAnswers()
}

// settleStraggler decides whether the round went on below the straggler, or from it.
func (t tracker) settleStraggler(following arrival) {
	s := t.straggler
	if s.frame == 0 {
		return
	}
	t.straggler, t.undecided = arrival{}, false
	if following.psn != t.cursor {
		t.cursor = s.end
		return
	}
	t.remember(cause{kind: Reordering, from: t.cursor.Add(-1), to: t.cursor, packets: 1, time: s.time, packet: s.frame})
}

// isPrior reports whether a PSN would have passed just before the capture began.
func (t tracker) isPrior(psn bth.PSN) bool {
	return t.h.frames < farJump && psn.Before(t.first) && t.next.Sub(t.first) >= 0
}
