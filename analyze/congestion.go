package analyze

import (
	"time"

	"github.com/roce-pcap/roce-pcap/decode"
)

// besideNAK is how close to a sequence NAK a CNP with no mark is put down to ConnectX's slow restart.
const besideNAK = int64(20 * time.Microsecond)

// flowLoop is the part of a flow's [Loop] that marks and CNPs build up.
type flowLoop struct {
	Loop
	firstMarkAt int64
}

// loop is a half's congestion state, as the carrier of data and as the carrier of CNPs.
type loop struct {
	markAt       int64
	marked       bool // ever
	markPending  bool // no CNP has followed the latest mark
	cnpAt, nakAt int64
	cnps         bool // cnpAt is valid
	cnpUnmarked  bool // the latest CNP answered no mark, and no NAK has claimed it
	rate         rateWatch
}

func (h *half) congested() *loop {
	if h.loop == nil {
		h.loop = &loop{}
	}
	return h.loop
}

func (f *flow) congested() *flowLoop {
	if f.loop == nil {
		f.loop = &flowLoop{}
	}
	return f.loop
}

// addMark takes a CE-marked packet. Only marks on data call for a CNP.
func (a *Analyzer) addMark(h *half, p *decode.Packet, op trait) {
	h.troubled().CE++
	a.timeline.now.ce++
	if op.role != data || p.IsManagement() {
		return
	}
	l, f := h.congested(), h.flow.congested()
	if f.Marked++; f.Marked == 1 {
		f.FirstMark, f.firstMarkAt = refOf(p.Frame), p.Time
	}
	f.MarkedQPs += one(!l.marked)
	l.marked, l.markPending, l.markAt = true, true, p.Time
}

// throttled returns the half whose data the CNPs on h are about, or nil if that cannot be told.
func (h *half) throttled() *half {
	if f := h.flow.reverse; h.peer == nil && f.queuePairs == 1 {
		return f.latest
	}
	return h.peer
}

func (a *Analyzer) addCNP(h *half, p *decode.Packet) {
	h.troubled().CNP++
	a.timeline.now.cnps++
	own, f := h.congested(), h.flow.reverse.congested()
	if own.cnps && p.Time >= own.cnpAt {
		a.cnpInterval.Add(p.Time - own.cnpAt)
	}
	own.cnps, own.cnpAt, own.cnpUnmarked = true, p.Time, true
	if f.CNPs++; f.CNPs == 1 {
		f.FirstCNP = refOf(p.Frame)
	}
	if sender := h.throttled(); sender != nil {
		l := sender.congested()
		if l.markPending && p.Time >= l.markAt {
			a.ceToCNP.Add(p.Time - l.markAt)
			f.CEToCNP.Add(p.Time - l.markAt)
			own.cnpUnmarked = false
		}
		l.markPending = false
		a.watchRate(sender, p)
	}
	h.matchNAK()
}

func (h *half) noteNAK(at int64) {
	h.congested().nakAt = at
	h.matchNAK()
}

// matchNAK claims the half's latest CNP for its latest NAK, whichever came first.
func (h *half) matchNAK() {
	l := h.loop
	if !l.cnpUnmarked || l.nakAt == 0 || max(l.cnpAt-l.nakAt, l.nakAt-l.cnpAt) > besideNAK {
		return
	}
	l.cnpUnmarked = false
	h.flow.reverse.congested().BesideNAK++
	if sender := h.throttled(); sender != nil {
		sender.congested().rate.disturbed = true
	}
}

// isMarked reports whether the receiver will see CE. A tunnel's end passes an outer mark on to ECN-capable contents (RFC 6040).
func isMarked(p *decode.Packet) bool {
	return p.ECN() == decode.CE || p.Has(decode.Overlay) && p.OuterTOS&3 == decode.CE && p.ECN() != decode.NotECT
}
