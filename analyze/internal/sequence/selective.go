package sequence

import (
	"slices"

	"github.com/roce-pcap/roce-pcap/decode"
	"github.com/roce-pcap/roce-pcap/decode/bth"
	"github.com/roce-pcap/roce-pcap/internal/stats"
)

// Under selective repeat each gap draws its own NAK while the earlier ones are still open, and only
// the missing packets come again. Nothing in a header says so. A resend that may be of that sort
// waits as a repair, and the packet after it tells whether the sender went on or went back.

const (
	// maxNamed bounds the NAKs that wait for their packets, and maxRepair the packets of one repair.
	maxNamed  = 256
	maxRepair = 64
)

// selection is the part of a recovery that selective repeat needs.
type selection struct {
	// named holds the sequence NAKs whose packet has not passed since.
	named []NAK
	// superseded holds the pending NAKs that a later one followed. Under go-back-N the responder has got past them.
	superseded []pendingNAK
	repair     []arrival // a run of PSNs
	sprayed    bool      // the responder has taken a late packet without a NAK
	selective  bool      // the latest recovery was selective
}

func (s *selection) naming(psn bth.PSN) int {
	return slices.IndexFunc(s.named, func(n NAK) bool { return n.PSN == psn })
}

func (s *selection) name(nak NAK) {
	if s.naming(nak.PSN) < 0 {
		s.named = append(s.named[one(len(s.named) == maxNamed):], nak)
	}
}

// unname forgets the NAKs for [from, to).
func (s *selection) unname(from, to bth.PSN) {
	if len(s.named) > 0 {
		s.named = slices.DeleteFunc(s.named, func(n NAK) bool { return !n.PSN.Before(from) && n.PSN.Before(to) })
	}
}

// keepsEarly reports whether the responder is known to keep packets that come after a gap.
func (s *selection) keepsEarly() bool { return s.selective || s.sprayed }

// learnSelective takes a sequence NAK, which may show that the responder keeps packets that come after a gap.
func (t tracker) learnSelective(psn bth.PSN) {
	if g := t.currentGap(psn); g != nil && g.kind == unseen && t.nak.count > 0 && psn.After(t.nak.psn) && g.holds(t.nak.psn) && !t.isLossy() {
		t.selective = true // it asks for two packets, of which it can have had neither
	}
	t.reviewRound(psn)
}

// learnSprayed looks for a late packet that the responder has got past with no go-back.
func (t tracker) learnSprayed() {
	t.sprayed = t.sprayed || !t.isLossy() && slices.ContainsFunc(t.causes, func(c cause) bool {
		return c.kind == Reordering && c.packets > 0 && !c.maybeResent && c.round == t.round && t.confirmed.After(c.to)
	})
}

// reviewRound takes an answer which shows that the responder has all before psn. If the round has resent
// one packet and not the next, then only the round before can have brought that, and no go-back is under way.
func (t tracker) reviewRound(psn bth.PSN) {
	e, resent := &t.fault, t.roundFrom
	if t.round == 0 || e.NAKs == 0 || e.Resent != 1 || !psn.After(later(resent.Add(1), e.PSN.Add(int(e.Packets)))) || resent.Add(1) == t.roundTop || t.isLossy() {
		return
	}
	if e.Kind == Reordering && (resent != e.PSN || e.Side == Before && e.Frames.NAK.Time-e.Frames.Packet.Time > t.d.RoundTrips().Min) {
		// The NAK was for another packet than the late one, or came after that should have arrived.
		e.Kind, e.Side, e.PSN, e.Packets, e.Frames.Gap, e.Frames.Packet = Loss, After, resent, 1, Frame{}, Frame{}
	}
	if e.Kind == Loss && e.PSN == resent && e.Detail == "" {
		e.Detail, t.selective, t.cursor = Selective, true, t.next
		t.dropGaps(func(g *gap) bool { return g.kind == skipped })
	}
}

// opensRepair reports whether a packet from behind the cursor may be resent on its own.
func (t tracker) opensRepair(at arrival) bool {
	if t.response || at.op.Message >= Read || t.naming(at.psn) < 0 {
		return false
	}
	sent := ageUnknown
	if g := t.currentGap(at.psn); g != nil {
		sent = g.ageOf(at.ipID)
	}
	// After disorder that drew no NAK, the responder may well keep early packets.
	disordered := len(t.causes) > 0 && t.round == 0 && t.findCause(at.psn) == nil && !t.isLossy()
	return sent == ageNewer || sent == ageUnknown && (len(t.named) > 1 || t.keepsEarly() || disordered)
}

// extendsRepair reports whether a packet carries the repair on, and leaves it undecided.
func (t tracker) extendsRepair(at arrival) bool {
	first, last := t.repair[0], t.repair[len(t.repair)-1]
	switch {
	case at.psn != last.end || !at.psn.Before(t.cursor) || len(t.repair) == maxRepair || at.op.Message >= Read:
		return false
	case t.currentGap(first.psn) != nil:
		return t.currentGap(at.psn) != nil && (!t.sprayed || t.naming(at.psn) >= 0)
	case t.currentGap(at.psn) != nil:
		return t.naming(at.psn) >= 0
	}
	// A delivered packet follows each gap, so to run on from one NAK's packet through another's is to go back.
	return t.naming(at.psn) >= 0 || len(t.repair) == 1 || t.naming(last.psn) < 0
}

func (t tracker) extendRepair(at arrival) (mark Mark, novel bool) {
	t.repair, t.undecided = append(t.repair, at), true
	t.d.timing = false // an ACK could now be for either copy
	g := t.findGap(at.psn)
	return Resent, g != nil && g.kind == unseen
}

// wasSelective decides by the packet that follows the repair.
func (t tracker) wasSelective(following arrival) bool {
	first, end := t.repair[0], t.repair[len(t.repair)-1].end
	switch {
	case end == t.cursor && t.currentGap(first.psn) == nil && (!t.keepsEarly() || !t.isAllNamed()):
		return false // it repeated everything
	case !following.psn.Before(t.cursor), t.currentGap(following.psn) != nil && (t.keepsEarly() || !t.isLossy()):
		return true
	}
	if following.psn != end && t.isTimeout(following.silence) && t.isAllNamed() {
		return true // a go-back would not have stopped there
	}
	return following.psn != end && t.naming(following.psn) >= 0 && (t.keepsEarly() || following.psn.After(end))
}

// isAllNamed reports whether the repair holds only packets that were asked for, or that fill a gap.
func (t tracker) isAllNamed() bool {
	return !slices.ContainsFunc(t.repair, func(at arrival) bool { return t.naming(at.psn) < 0 && t.currentGap(at.psn) == nil })
}

// settleRepair counts the repair as the losses that it mends, or takes its packets as the start of a round.
func (t tracker) settleRepair(selective bool) {
	run := t.repair
	if t.selective && !selective {
		t.nak.unserved = true // so the repair before was a round whose rest went missing
	}
	t.repair, t.undecided, t.selective, t.sprayed = nil, false, selective, t.sprayed && selective
	if !selective {
		for _, at := range run {
			t.place(at, false)
		}
		return
	}
	for i := 0; i < len(run); {
		n := 1
		for i+n < len(run) && t.naming(run[i+n].psn) < 0 {
			n++
		}
		t.mend(run[i : i+n])
		i += n
	}
	t.reviewAnswers()
}

// mend takes the packets that were resent for one NAK.
func (t tracker) mend(run []arrival) {
	first, end := run[0], run[len(run)-1].end
	e := Event{Kind: Loss, Detail: Selective, Time: first.Time, PSN: first.psn, Packets: uint64(len(run))}
	if i := t.naming(first.psn); i >= 0 {
		e.Time, e.NAKs, e.Frames.NAK = t.named[i].Time, 1, t.named[i].Frame
	}
	if known := t.findCause(first.psn); known != nil && known.kind != Reordering && known.packets > 0 {
		e.Kind, e.Side, e.Size, e.Frames.Packet, known.packets = known.kind, Before, int(known.size), known.packet, 0
	} else if g := t.findGap(first.psn); g != nil && g.kind == unseen {
		e.Side, e.Time, e.Frames.Gap = Before, g.Time, g.Frame
	} else if g == nil {
		e.Side = After
		if seen := t.d.history.latestBefore(first.psn, Request, first.Frame); seen != nil {
			e.Time, e.Size, e.Frames.Packet = seen.Time, int(seen.size), seen.Frame
		}
	}
	if e.Time < e.Frames.NAK.Time {
		e.ToNAK = stats.Some(e.Frames.NAK.Time - e.Time)
	}
	t.begin(e)
	t.fault.addRound(first)
	for _, at := range run {
		t.chargeResends(1, uint64(at.payload))
	}
	t.closeGaps(first.psn, end)
	t.unname(first.psn, end)
	mended := func(n pendingNAK) bool { return t.naming(n.psn) < 0 && !n.psn.Before(first.psn) && n.psn.Before(end) }
	if t.superseded = slices.DeleteFunc(t.superseded, mended); mended(t.nak) {
		t.nak = pendingNAK{}
	}
	t.nak.late = false // NAKs for neighbours were for two losses
}

// supersede sets the pending NAK aside, since one for a later PSN has come.
func (t tracker) supersede() {
	if len(t.superseded) == maxNamed {
		t.withdrawSuperseded(t.superseded[0].psn.Add(1))
	}
	t.superseded = append(t.superseded, t.nak)
}

// withdrawSuperseded settles the superseded NAKs before a PSN as ones that the responder got past.
func (t tracker) withdrawSuperseded(before bth.PSN) {
	pending := t.nak
	for len(t.superseded) > 0 && t.superseded[0].psn.Before(before) {
		t.nak, t.superseded = t.superseded[0], t.superseded[1:]
		t.withdrawNAK()
	}
	t.nak = pending
}

// provenBy returns the PSN before which a NAK proves all delivered. Under selective repeat it says nothing of earlier gaps.
func (t tracker) provenBy(p *decode.Packet) (psn bth.PSN, proves bool) {
	if p.Syndrome != bth.NAKSequence || len(t.named) == 0 {
		return p.PSN, true
	}
	return earlier(t.named[0].PSN, p.PSN), !t.keepsEarly()
}

// wasResentAlone reports whether a packet that filled its gap after a NAK was the resend that the NAK asked for:
// the responder has since acknowledged what came between, so it had kept that, and no other copy has come.
func (t tracker) wasResentAlone(c *cause) bool {
	return c != nil && c.prompted && c.packets > 0 && c.round == t.round && !t.response && t.acknowledged && t.confirmed.After(c.to)
}
