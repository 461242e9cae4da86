package analyze

import (
	"math"
	"slices"
	"time"

	"github.com/roce-pcap/roce-pcap/capture"
	"github.com/roce-pcap/roce-pcap/decode"
	"github.com/roce-pcap/roce-pcap/internal/stats"
)

const (
	// minFlows is how many flows a result holds even where Rows is lower, since the rules judge flows.
	minFlows = 8192
	// cnpDelay is the least time allowed for a CNP to come back to this point after a mark has passed it.
	cnpDelay = int64(50 * time.Microsecond)
)

// flowSum adds up the halves of a flow.
type flowSum struct {
	Traffic
	frames  uint64
	last    int64
	latency stats.Spread
	loop    *flowLoop // a copy, which also holds the episodes still running
}

func (s *flowSum) add(h *half) {
	s.Traffic.add(h.traffic())
	s.frames += h.frames
	s.last = max(s.last, h.last)
	s.latency.Merge(h.roundTrips())
}

// Result returns the facts as if the capture ended now. It leaves the Analyzer
// as it was, so questions that are open now may still get another answer.
// What only the source and the decoder know is added by [Result.Describe].
func (a *Analyzer) Result() *Result {
	defer a.trial()()
	sums := a.settle()
	a.recordUnanswered(math.MaxInt64)
	r := &Result{
		Capture: a.clock.describe(a.totals.Frames), Totals: a.totals, Omitted: a.omitted,
		Connections: a.book.closed.list(), Events: a.book.list(),
		ACKLatency: a.ackLatency.Distribution(), DCBX: a.dcbx.rows(),
		Congestion: Congestion{
			CEToCNP: a.ceToCNP.Distribution(), CNPInterval: a.cnpInterval.Distribution(),
			LatencyPaused: a.latencyPaused, LatencyUnpaused: a.latencyUnpaused,
		},
	}
	r.Capture.FirstCopy, r.Capture.Port, r.Capture.Excerpt = a.firstCopy, a.options.Port, a.excerpt
	r.Capture.LinkSpeed = stats.Maybe[uint64]{Value: a.options.LinkSpeed, Known: a.options.LinkSpeed != 0}
	t := &r.Totals
	t.RoCEFrames = a.omitted.UntrackedFrames
	t.Connections, t.PairedConnections = a.book.closed.count, a.book.closed.paired
	t.LossesBefore, t.LossesAfter, t.CaptureMissed = a.book.lossesBefore, a.book.lossesAfter, a.book.missed
	r.Omitted.Connections = t.Connections - uint64(len(r.Connections))
	r.Omitted.Events = a.book.events - uint64(len(r.Events))
	a.summariseFlows(r, sums)
	a.summarisePauses(r)
	return r
}

// settle finishes a copy of each connection into the book, and returns the sums of each flow.
func (a *Analyzer) settle() map[*flow]*flowSum {
	sums := map[*flow]*flowSum{}
	for _, f := range a.table.order {
		if f.first == 0 && f.loop == nil {
			continue
		}
		sum := flowSum{}
		if f.retired != nil {
			sum = *f.retired
		}
		if f.loop != nil {
			loop := *f.loop
			loop.Episodes = slices.Clone(loop.Episodes)
			sum.loop = &loop
		}
		sums[f] = &sum
	}
	now := *a.timeline.seekFirst()
	var copies [2]half
	for _, h := range a.table.halves {
		h.countClass()
		if h.has(retired) || h.peer != nil && h.peer.id < h.id {
			continue
		}
		ends := a.settled(h, &copies).ends()
		for _, end := range ends {
			if sum := sums[end.flow]; sum != nil {
				sum.add(end)
				end.closeEpisode(sum.loop)
			}
		}
		a.book.closed.add(ends[0])
	}
	*a.timeline.now = now
	return sums
}

func (a *Analyzer) summariseFlows(r *Result, sums map[*flow]*flowSum) {
	incidents := map[*flow]map[EventKind]*Tally{}
	for key, tally := range a.book.tallies {
		if incidents[key.flow] == nil {
			incidents[key.flow] = map[EventKind]*Tally{}
		}
		incidents[key.flow][key.kind] = tally
	}
	type rankedFlow struct {
		rank
		*flow
	}
	var ranked []rankedFlow
	hosts := map[decode.Addr]struct{}{}
	for _, f := range a.table.order {
		if sums[f] == nil && incidents[f] == nil {
			continue
		}
		entry := rankedFlow{flow: f}
		if sum := sums[f]; sum != nil {
			r.Totals.RoCEFrames += sum.frames
			r.Totals.add(sum.Traffic)
			entry.addTraffic(sum.Traffic)
		}
		for kind, tally := range incidents[f] {
			entry.addEvents(kind, tally.Count)
		}
		hosts[f.key.src], hosts[f.key.dst] = struct{}{}, struct{}{}
		ranked = append(ranked, entry)
	}
	r.Totals.Hosts = uint64(len(hosts))
	slices.SortStableFunc(ranked, func(x, y rankedFlow) int { return x.compare(y.rank) })
	r.Flows = make([]Flow, min(len(ranked), max(a.options.Rows, minFlows)))
	r.Omitted.Flows = uint64(len(ranked) - len(r.Flows))
	for i := range r.Flows {
		f := ranked[i].flow
		r.Flows[i] = f.row(sums[f], sums[f.reverse])
		r.Flows[i].Incidents = incidents[f]
	}
}

func (f *flow) row(sum, reverse *flowSum) Flow {
	if sum == nil {
		sum = &flowSum{}
	}
	if reverse == nil {
		reverse = &flowSum{}
	}
	row := Flow{
		Route: f.key.route(), V1: f.v1, Frames: sum.frames, Traffic: sum.Traffic, First: refOf(f.first),
		ReturnFrames: reverse.frames, Reliable: f.reliable, QueuePairs: f.queuePairs, Classes: f.classRows(),
		SharedPort: stats.Maybe[uint16]{Value: f.port, Known: f.queuePairs > 0 && !f.portsDiffer && f.port != 0},
	}
	if f.hasMAC {
		row.SrcMAC, row.DstMAC = macText(f.srcMAC), macText(f.dstMAC)
	}
	var loop Loop
	if sum.loop != nil {
		loop = sum.loop.Loop
		loop.AnsweredMarks = loop.Marked > 0 && reverse.frames > 0 &&
			reverse.last-sum.loop.firstMarkAt >= max(cnpDelay, sum.latency.Mean())
	}
	for _, c := range row.Classes {
		loop.Data += c.Frames * one(c.Role == RoleData)
		loop.NotECT += c.Frames * one(c.Role == RoleData && c.ECN == decode.NotECT)
	}
	if loop.Data > 0 || loop.CNPs > 0 {
		row.Loop = &loop
	}
	return row
}

func (c *clock) describe(frames uint64) Capture {
	return Capture{
		Inputs: []capture.Input{}, Start: stats.Maybe[int64]{Value: c.earliest, Known: frames > 0},
		Duration: c.latest - c.earliest, Resolution: max(c.resolution, 1), ClockSteps: c.steps, FirstClockStep: c.firstStep,
	}
}
