package analyze

import (
	"slices"
	"time"

	"github.com/roce-pcap/roce-pcap/analyze/internal/cite"
	"github.com/roce-pcap/roce-pcap/analyze/internal/dcqcn"
	"github.com/roce-pcap/roce-pcap/decode"
)

// cnpDelay is the least time allowed for a CNP to come back to this point after a mark has passed it.
const cnpDelay = int64(50 * time.Microsecond)

func (h *direction) congested() *dcqcn.Direction {
	if h.loop == nil {
		h.loop = &dcqcn.Direction{}
	}
	return h.loop
}

func (f *flow) congested() *dcqcn.Flow {
	if f.loop == nil {
		f.loop = &dcqcn.Flow{}
	}
	return f.loop
}

// isMarked reports whether the receiver will see CE. A tunnel's end passes an outer mark on to ECN-capable contents (RFC 6040).
func isMarked(p *decode.Packet) bool {
	return p.ECN() == decode.CE || p.Has(decode.Overlay) && p.OuterTOS&3 == decode.CE && p.ECN() != decode.NotECT
}

// addMark takes a CE-marked packet. Only marks on data call for a CNP.
func (a *Analyzer) addMark(h *direction, p *decode.Packet, op trait) {
	h.troubled().CE++
	a.timeline.now.ce++
	if op.role == data && !p.IsManagement() {
		h.congested().Mark(h.flow.congested(), cite.Of(p))
	}
}

// throttled returns the direction whose data the CNPs on h are about, or nil if that cannot be told.
func (h *direction) throttled() *direction {
	if f := h.flow.reverse; h.peer == nil && f.queuePairs == 1 {
		return f.latest
	}
	return h.peer
}

func (a *Analyzer) addCNP(h *direction, p *decode.Packet) {
	h.troubled().CNP++
	a.timeline.now.cnps++
	if f, sender := h.flow.reverse.congested(), h.throttled(); sender == nil {
		a.dcqcn.CNP(h.congested(), nil, f, cite.Of(p))
	} else {
		a.dcqcn.CNP(h.congested(), sender.congested(), f, cite.Of(p))
		sender.seq.Rest(p.Time)
		sent := dcqcn.Sender{DestQP: sender.qp, Start: sender.start, Last: sender.last, Sent: sender.progress(p.Time), LinkSpeed: a.options.LinkSpeed}
		sender.recovering = sender.loop.Throttle(f, cite.Of(p), sent, sender.seq.RunUp)
	}
	h.claimCNP()
}

func (h *direction) claimCNP() {
	if !h.loop.ClaimCNP() {
		return
	}
	h.flow.reverse.congested().BesideNAK++
	if sender := h.throttled(); sender != nil {
		sender.congested().Disturb()
	}
}

func (h *direction) progress(at int64) dcqcn.Progress {
	return dcqcn.Progress{Time: at, Frames: h.frames, Payload: h.payload}
}

func (h *direction) isDueForRecoveryCheck() bool {
	return h.frames%dcqcn.RecoveryWindow|one(!h.recovering) == 0 // one branch, which is seldom taken
}

func (h *direction) checkRecovery(at int64) { h.recovering = !h.loop.Recovered(h.progress(at)) }

// loopRow describes the congestion control of a flow with those classes, or returns nil if it had no data and no CNP.
func loopRow(classes []Class, sum, reverse *flowSum) *Loop {
	var row Loop
	if f := sum.loop; f != nil {
		row = Loop{
			Marked: f.Marked, MarkedQPs: f.MarkedQPs, FirstMark: cited(f.FirstMark),
			AnsweredMarks: f.Marked > 0 && reverse.frames > 0 && reverse.last-f.FirstMark.Time >= max(cnpDelay, sum.latency.Mean()),
			CNPs:          f.CNPs, BesideNAK: f.BesideNAK, FirstCNP: cited(f.FirstCNP), CEToCNP: f.CEToCNP,
			Slowed: f.Outcomes[dcqcn.Slowed], Unchanged: f.Outcomes[dcqcn.Unchanged], Unclear: f.Outcomes[dcqcn.Unclear],
			Unheeded: f.Unheeded, Recovery: f.Recovery, Episodes: slices.Grow([]Episode(nil), len(f.Episodes)),
		}
		for _, e := range f.Episodes {
			row.Episodes = append(row.Episodes, Episode{
				Outcome: [...]Outcome{dcqcn.Unclear: Unclear, dcqcn.Slowed: Slowed, dcqcn.Unchanged: Unchanged}[e.Outcome],
				DestQP:  e.DestQP, Start: e.First.Time, Duration: e.Last.Time - e.First.Time, CNPs: e.CNPs,
				RateBefore: e.RateBefore, RateDuring: e.RateDuring, Recovery: e.Recovery, FirstCNP: cited(e.First), LastCNP: cited(e.Last),
			})
		}
	}
	for _, c := range classes {
		row.Data += c.Frames * one(c.Role == RoleData)
		row.NotECT += c.Frames * one(c.Role == RoleData && c.ECN == decode.NotECT)
	}
	if row.Data == 0 && row.CNPs == 0 {
		return nil
	}
	return &row
}
