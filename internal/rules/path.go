package rules

import (
	"slices"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/internal/compare"
	"github.com/roce-pcap/roce-pcap/internal/finding"
)

// pathJudge holds what the rules for a comparison go by.
type pathJudge struct {
	*compare.Result
	points []*pathPoint
	ways   []*way
	routes map[analyze.Route]*journey
}

// pathPoint is one point of a comparison.
type pathPoint struct {
	*judge
	// byHosts holds its flows without their VNI, as the hops have them.
	byHosts map[analyze.Route]*analyze.Flow
	// losses holds its loss events in the same way.
	losses map[analyze.Route][]analyze.Event
	// missed counts the packets that passed it unrecorded, by its own evidence or the other points'.
	missed uint64
}

// way is one direction of a hop.
type way struct {
	*compare.Direction
	hop      *compare.Hop
	forward  bool
	up, down *pathPoint
	// doubt says why its lost packets may have been missed by the capture, and is empty if they were not.
	doubt string
}

// crossing is one flow on one way.
type crossing struct {
	*way
	flow *compare.Flow
}

// journey is what the path shows of one flow.
type journey struct {
	route analyze.Route
	// points saw it, and crossings carried it; both in the order that it travels.
	points    []*pathPoint
	crossings []crossing
}

func hostsOnly(r analyze.Route) analyze.Route { return analyze.Route{Src: r.Src, Dst: r.Dst} }

func newPathJudge(r *compare.Result, expect Expect) *pathJudge {
	j := &pathJudge{Result: r, routes: map[analyze.Route]*journey{}}
	for i, result := range r.Points {
		p := &pathPoint{judge: newJudge(r.Names[i], result, expect), byHosts: map[analyze.Route]*analyze.Flow{}, losses: lossesOf(result)}
		j.points = append(j.points, p)
		for k := range result.Flows {
			if route := hostsOnly(result.Flows[k].Route); p.byHosts[route] == nil {
				p.byHosts[route] = &result.Flows[k]
				trip := j.journey(route)
				trip.points, j.routes[route] = append(trip.points, p), trip
			}
		}
	}
	for _, hops := range [][]compare.Hop{r.Hops, r.Bypasses} {
		for i := range hops {
			for k, d := range hops[i].Directions() {
				j.addWay(&way{Direction: d, hop: &hops[i], forward: k == 0, up: j.point(d.Upstream), down: j.point(d.Downstream)})
			}
		}
	}
	for _, trip := range j.routes {
		if len(trip.crossings) > 0 && !trip.crossings[0].forward {
			slices.Reverse(trip.points)
		}
		slices.SortStableFunc(trip.crossings, func(a, b crossing) int { return trip.place(a.up) - trip.place(b.up) })
	}
	for _, p := range j.points {
		p.missed = max(p.Totals.CaptureMissed, j.missedAt(p, true)+j.missedAt(p, false))
	}
	for _, w := range j.ways {
		w.doubt = j.doubtOf(w)
	}
	return j
}

func (j *pathJudge) point(name string) *pathPoint { return j.points[slices.Index(j.Names, name)] }

// journey returns an empty one for a flow that no point saw.
func (j *pathJudge) journey(route analyze.Route) *journey {
	if trip := j.routes[hostsOnly(route)]; trip != nil {
		return trip
	}
	return &journey{route: hostsOnly(route)}
}

func (j *pathJudge) addWay(w *way) {
	j.ways = append(j.ways, w)
	for i := range w.Flows {
		trip := j.journey(w.Flows[i].Route)
		trip.crossings, j.routes[trip.route] = append(trip.crossings, crossing{w, &w.Flows[i]}), trip
	}
}

// missedAt counts what a point missed of the traffic that runs one way. The hops on both its sides show the same packets.
func (j *pathJudge) missedAt(p *pathPoint, forward bool) uint64 {
	var arriving, leaving uint64
	for _, w := range j.ways {
		if w.forward == forward && w.down == p {
			arriving += w.CaptureMissed
		} else if w.forward == forward && w.up == p {
			leaving += w.OnlyDownstream
		}
	}
	return max(arriving, leaving)
}

func (t *journey) place(p *pathPoint) int { return slices.Index(t.points, p) }

// sum adds up a count over the hops that the flow crosses.
func (t *journey) sum(count func(crossing) uint64) (n uint64) {
	for _, c := range t.crossings {
		n += count(c)
	}
	return n
}

// costliest returns the point's flow whose events of a kind cost most, and their tally. Both may be nil.
func (t *journey) costliest(kind analyze.EventKind) (flow *analyze.Flow, tally *analyze.Tally) {
	for _, p := range t.points {
		f := p.byHosts[t.route]
		if own := f.Incidents[kind]; own != nil && (tally == nil || own.Resent > tally.Resent || own.Resent == tally.Resent && own.Count > tally.Count) {
			flow, tally = f, own
		}
	}
	return flow, tally
}

func (t *journey) had(kinds ...analyze.EventKind) bool {
	return slices.ContainsFunc(kinds, func(kind analyze.EventKind) bool {
		_, tally := t.costliest(kind)
		return tally != nil
	})
}

func (j *pathJudge) stepsAt(p *pathPoint) []compare.ClockStep {
	hop := &j.Hops[max(slices.Index(j.points, p)-1, 0)]
	return slices.DeleteFunc(slices.Clone(hop.ClockSteps), func(s compare.ClockStep) bool { return s.Point != p.name })
}

// ofPath runs a check on the comparison, if there is one.
func ofPath(check func(*pathJudge) []finding.Finding) Check {
	return func(facts *Facts) []finding.Finding {
		if facts.path == nil {
			return nil
		}
		return from(finding.Packets, check(facts.path))
	}
}

// perHop runs a check on each direction of each hop.
func perHop(check func(*pathJudge, *way) *finding.Finding) Check {
	return ofPath(func(j *pathJudge) []finding.Finding {
		var found []finding.Finding
		for _, w := range j.ways {
			if f := check(j, w); f != nil {
				f.Hop = []string{w.Upstream, w.Downstream}
				found = append(found, *f)
			}
		}
		return found
	})
}
