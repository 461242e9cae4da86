package analyze

import (
	"github.com/roce-pcap/roce-pcap/capture"
	"github.com/roce-pcap/roce-pcap/decode/bth"
	"github.com/roce-pcap/roce-pcap/internal/stats"
)

// strayNAK is a NAK. On an unpaired half it waits for a resend from its PSN,
// which shows whose it was; if none comes it is reported on its own.
type strayNAK struct {
	psn      bth.PSN
	syndrome bth.Syndrome
	late     bool // it followed a NAK for the PSN before
	time     int64
	frame    capture.FrameID // 0 if there is none
}

type strayKey struct {
	flow *flow // of the NAK
	psn  bth.PSN
}

func (n strayNAK) event() Event {
	e := Event{Kind: Loss, Time: n.time, PSN: n.psn, Packets: 1, Cost: Cost{NAKs: 1}, Frames: EventFrames{NAK: refOf(n.frame)}}
	switch {
	case n.syndrome.IsRNR():
		e.Kind, e.Wait = NotReady, stats.Some(int64(n.syndrome.RNRWait()))
	case n.syndrome != bth.NAKSequence:
		e.Kind, e.Code = FatalNAK, int(n.syndrome)
	case n.late:
		e.Kind, e.PSN, e.NAKs = Reordering, n.psn.Add(-1), 2
	}
	return e
}

func (a *Analyzer) keepStrayNAK(h *half, nak strayNAK) {
	if s := nak.syndrome; s != bth.NAKSequence && !s.IsRNR() && !s.IsFatal() {
		return
	}
	old := h.trouble.stray
	switch {
	case old.frame == 0 || nak.syndrome != bth.NAKSequence:
	case old.psn == nak.psn:
		return // a repeat, or the sequence NAK that follows an RNR NAK
	case old.syndrome == bth.NAKSequence && old.psn.Add(1) == nak.psn && !old.late && nak.time-old.time < lateWindow:
		a.takeStrayNAK(h)
		nak.late = true
	}
	a.recordStrayNAK(h)
	h.trouble.stray = nak
	a.pairing.strays[strayKey{h.flow, nak.psn}] = h
}

func (a *Analyzer) takeStrayNAK(h *half) strayNAK {
	nak := h.trouble.stray
	h.trouble.stray = strayNAK{}
	if key := (strayKey{h.flow, nak.psn}); a.pairing.strays[key] == h {
		delete(a.pairing.strays, key)
	}
	return nak
}

func (a *Analyzer) recordStrayNAK(h *half) {
	if h.trouble.stray.frame != 0 {
		a.recordOpposite(h, a.takeStrayNAK(h).event())
	}
}

// claimStrayNAK pairs a requester that goes back to psn with the half whose NAK asked for that.
func (a *Analyzer) claimStrayNAK(requester *half, psn bth.PSN) {
	for _, named := range []bth.PSN{psn, psn.Add(1)} {
		r := a.pairing.strays[strayKey{requester.flow.reverse, named}]
		if r != nil && r.peer == nil && !a.book.tentative && (named == psn || r.trouble.stray.late) {
			late := r.trouble.stray.late
			a.link(requester, r, byPSN)
			requester.requests.doubts.complaint.late = late
			return
		}
	}
}

// hasStray reports whether an unpaired half has sent a NAK that names a PSN of the requester.
func (x *pairing) hasStray(requester *half, psn bth.PSN) bool {
	return x.strays[strayKey{requester.flow.reverse, psn}] != nil
}
