package analyze

import (
	"github.com/roce-pcap/roce-pcap/analyze/internal/sequence"
	"github.com/roce-pcap/roce-pcap/decode/bth"
)

// A NAK on an unpaired direction waits for a resend from its PSN, which shows
// whose it was. If none comes it is reported on its own.

type nakKey struct {
	flow *flow // of the NAK
	psn  bth.PSN
}

func (a *Analyzer) keepUnclaimed(h *direction, nak sequence.NAK) {
	if s := nak.Syndrome; s != bth.NAKSequence && !s.IsRNR() && !s.IsFatal() {
		return
	}
	old := h.trouble.unclaimed
	switch {
	case old.ID == 0 || nak.Syndrome != bth.NAKSequence:
	case old.PSN == nak.PSN:
		return // a repeat, or the sequence NAK that follows an RNR NAK
	case old.Syndrome == bth.NAKSequence && old.PSN.Add(1) == nak.PSN && !old.Late && nak.Time-old.Time < sequence.LateWindow:
		a.takeUnclaimed(h)
		nak.Late = true
	}
	a.recordUnclaimed(h)
	h.trouble.unclaimed = nak
	a.pairing.unclaimed[nakKey{h.flow, nak.PSN}] = h
}

func (h *direction) hasUnclaimed() bool { return h.trouble != nil && h.trouble.unclaimed.ID != 0 }

func (a *Analyzer) takeUnclaimed(h *direction) sequence.NAK {
	nak := h.trouble.unclaimed
	h.trouble.unclaimed = sequence.NAK{}
	if key := (nakKey{h.flow, nak.PSN}); a.pairing.unclaimed[key] == h {
		delete(a.pairing.unclaimed, key)
	}
	return nak
}

func (a *Analyzer) recordUnclaimed(h *direction) {
	if h.hasUnclaimed() {
		e := a.takeUnclaimed(h).Event()
		e.Opposite = true
		h.seq.Record(a.pointFor(h), e)
		a.collect(h)
	}
}

// claimNAK pairs a requester that goes back to psn with the direction whose NAK asked for that.
func (a *Analyzer) claimNAK(requester *direction, psn bth.PSN) {
	for _, named := range [...]bth.PSN{psn, psn.Add(1)} {
		r := a.pairing.unclaimed[nakKey{requester.flow.reverse, named}]
		if r != nil && r.peer == nil && (named == psn || r.trouble.unclaimed.Late) {
			a.link(requester, r, byPSN, 0)
			return
		}
	}
}
