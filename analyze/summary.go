package analyze

import (
	"cmp"
	"math"
	"slices"
	"sync"

	"github.com/roce-pcap/roce-pcap/analyze/internal/dcqcn"
	"github.com/roce-pcap/roce-pcap/capture"
	"github.com/roce-pcap/roce-pcap/decode"
	"github.com/roce-pcap/roce-pcap/internal/stats"
)

// minFlows is how many flows a result holds even where Rows is lower, since the rules judge flows.
const minFlows = 8192

// flowSum adds up the directions of a flow.
type flowSum struct {
	Traffic
	frames  uint64
	last    int64
	latency stats.Spread
	time    timeSum
	loop    *dcqcn.Flow // a copy, which also holds the episodes still running
}

func (s *flowSum) add(h *direction) {
	s.Traffic.add(h.traffic())
	s.frames += h.frames
	s.last = max(s.last, h.last)
	s.latency.Merge(h.seq.RoundTrips())
	s.time.add(h)
}

// Result returns the facts as if the capture ended now. It leaves the Analyzer
// as it was, so questions that are open now may still get another answer.
// What only the source and the decoder know is added by [Result.Describe].
func (a *Analyzer) Result() *Result { return summarise([]*Analyzer{a}) }

// summarise joins the shards of one capture. Whatever it cuts short or puts in order goes by
// the rows' own contents, never by which shard had them or when.
func summarise(shards []*Analyzer) *Result {
	first, in := shards[0], shards[0].intake
	timeline := mergeTimelines(shards)
	flows := make([][]rankedFlow, len(shards))
	var settling sync.WaitGroup
	for i, a := range shards {
		defer a.trial()()
		settling.Go(func() { flows[i] = a.settle() })
	}
	settling.Wait()

	r := &Result{Capture: in.clock.describe(in.totals.Frames), Totals: in.totals, Events: first.log.list.take(), ICMP: slices.Clone(in.icmp.rows)}
	r.Capture.Port, r.Capture.Excerpt = first.options.Port, first.point.Excerpt
	r.Capture.LinkSpeed = stats.Maybe[uint64]{Value: first.options.LinkSpeed, Known: first.options.LinkSpeed != 0}
	closed := connections{limit: first.options.Rows}
	var ackLatency stats.Histogram
	var congestion dcqcn.Tracker
	for _, a := range shards {
		a.addCountsTo(r)
		a.addEventsTo(r)
		closed.merge(&a.log.closed)
		ackLatency.Merge(&a.ackLatency)
		congestion.CEToCNP.Merge(&a.dcqcn.CEToCNP)
		congestion.CNPInterval.Merge(&a.dcqcn.CNPInterval)
	}
	r.ACKLatency = ackLatency.Distribution()
	r.Congestion.CEToCNP, r.Congestion.CNPInterval = congestion.CEToCNP.Distribution(), congestion.CNPInterval.Distribution()
	r.Connections = closed.list()
	r.Totals.Connections, r.Totals.PairedConnections = closed.count, closed.paired
	r.Omitted.Connections = closed.count - uint64(len(r.Connections))
	r.Omitted.Events -= uint64(len(r.Events))
	summariseFlows(r, slices.Concat(flows...), max(first.options.Rows, minFlows))
	summarisePauses(r, shards, timeline)
	r.Timeline = timeline.result(r.Capture.LinkSpeed.Known)
	r.joinTime()
	return r
}

// addCountsTo adds what the shard counted outside its flows and connections.
func (a *Analyzer) addCountsTo(r *Result) {
	r.Totals.add(a.totals.Traffic)
	r.Totals.MirrorDuplicates += a.totals.MirrorDuplicates
	r.Totals.RoCEFrames += a.omitted.UntrackedFrames
	r.Omitted.UntrackedFrames += a.omitted.UntrackedFrames
	r.Congestion.LatencyPaused.Merge(a.latencyPaused)
	r.Congestion.LatencyUnpaused.Merge(a.latencyUnpaused)
	if a.firstCopy.before(r.Capture.FirstCopy) {
		r.Capture.FirstCopy = a.firstCopy
	}
}

// rankedFlow is a flow that has something to show.
type rankedFlow struct {
	rank
	*flow
	sum, back *flowSum // of it and of its reverse; may be nil
	incidents map[EventKind]*Tally
}

// settle finishes a copy of each connection, within a trial, and returns the shard's flows.
func (a *Analyzer) settle() (flows []rankedFlow) {
	a.clock = a.intake.clock
	defer func(now *bin) { a.timeline.now = now }(a.timeline.now)
	a.timeline.now = &bin{} // what is settled now happened at no known time

	sums := map[*flow]*flowSum{}
	for _, f := range a.table.order {
		if f.first != 0 || f.loop != nil {
			sums[f] = f.startSum()
		}
	}
	var copies [2]direction
	for _, h := range a.table.directions {
		h.countClass()
		if h.has(retired) || h.peer != nil && h.peer.id < h.id {
			continue
		}
		ends := a.settled(h, &copies).ends()
		for _, end := range ends {
			if sum := sums[end.flow]; sum != nil {
				sum.add(end)
				end.loop.CloseEpisode(sum.loop)
			}
		}
		a.log.closed.add(ends[0])
	}
	a.recordUnanswered(math.MaxInt64)

	incidents := a.incidents()
	for _, f := range a.table.order {
		if sums[f] == nil && incidents[f] == nil {
			continue
		}
		entry := rankedFlow{flow: f, sum: sums[f], back: sums[f.reverse], incidents: incidents[f]}
		if entry.sum != nil {
			entry.addTraffic(entry.sum.Traffic)
		}
		for kind, tally := range entry.incidents {
			entry.addEvents(kind, tally.Count)
		}
		flows = append(flows, entry)
	}
	return flows
}

// startSum returns a copy of what the flow has counted apart from its present directions.
func (f *flow) startSum() *flowSum {
	var sum flowSum
	if f.retired != nil {
		sum = *f.retired
	}
	if f.loop != nil {
		sum.loop = new(*f.loop)
		sum.loop.Episodes = slices.Clone(f.loop.Episodes)
	}
	return &sum
}

func summariseFlows(r *Result, flows []rankedFlow, most int) {
	hosts := map[decode.Addr]struct{}{}
	for _, f := range flows {
		if f.sum != nil {
			r.Totals.RoCEFrames += f.sum.frames
			r.Totals.add(f.sum.Traffic)
		}
		r.Omitted.Classes += one(f.lacksClasses())
		hosts[f.key.src], hosts[f.key.dst] = struct{}{}, struct{}{}
	}
	r.Totals.Hosts = uint64(len(hosts))
	slices.SortFunc(flows, func(x, y rankedFlow) int {
		if order := x.compare(y.rank); order != 0 {
			return order
		}
		return cmp.Or(cmp.Compare(x.pairBegan(), y.pairBegan()), cmp.Compare(x.first-1, y.first-1), x.key.route().Compare(y.key.route()))
	})
	r.Flows = make([]Flow, min(len(flows), most))
	r.Omitted.Flows = uint64(len(flows) - len(r.Flows))
	for i := range r.Flows {
		f := flows[i]
		r.Flows[i] = f.row(cmp.Or(f.sum, &flowSum{}), cmp.Or(f.back, &flowSum{}))
		r.Flows[i].Incidents = f.incidents
	}
}

// pairBegan orders pairs of hosts by their first frame. No frame, which is 0, wraps round to the end.
func (f *flow) pairBegan() capture.FrameID { return min(f.first-1, f.reverse.first-1) }

func (f *flow) row(sum, reverse *flowSum) Flow {
	row := Flow{
		Route: f.key.route(), V1: f.v1, Frames: sum.frames, Traffic: sum.Traffic, First: f.firstFrame(),
		ReturnFrames: reverse.frames, Reliable: f.reliable, QueuePairs: f.queuePairs, Classes: f.classRows(),
		SharedPort: stats.Maybe[uint16]{Value: f.port, Known: f.queuePairs > 0 && !f.portsDiffer && f.port != 0},
		FlowTime:   f.timeRow(&sum.time, &reverse.time),
	}
	if f.hasMAC {
		row.SrcMAC, row.DstMAC = macText(f.srcMAC), macText(f.dstMAC)
	}
	row.Loop = loopRow(row.Classes, sum, reverse)
	return row
}

func (c *clock) describe(frames uint64) Capture {
	described := Capture{Inputs: []capture.Input{}, Resolution: 1, ClockSteps: c.steps, FirstClockStep: c.firstStep}
	if frames > 0 {
		described.Start, described.Duration, described.Resolution = stats.Some(c.earliest), c.latest-c.earliest, c.resolution
	}
	return described
}
