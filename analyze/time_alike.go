package analyze

import (
	"cmp"
	"math"
	"net/netip"
	"slices"
)

// This file sets host pairs beside their like.

const (
	// standsOut is how many times slower than its like a flow must be for that to be noted.
	standsOut = 2
	// fewestAlike is how many others it must be compared with.
	fewestAlike = 2
	// mostSuspects bounds the flows that are each compared with a group of their own: the slowest.
	mostSuspects = 256
)

// standACKs compares the flows' ACK times. The time from a point to a receiver and back depends on which side
// that lies, so like flows share a sender or a receiver. One whose sender has too few other flows is also
// compared with those to other receivers that have passed as many routers, and do not run the opposite way.
func standACKs(carriers []*Flow, flows map[Route]*Flow) {
	timed := slices.DeleteFunc(slices.Clone(carriers), func(f *Flow) bool {
		reverse := flows[f.Reverse()] // a few grants or commands are not the way that the data flows
		return f.Pace.ACKs < fewestACKs || reverse != nil && 16*f.Payload < reverse.Payload
	})
	slices.SortStableFunc(timed, func(x, y *Flow) int { return cmp.Compare(x.Pace.ACK.Value, y.Pace.ACK.Value) })
	compared := map[*Flow]bool{}
	for _, host := range []func(*Flow) netip.Addr{func(f *Flow) netip.Addr { return f.Dst }, func(f *Flow) netip.Addr { return f.Src }} {
		for _, group := range groupFlows(timed, host) {
			for i, f := range group {
				if compared[f] = len(group) > fewestAlike; compared[f] {
					f.standACK(group, i)
				}
			}
		}
	}
	for _, group := range groupFlows(timed, func(f *Flow) int { return f.Pace.Routers[0] }) {
		fast := group[len(group)/4].Pace.ACK.Value
		for _, f := range group[max(len(group)-mostSuspects, 0):] {
			if compared[f] || f.Pace.ACK.Value < standsOut*fast {
				continue
			}
			alike := slices.DeleteFunc(slices.Clone(group), func(g *Flow) bool { return g != f && (g.Dst == f.Dst || g.opposes(f)) })
			if len(alike) <= fewestAlike && isRing(group) {
				alike = group
			}
			if len(alike) > fewestAlike {
				f.standACK(alike, slices.Index(alike, f))
			}
		}
	}
}

// isRing reports whether the flows close one ring. A point that sees all of it lies beside none of its hosts.
func isRing(flows []*Flow) bool {
	at := flows[0]
	for steps := 1; steps <= len(flows); steps++ {
		next := slices.IndexFunc(flows, func(f *Flow) bool { return f.Src == at.Dst })
		if next <= 0 {
			return next == 0 && steps == len(flows)
		}
		at = flows[next]
	}
	return false
}

// opposes reports whether one flow starts where the other ends, at a host or at a router's port.
func (f *Flow) opposes(g *Flow) bool {
	return f.Dst == g.Src || f.Src == g.Dst || f.SrcMAC != f.DstMAC && (f.DstMAC == g.SrcMAC || f.SrcMAC == g.DstMAC)
}

// standACK compares the flow, which has that index in a group in order of ACK time, with the rest of it.
func (f *Flow) standACK(group []*Flow, index int) {
	middle := medianOfOthers(len(group), index)
	median := float64(max(group[middle].Pace.ACK.Value, 1))
	times := rounded(float64(f.Pace.ACK.Value) / median)
	if old := f.Pace.SlowACK; times < standsOut || old != nil && old.Times >= times {
		return
	}
	asFar := func(g *Flow) bool {
		return g.Pace.Routers[1] >= f.Pace.Routers[1] && standsOut*g.Pace.ACK.Value <= f.Pace.ACK.Value
	}
	f.Pace.SlowACK = &Standing{Times: times, Median: median, Others: len(group) - 1, Farthest: !slices.ContainsFunc(group, asFar)}
}

// medianOfOthers returns the index of the median of n sorted values without one of them: the later of two.
func medianOfOthers(n, without int) int {
	if middle := (n - 1) / 2; middle < without {
		return middle
	}
	return (n-1)/2 + 1
}

// StandTransfers compares the rates at which flows move their messages, and sets their SlowTransfer. A rate
// does not depend on where it was seen, so the flows may come from several captures. Those that were
// mostly held by something else have no rate of their own, and are left out.
func StandTransfers(flows []*Flow) {
	rated := slices.DeleteFunc(slices.Clone(flows), func(f *Flow) bool {
		return f.Pace == nil || !f.Pace.TransferAlone.Known || f.Pace.Held > 0.5
	})
	if len(rated) <= fewestAlike {
		return
	}
	slices.SortStableFunc(rated, func(x, y *Flow) int { return cmp.Compare(y.Pace.Transfer.Value, x.Pace.Transfer.Value) })
	// Where the slowest third have no host in common, they are no exception: one way of a shared link is full, say.
	usual := math.Inf(1)
	if slowest := rated[len(rated)*2/3:]; len(slowest) > 2 && !shareAHost(slowest) {
		usual = slowest[0].Pace.Transfer.Value
	}
	for i, f := range rated {
		median := min(rated[medianOfOthers(len(rated), i)].Pace.Transfer.Value, usual)
		if times := rounded(median / f.Pace.TransferAlone.Value); times >= standsOut {
			f.Pace.SlowTransfer = &Standing{Times: times, Median: median, Others: len(rated) - 1}
		}
	}
}

func shareAHost(flows []*Flow) bool {
	return slices.ContainsFunc([]netip.Addr{flows[0].Src, flows[0].Dst}, func(host netip.Addr) bool {
		return !slices.ContainsFunc(flows, func(f *Flow) bool { return f.Src != host && f.Dst != host })
	})
}

// standServers notes on a storage server's connections how much slower it is than the others.
func (r *Result) standServers() {
	times := map[netip.Addr]float64{}
	for i, s := range r.Services {
		if len(r.Services) > 1 {
			times[s.Server] = max(times[s.Server], rounded(float64(s.Latency.P50)/float64(max(r.Services[medianOfOthers(len(r.Services), i)].Latency.P50, 1))))
		}
	}
	for i := range r.Connections {
		if c := &r.Connections[i]; max(times[c.Src], times[c.Dst]) >= standsOut {
			c.TimesSlower = max(c.TimesSlower, times[c.Src], times[c.Dst])
		}
	}
}

// lateEdges returns for how long each host of a collective kept its receiver waiting.
func (r *Result) lateEdges() map[Route]int64 {
	late := map[Route]int64{}
	if r.Collective != nil {
		for _, m := range r.Collective.Hosts {
			late[Route{Src: m.Host, Dst: m.Receiver}] = m.Own
		}
	}
	return late
}
