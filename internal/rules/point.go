package rules

import (
	"cmp"
	"slices"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/internal/finding"
)

// maxNamed is how many things of one kind a finding lists.
const maxNamed = 5

// Point is what one capture point shows. The only one of an analysis has no name.
type Point struct {
	Name string `json:"name"`
	*analyze.Result
}

// judge holds what the checks for one capture point go by.
type judge struct {
	*analyze.Result
	name   string
	expect Expect
	flows  map[analyze.Route]*analyze.Flow
	// compared says that the point is one of several.
	compared bool
	// origin is the stamp of the first frame in its files, which may hold other points too.
	origin int64
	// path is the comparison, and self the point in it. Both are empty if there is none.
	path *pathJudge
	self *pathPoint
	// witnesses are the parties whose counters fit this capture.
	witnesses []counterWitness
}

func newJudge(name string, r *analyze.Result, expect Expect) *judge {
	j := &judge{Result: r, name: name, compared: name != "", expect: expect, flows: make(map[analyze.Route]*analyze.Flow, len(r.Flows))}
	j.origin, j.path, j.self = r.Capture.Start.Value, &pathJudge{}, &pathPoint{}
	for i := range r.Flows {
		j.flows[r.Flows[i].Route] = &r.Flows[i]
	}
	return j
}

// thisPoint, here and theCapture name the point in a sentence.
func (j *judge) thisPoint() string { return cmp.Or(j.name, "this capture point") }
func (j *judge) here() string      { return cmp.Or(j.name, "this point") }

func (j *judge) theCapture() string {
	if j.name == "" {
		return "The capture"
	}
	return j.name + "'s capture"
}

// perPoint runs a check on each capture point.
func perPoint(check func(*judge) []finding.Finding) Check {
	return func(facts *Facts) (all []finding.Finding) {
		for _, j := range facts.points {
			found := check(j)
			slices.SortStableFunc(found, func(a, b finding.Finding) int { return cmp.Compare(b.Count, a.Count) })
			for i := range found {
				found[i].Point = j.name
			}
			all = append(all, found...)
		}
		return from(finding.Packets, all)
	}
}

// ofInput is perPoint for the limits of a capture itself, which each point reports on its own.
func ofInput(check func(*judge) []finding.Finding) Check {
	return perPoint(func(j *judge) []finding.Finding {
		found := check(j)
		for i := range found {
			found[i].Alone = true
		}
		return found
	})
}

// perFlow runs a check on each flow of each point. One that finds nothing returns nil.
func perFlow(check func(*judge, *analyze.Flow) *finding.Finding) Check {
	return perPoint(func(j *judge) []finding.Finding {
		return checkEach(j.Flows, func(flow *analyze.Flow) *finding.Finding {
			f := check(j, flow)
			if f != nil {
				f.Hosts = hostsOf(flow.Route)
			}
			return f
		})
	})
}

// perEvent has a finding written for each flow that had events of one kind, and gives it their count and frames.
func perEvent(kind analyze.EventKind, check func(*judge, *analyze.Flow, *analyze.Tally) *finding.Finding) Check {
	return perFlow(func(j *judge, flow *analyze.Flow) *finding.Finding {
		tally := flow.Incidents[kind]
		if tally == nil || tally.Count == 0 {
			return nil
		}
		if j.Capture.Excerpt {
			// A share of the few frames kept would say nothing, so the check gets no total.
			cut := *flow
			cut.Frames, flow = 0, &cut
		}
		f, shown := check(j, flow, tally), j.tallyEvidence(flow, tally)
		f.Count, f.Evidence.Filter = max(f.Count, tally.Count), shown.Filter
		f.Evidence.Frames = append(shown.Frames, f.Evidence.Frames...)
		return f
	})
}

// perPause runs a check on each pause sender and priority of each point.
func perPause(check func(*judge, *analyze.Pause) *finding.Finding) Check {
	return perPoint(func(j *judge) []finding.Finding {
		return checkEach(slices.Concat(j.PFC, j.GlobalPause), func(p *analyze.Pause) *finding.Finding { return check(j, p) })
	})
}
