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

// opensRepair reports whether a packet from behind the cursor may be resent on its own.
func (t tracker) opensRepair(at arrival) bool {
	if t.response || at.message >= Read || len(t.named) < 2 && !t.selective || t.naming(at.psn) < 0 {
		return false
	}
	g := t.currentGap(at.psn)
	return g == nil || g.ageOf(at.ipID) != ageOlder
}

// extendsRepair reports whether a packet carries the repair on, and leaves it undecided.
func (t tracker) extendsRepair(at arrival) bool {
	first, last := t.repair[0], t.repair[len(t.repair)-1]
	switch {
	case at.psn != last.end || !at.psn.Before(t.cursor) || len(t.repair) == maxRepair || at.message >= Read:
		return false
	case t.currentGap(first.psn) != nil:
		return t.currentGap(at.psn) != nil
	}
	// A delivered packet follows each gap, so to run on from one NAK's packet through another's is to go back.
	return t.naming(at.psn) >= 0 || len(t.repair) == 1 || t.naming(last.psn) < 0
}

func (t tracker) extendRepair(at arrival) (mark Mark, novel bool) {
	t.repair, t.undecided = append(t.repair, at), true
	g := t.findGap(at.psn)
	return Resent, g != nil && g.kind == unseen
}

// wasSelective decides by the packet that follows the repair.
func (t tracker) wasSelective(following arrival) bool {
	first, end := t.repair[0], t.repair[len(t.repair)-1].end
	switch {
	case end == t.cursor && t.currentGap(first.psn) == nil:
		return false // it repeated everything
	case !following.psn.Before(t.cursor), t.currentGap(following.psn) != nil:
		return true
	}
	return following.psn != end && t.naming(following.psn) >= 0 && (t.selective || following.psn.After(end))
}

// isAllNamed reports whether the repair holds only packets that were asked for, or that fill a gap.
func (t tracker) isAllNamed() bool {
	return !slices.ContainsFunc(t.repair, func(at arrival) bool { return t.naming(at.psn) < 0 && t.currentGap(at.psn) == nil })
}

// settleRepair counts the repair as the losses that it mends, or takes its packets as the start of a round.
func (t tracker) settleRepair(selective bool) {
	run := t.repair
	t.repair, t.undecided, t.selective = nil, false, selective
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
		if seen := t.d.history.find(first.psn, func(s *sighting) bool { return s.ID != first.ID && TraitOf(s.opcode).Is(Request) }); seen != nil {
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
	t.d.timing = false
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
	return earlier(t.named[0].PSN, p.PSN), !t.selective
}

// wasResentAlone reports whether a packet that filled its gap after a NAK was the resend that the NAK asked for:
// the responder has since acknowledged what came between, so it had kept that, and no other copy has come.
func (t tracker) wasResentAlone(c *cause) bool {
	return c != nil && c.prompted && c.packets > 0 && c.round == t.round && !t.response && t.acknowledged && t.confirmed.After(c.to)
}
