package sequence

import (
	"slices"

	"github.com/roce-pcap/roce-pcap/analyze/internal/cite"
	"github.com/roce-pcap/roce-pcap/decode"
	"github.com/roce-pcap/roce-pcap/decode/bth"
)

// stream follows one run of PSNs: a direction's requests, or its READ data.
//
// The sender works in rounds. It sends upward until a NAK, a READ retry or its
// timer makes it go back, which starts the next round. This file finds the
// rounds, fill.go tells a resend from a late arrival, and rounds.go says why each began.
type stream struct {
	next      bth.PSN // one past the highest seen
	cursor    bth.PSN // one past the latest of this round
	confirmed bth.PSN // all before it was delivered; valid if acknowledged
	first     bth.PSN

	sentAt, answeredAt int64
	*recovery          // nil until something is out of order

	started, acknowledged bool
	undecided             bool // a fill, a repair or an overtaken packet waits for the next packet
	calm                  bool // its questions are all settled, so an ACK has nothing to add to them
	response              bool // it is READ data
	midMessage            bool // the highest packet was a FIRST or MIDDLE
}

// recovery is the state of a stream that has been disturbed.
type recovery struct {
	gaps   []gap
	causes []cause

	resent Resends // since they were last taken

	round        uint32
	roundPackets uint32
	resumeAt     bth.PSN // the cursor of the round before
	proof        Frame   // the latest answer

	roundStart int64
	roundFrom  bth.PSN // its first PSN
	roundTop   bth.PSN // the next PSN at the start of the round
	// latestACK is the PSN of the latest plain ACK, which passed in ackRound.
	latestACK bth.PSN
	ackRound  uint32
	// longMessages says that two ACKs have shown fewer messages than packets between them. latestMSN is that of latestACK.
	longMessages bool
	latestMSN    bth.PSN
	// spannedAhead counts the READ data seen past aheadOf while that was the next PSN: its request is missing.
	aheadOf      bth.PSN
	spannedAhead uint32

	fill fill
	selection
	owed      owed
	overtaken arrival // valid if its frame is set
	nak       pendingNAK
	notReady  notReady
	// fault is the fault that the present round is charged to. While that is
	// a timeout, held is the unmended loss that came before it.
	fault, held fault
}

// arrival is a packet that may start a round.
type arrival struct {
	psn, end bth.PSN // the PSNs that it takes
	Frame
	silence        int64 // since the last packet or answer of its stream
	op             Trait
	size, payload  uint16
	ipID, idBefore uint16 // its IPv4 ID, and that of the packet before it
	proof          Frame  // the first answer that covered it while it was undecided
}

// tracker is a stream with what it needs to record events.
type tracker struct {
	point *Point
	d     *Direction
	*stream
}

func (point *Point) track(d *Direction, s *stream) tracker {
	if s.recovery == nil {
		s.recovery = &recovery{}
		d.troubled()
	}
	s.calm = false
	return tracker{point, d, s}
}

func (s *stream) start(psn bth.PSN) {
	s.started, s.first, s.next, s.cursor = true, psn, psn, psn
}

// inOrder reports whether a packet is new, next, and settles nothing.
func (s *stream) inOrder(psn bth.PSN) bool {
	return psn == s.next && psn == s.cursor && !s.undecided
}

// isAwaited reports whether a resend has been asked for. s may be nil.
func (s *stream) isAwaited() bool {
	return s != nil && s.recovery != nil && (s.nak.count > 0 || s.notReady.resends > 0)
}

func (s *stream) clone() stream {
	c := *s
	if s.recovery != nil {
		d := *s.recovery
		d.gaps, d.causes = slices.Clone(d.gaps), slices.Clone(d.causes)
		d.named, d.superseded, d.repair = slices.Clone(d.named), slices.Clone(d.superseded), slices.Clone(d.repair)
		c.recovery = &d
	}
	return c
}

func (t tracker) arrivalOf(p *decode.Packet, span int) arrival {
	return arrival{
		psn: p.PSN, end: p.PSN.Add(span), Frame: cite.Of(p), silence: p.Time - max(t.sentAt, t.answeredAt),
		op: TraitOf(p.Opcode), size: p.Size, payload: p.Payload, ipID: p.IPID, idBefore: t.d.lastID,
	}
}

// arrive takes a packet that is not in order and takes span PSNs. It also
// reports whether this point had never seen that PSN before.
func (t tracker) arrive(p *decode.Packet, span int) (mark Mark, novel bool) {
	at := t.arrivalOf(p, span)
	if len(t.repair) > 0 {
		if t.extendsRepair(at) {
			return t.extendRepair(at)
		}
		t.settleRepair(t.wasSelective(at))
	}
	return t.place(at, true)
}

// place finds a packet's part in the rounds.
func (t tracker) place(at arrival, mayRepair bool) (mark Mark, novel bool) {
	if at.psn.Before(t.cursor) && t.neverPassed(at) {
		t.addGap(gap{kind: prior, from: at.psn, to: at.end, Frame: Frame{Time: at.Time}})
	}
	if t.fill.packets > 0 {
		if at.psn == t.fill.end && t.currentGap(at.psn) != nil && (t.fill.named || t.naming(at.psn) < 0) && (!t.isTimeout(at.silence) || t.fill.mayRest(at.silence)) {
			return t.extendFill(at)
		}
		t.settleFill(t.fillWasResent(at))
	}
	t.settleOvertaken(at)

	switch {
	case at.psn.Before(t.cursor):
		if mayRepair && t.opensRepair(at) {
			return t.extendRepair(at)
		}
		if t.openFill(at) {
			return t.extendFill(at)
		}
		t.rewind(at)
	case at.psn == t.cursor:
	case t.roundPackets == 1 && at.psn == t.resumeAt && !t.response && !at.sentLater():
		// The last packet of one round may have been overtaken by the first of the next.
		t.overtaken, t.undecided = at, true
		return t.accept(at)
	default:
		mark = t.skip(at)
	}
	t.cursor = at.end
	accepted, novel := t.accept(at)
	return mark | accepted, novel
}

// sentLater reports whether its IPv4 ID shows that it left after the packet before it.
func (at *arrival) sentLater() bool { return at.ipID != at.idBefore && at.ipID-at.idBefore < idStride }

// accept counts a packet as part of the present round.
func (t tracker) accept(at arrival) (Mark, bool) {
	t.roundPackets += uint32(one(t.round > 0))
	resent := at.psn.Before(t.next)
	if at.end.After(t.next) {
		t.next = at.end
	}
	if !resent {
		return 0, true
	}
	if t.nak.count > 0 && at.psn == t.nak.psn {
		t.owe(t.nak.count)
		t.answerNAK(at)
	}
	t.unname(at.psn, at.end)
	t.fault.saw(at)
	t.held.saw(at)
	t.chargeResends(1, uint64(at.payload))
	novel := t.closeGaps(at.psn, at.end)
	t.fault.novel += one(novel)
	return Resent, novel
}

func (t tracker) chargeResends(packets, bytes uint64) {
	t.resent.Packets += packets
	t.resent.Bytes += bytes
	t.fault.Resent += packets
	t.fault.ResentBytes += bytes
}

// rewind starts a round at the given packet.
func (t tracker) rewind(at arrival) {
	t.withdrawSuperseded(t.next)
	t.named = t.named[:0]
	t.explain(at)
	t.round++
	t.roundPackets, t.resumeAt, t.cursor = 0, t.cursor, at.psn
	t.roundFrom, t.roundTop, t.roundStart = at.psn, t.next, at.Time
	t.d.timing = t.d.timing && t.response // an ACK could now be for either copy
	t.dropGaps(func(g *gap) bool { return g.kind == skipped || g.kind == prior })
	// The round starts at the first unacknowledged packet, which may yet come.
	if !t.response && t.acknowledged && t.confirmed.Before(at.psn) {
		t.addGap(gap{kind: skipped, from: t.confirmed, to: at.psn, Frame: at.Frame})
	}
}

// isPrior reports whether a PSN would have passed just before the capture began.
func (t tracker) isPrior(psn bth.PSN) bool {
	return t.d.history.count+1 < FarJump && psn.Before(t.first) && t.next.Sub(t.first) >= 0
}
