package analyze

import (
	"bytes"
	"net"
	"slices"

	"github.com/roce-pcap/roce-pcap/decode"
	"github.com/roce-pcap/roce-pcap/internal/stats"
)

func macText(mac decode.MAC) string { return net.HardwareAddr(mac[:]).String() }

// summarisePauses fills in the result's rows of flow control, and its timeline.
func (a *Analyzer) summarisePauses(r *Result) {
	r.PFC, r.GlobalPause = []Pause{}, []Pause{}
	timeline, links := a.timeline, a.singleLinks()
	senders := slices.SortedFunc(slices.Values(a.pauses.order), func(x, y *pauser) int { return bytes.Compare(x.mac[:], y.mac[:]) })
	for _, sender := range senders {
		for index, running := range sender.lanes {
			if running == nil {
				continue
			}
			l := *running
			l.account(l.possible.until, &timeline)
			l.closeStretch(l.possible)
			row := l.row(a.options.LinkSpeed != 0, max(a.clock.latest, l.possible.until)-a.clock.earliest)
			row.Source = macText(sender.mac)
			if links[sender.mac] {
				row.Ignored = stats.Some(l.ignored)
			}
			if index == globalLane {
				r.GlobalPause = append(r.GlobalPause, row)
			} else {
				row.Priority = stats.Some(uint8(index))
				r.PFC = append(r.PFC, row)
			}
		}
	}
	r.Timeline = timeline.result(a.options.LinkSpeed != 0)
}

func (l *lane) row(speedKnown bool, span int64) Pause {
	row := l.Pause
	row.LongestStart, row.LongestEnd = refOf(l.longest.first), refOf(l.longest.last)
	switch {
	case speedKnown:
		row.Paused, row.Longest, row.Stretches = stats.Some(l.paused), stats.Some(l.longest.length()), stats.Some(l.stretches)
		row.Duty = stats.Maybe[float64]{Value: min(float64(l.paused)/float64(max(span, 1)), 1), Known: span > 0}
	case l.XOFF > 0:
		row.LongestRun, row.RunHoldsTo = stats.Some(l.longest.length()), stats.Some(l.longestHoldsTo)
	}
	return row
}

// singleLinks reports, for each pause sender that traffic is addressed to,
// whether all that traffic must cross one link. It does if the address is one
// host's, or has one neighbour. A router may use one address on many ports.
func (a *Analyzer) singleLinks() map[decode.MAC]bool {
	type seen struct {
		first                     *flow
		manyHosts, manyNeighbours bool
	}
	found := map[decode.MAC]*seen{}
	for _, f := range a.table.order {
		if !f.hasMAC || a.pauses.senders[f.dstMAC] == nil {
			continue
		}
		if found[f.dstMAC] == nil {
			found[f.dstMAC] = &seen{first: f}
		}
		s := found[f.dstMAC]
		s.manyHosts = s.manyHosts || f.key.dst != s.first.key.dst
		s.manyNeighbours = s.manyNeighbours || f.srcMAC != s.first.srcMAC
	}
	single := map[decode.MAC]bool{}
	for mac, s := range found {
		single[mac] = !s.manyHosts || !s.manyNeighbours
	}
	return single
}
