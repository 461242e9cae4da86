package rules

import (
	"fmt"
	"slices"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/internal/compare"
	"github.com/roce-pcap/roce-pcap/internal/finding"
	"github.com/roce-pcap/roce-pcap/internal/human"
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
	name string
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
		p := &pathPoint{judge: newJudge(result, expect), name: r.Names[i], byHosts: map[analyze.Route]*analyze.Flow{}, losses: lossesOf(result)}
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

// Path judges a comparison: first the hops, then what the points show that the hops have not settled.
func Path(r *compare.Result, expect Expect) []finding.Finding {
	j := newPathJudge(r, expect)
	all := j.noCommonTraffic()
	for _, rule := range []func(*way) *finding.Finding{
		j.hopBlackHole, j.hopCorruption, j.hopTrimming, j.hopLoss, j.hopReordering, j.cnpLost,
		j.dscpRemarked, j.pcpRemarked, j.ecnCleared, j.hopDuplicates, j.doubtfulLoss,
	} {
		for _, w := range j.ways {
			if f := rule(w); f != nil {
				f.Hop = []string{w.hop.From, w.hop.To}
				all = append(all, *f)
			}
		}
	}
	all = slices.Concat(all, j.standing(), j.pathLimits())
	for i := range all {
		if all[i].Next == "" {
			rule, _ := Lookup(all[i].ID)
			all[i].Next = oneLine(rule.Next)
		}
	}
	return all
}

func (j *pathJudge) noCommonTraffic() []finding.Finding {
	var found []finding.Finding
	for i := range j.Hops {
		hop, a, b := &j.Hops[i], j.points[i], j.points[i+1]
		if hop.Shared() || j.Interrupted {
			continue
		}
		f := finding.Finding{
			ID: NoCommonTraffic, Severity: finding.Warning, Hop: []string{hop.From, hop.To},
			Summary: fmt.Sprintf("%s and %s have no packet in common, so nothing can be said about the hop between them.", hop.From, hop.To),
		}
		shared := slices.IndexFunc(a.Flows, func(flow analyze.Flow) bool { return b.byHosts[hostsOnly(flow.Route)] != nil })
		switch {
		case len(a.Flows) == 0 || len(b.Flows) == 0:
		case shared >= 0:
			f.Details = []string{fmt.Sprintf("Both hold traffic %s, but of other connections or other times.", fromTo(a.Flows[shared].Route))}
		default:
			f.Details = []string{fmt.Sprintf("They share no pair of hosts: %s holds traffic such as %s, and %s such as %s.",
				a.name, a.Flows[0].Name(), b.name, b.Flows[0].Name())}
		}
		found = append(found, f)
	}
	return found
}

// pathLimits reports what limits the comparison itself.
func (j *pathJudge) pathLimits() []finding.Finding {
	var found []finding.Finding
	note := func(id string, count uint64, hop *compare.Hop, format string, args ...any) *finding.Finding {
		f := finding.Finding{ID: id, Severity: finding.Info, Count: count, Summary: fmt.Sprintf(format, args...)}
		if hop != nil {
			f.Hop = []string{hop.From, hop.To}
		}
		found = append(found, f)
		return &found[len(found)-1]
	}
	if j.Reordered {
		note(PointOrder, 1, nil, "The traffic passes the points in the order %s, so they were compared in that order.", human.List(j.Names, compare.MaxPoints))
	}
	if j.Interrupted {
		note(PartialAnalysis, 1, nil, "The comparison was interrupted. The hops cover only the packets compared by then.").Next =
			"Run it again to the end, or select a part with --host or --qp."
	}
	for _, hop := range slices.Concat(j.Hops, j.Bypasses) {
		if n := hop.Forward.OverLimit + hop.Reverse.OverLimit; n > 0 && !j.Interrupted {
			f := note(PartialAnalysis, n, &hop, "%s between %s and %s could not be judged: they lay at a clock step, or past the limits on waiting packets or connections.",
				human.Count(n, "packet"), hop.From, hop.To)
			f.Severity = severityIf(n*underminingShare >= hop.Forward.Matched+hop.Reverse.Matched, finding.Warning, finding.Info)
			f.Next = "Compare less at a time, with --host, --qp, --from or --to."
		}
		if n := hop.Forward.OtherPath + hop.Reverse.OtherPath; n > 0 {
			note(OtherPath, n, &hop, "%s belong to connections that only one of %s and %s saw. They may have taken another path, and are not counted as lost.",
				human.Count(n, "packet"), hop.From, hop.To)
		}
	}
	for _, p := range j.points {
		if steps := j.stepsAt(p); len(steps) > 0 {
			f := note(ClockStep, uint64(len(steps)), nil, "%s's clock jumped %s against its neighbour's, first by %s. The comparison allows for that.",
				p.name, human.Count(len(steps), "time"), human.Duration(steps[0].Size))
			f.Point, f.Evidence = p.name, p.cite(nil, "", noted{steps[0].Before, "shortly before the jump"})
		}
	}
	return found
}

func (j *pathJudge) stepsAt(p *pathPoint) []compare.ClockStep {
	hop := &j.Hops[max(slices.Index(j.points, p)-1, 0)]
	return slices.DeleteFunc(slices.Clone(hop.ClockSteps), func(s compare.ClockStep) bool { return s.Point != p.name })
}

// cite is evidence whose frames name the point.
func (p *pathPoint) cite(flow *analyze.Flow, filter string, frames ...noted) finding.Evidence {
	e := p.evidence(flow, filter, frames...)
	for i := range e.Frames {
		e.Frames[i].Point = p.name
	}
	return e
}
