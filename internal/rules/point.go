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
	// atSender returns a flow as the point nearest its sender saw it. It is nil for a single point.
	atSender func(analyze.Route) *analyze.Flow
}

func newJudge(name string, r *analyze.Result, expect Expect) *judge {
	j := &judge{Result: r, name: name, compared: name != "", expect: expect, flows: make(map[analyze.Route]*analyze.Flow, len(r.Flows))}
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

// perPoint runs a check on each capture point, and keeps what the path does not refute.
func perPoint(check func(*judge) []finding.Finding) Check {
	return func(facts *Facts) []finding.Finding {
		var all []finding.Finding
		for _, j := range facts.points {
			found := check(j)
			slices.SortStableFunc(found, func(a, b finding.Finding) int { return cmp.Compare(b.Count, a.Count) })
			all = slices.Grow(all, len(found))
			for i := range found {
				if found[i].Point = j.name; facts.path == nil || facts.path.admits(j.name, &found[i]) {
					all = append(all, found[i])
				}
			}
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
		var found []finding.Finding
		for i := range j.Flows {
			flow := &j.Flows[i]
			if f := check(j, flow); f != nil {
				f.Hosts = []string{flow.Src.String(), flow.Dst.String()}
				found = append(found, *f)
			}
		}
		return found
	})
}

// perEvent runs a check on each flow that had events of one kind, and gives its finding their count and evidence.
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
		f := check(j, flow, tally)
		if f != nil {
			f.Count, f.Evidence = max(f.Count, tally.Count), j.tallyEvidence(flow, tally)
		}
		return f
	})
}

// perPause runs a check on each pause sender and priority of each point.
func perPause(check func(*judge, *analyze.Pause) *finding.Finding) Check {
	return perPoint(func(j *judge) []finding.Finding {
		return j.eachPause(func(p *analyze.Pause) *finding.Finding { return check(j, p) })
	})
}

func (j *judge) eachPause(check func(*analyze.Pause) *finding.Finding) []finding.Finding {
	var found []finding.Finding
	for _, row := range slices.Concat(j.PFC, j.GlobalPause) {
		if f := check(&row); f != nil {
			found = append(found, *f)
		}
	}
	return found
}
