package rules

import (
	"cmp"
	"slices"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/internal/compare"
	"github.com/roce-pcap/roce-pcap/internal/finding"
)

// pathJudge holds what the rules for a comparison go by.
type pathJudge struct {
	*compare.Result
	points     []*pathPoint
	directions []*direction
	routes     map[analyze.Route]*journey
}

// pathPoint is one point of a comparison.
type pathPoint struct {
	*judge
	place *compare.Place
	// byHosts holds its flows without their VNI, as the hops have them.
	byHosts map[analyze.Route]*analyze.Flow
	// losses holds its loss events in the same way.
	losses map[analyze.Route][]analyze.Event
}

// direction is one direction of a hop.
type direction struct {
	*compare.Direction
	hop      *compare.Hop
	forward  bool
	up, down *pathPoint
	// absences holds the verdict on each flow that has packets absent downstream with no proof of delivery.
	absences map[*compare.Flow]absence
}

// crossing is one flow in one direction of a hop.
type crossing struct {
	*direction
	flow *compare.Flow
}

// What befell the flow's packets there.
func (c crossing) reordered() uint64  { return c.flow.Reordered }
func (c crossing) duplicated() uint64 { return c.flow.Duplicated }
func (c crossing) trimmed() uint64    { return c.flow.Trimmed }
func (c crossing) oversized() uint64  { return oversized(c.flow) }
func (c crossing) ecnCleared() uint64 { return c.flow.ECNCleared }
func (c crossing) remarked() uint64   { return c.flow.Remarked() }

// journey is what the path shows of one flow.
type journey struct {
	route analyze.Route
	// points saw it whole, and crossings carried it; both in the order that it travels.
	points    []*pathPoint
	crossings []crossing
	// depths says how many layers of points it passes before each. Parallel points are equally deep.
	depths map[*pathPoint]int
}

func hostsOnly(r analyze.Route) analyze.Route { return analyze.Route{Src: r.Src, Dst: r.Dst} }

func newPathJudge(r *compare.Result, expect Expect) *pathJudge {
	j := &pathJudge{Result: r, routes: map[analyze.Route]*journey{}}
	for i := range r.Points {
		place := &r.Points[i]
		p := &pathPoint{judge: newJudge(place.Name, place.Result, expect), place: place, byHosts: map[analyze.Route]*analyze.Flow{}, losses: lossesOf(place.Result)}
		p.origin = place.Origin
		j.points = append(j.points, p)
		for k := range p.Flows {
			if route := hostsOnly(p.Flows[k].Route); p.byHosts[route] == nil {
				p.byHosts[route] = &p.Flows[k]
				trip := j.journey(route)
				trip.points, j.routes[route] = append(trip.points, p), trip
			}
		}
	}
	for i := range r.Hops {
		for k, counts := range r.Hops[i].Directions() {
			d := &direction{Direction: counts, hop: &r.Hops[i], forward: k == 0, up: j.point(counts.Upstream), down: j.point(counts.Downstream)}
			j.directions = append(j.directions, d)
			for n := range d.Flows {
				trip := j.journey(d.Flows[n].Route)
				trip.crossings, j.routes[trip.route] = append(trip.crossings, crossing{d, &d.Flows[n]}), trip
			}
		}
	}
	for _, trip := range j.routes {
		j.arrange(trip)
	}
	for _, d := range j.directions {
		d.absences = map[*compare.Flow]absence{}
		for i := range d.Flows {
			if flow := &d.Flows[i]; flow.Lost+flow.Unplaced > 0 {
				d.absences[flow] = j.weigh(crossing{d, flow})
			}
		}
	}
	return j
}

// arrange puts a journey in order, and drops the points that see only a part of it, unless all do.
func (j *pathJudge) arrange(t *journey) {
	hops := each(t.crossings, func(c crossing) compare.Hop { return compare.Hop{From: c.Upstream, To: c.Downstream} })
	t.depths = map[*pathPoint]int{}
	for depth, layer := range compare.Layers(hops) {
		for _, name := range layer {
			t.depths[j.point(name)] = depth
		}
	}
	if whole := where(t.points, func(p *pathPoint) bool { return !p.place.Aside[t.route] }); len(whole) > 0 {
		t.points = whole
	}
	slices.SortStableFunc(t.points, func(a, b *pathPoint) int { return t.depths[a] - t.depths[b] })
	slices.SortStableFunc(t.crossings, func(a, b crossing) int { return t.depths[a.up] - t.depths[b.up] })
}

func (j *pathJudge) point(name string) *pathPoint {
	return j.points[slices.IndexFunc(j.points, func(p *pathPoint) bool { return p.name == name })]
}

// journey returns an empty one for a flow that no point saw.
func (j *pathJudge) journey(route analyze.Route) *journey {
	if trip := j.routes[hostsOnly(route)]; trip != nil {
		return trip
	}
	return &journey{route: hostsOnly(route)}
}

// isFirst reports whether no hop leads the flow to a point, and isLast whether none leads it away.
func (t *journey) isFirst(p *pathPoint) bool {
	return !slices.ContainsFunc(t.crossings, func(c crossing) bool { return c.down == p })
}

func (t *journey) isLast(p *pathPoint) bool {
	return !slices.ContainsFunc(t.crossings, func(c crossing) bool { return c.up == p })
}

// isAside reports whether a point saw a part of the flow, of which others saw all.
func (t *journey) isAside(p *pathPoint) bool {
	return p.byHosts[t.route] != nil && !slices.Contains(t.points, p)
}

// loopAt returns the flow's congestion loop as one of its points saw it, which may be empty.
func (t *journey) loopAt(p *pathPoint) *analyze.Loop {
	return cmp.Or(p.byHosts[t.route].Loop, &analyze.Loop{})
}

// missedAt counts the flow's packets that the hops show to have passed a point unrecorded. Those on both its sides show the same ones.
func (t *journey) missedAt(p *pathPoint) uint64 {
	return max(t.sum(func(c crossing) uint64 { return c.flow.CaptureMissed * one(c.down == p) }),
		t.sum(func(c crossing) uint64 { return c.flow.OnlyDownstream * one(c.up == p) }))
}

// sum adds up a count over the hops that the flow crosses.
func (t *journey) sum(count func(crossing) uint64) uint64 { return sumOver(t.crossings, count) }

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
	for _, d := range j.directions {
		if d.up == p {
			return where(d.hop.ClockSteps, func(s compare.ClockStep) bool { return s.Point == p.name })
		}
	}
	return nil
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

// eachHop has a finding written for each direction of a hop in which some flow has a count.
func (j *pathJudge) eachHop(count func(crossing) uint64, write func(*pathJudge, *affected) *finding.Finding) (found []finding.Finding) {
	for _, d := range j.directions {
		if hit := d.affected(count); hit != nil {
			found = append(found, *write(j, hit))
		}
	}
	return found
}

// perHop is eachHop as a check, which blames the hop for what it proves.
func perHop(count func(crossing) uint64, write func(*pathJudge, *affected) *finding.Finding) Check {
	return ofPath(func(j *pathJudge) []finding.Finding {
		found := j.eachHop(count, write)
		for i := range found {
			if f := &found[i]; f.Severity != finding.Info {
				f.Culprit = f.Hop[0] + " -> " + f.Hop[1]
			}
		}
		return found
	})
}
