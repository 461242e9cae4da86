package rules

import (
	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/internal/compare"
	"github.com/roce-pcap/roce-pcap/internal/finding"
)

// Facts is all that the rules judge. Each exported field is one [Stage]'s result, and is empty where that had no input.
type Facts struct {
	Expect Expect
	CaptureFacts
	PathFacts
	CounterFacts
	FleetFacts
	TicketFacts
	RunFacts

	// points and path are the captures and their comparison as the checks take them.
	points []*judge
	path   *pathJudge
	// witnesses are the parties whose counters fit their capture.
	witnesses []counterWitness
}

// Stage is one part of the facts. It must account for its input, and a test holds every part to that.
type Stage interface {
	accounts(*Facts) []finding.Account
}

func (f *Facts) stages() []Stage {
	return []Stage{f.CaptureFacts, f.PathFacts, f.CounterFacts, f.FleetFacts, f.TicketFacts, f.RunFacts}
}

// Coverage gathers every stage's account of its input.
func (f *Facts) Coverage() finding.Coverage {
	f.prepare()
	var accounts []finding.Account
	for _, stage := range f.stages() {
		accounts = append(accounts, stage.accounts(f)...)
	}
	return finding.CoverageOf(accounts)
}

// prepare indexes the captures, once. In a comparison, a point keeps only what the hops have not settled.
func (f *Facts) prepare() {
	if f.points != nil {
		return
	}
	f.witnesses = witnessesAmong(f.Placed)
	if f.Path != nil {
		f.path = newPathJudge(f.Path, f.Expect)
		f.points = each(f.path.points, f.path.unsettledPoint)
	} else {
		f.points = each(f.Captures, func(c Point) *judge { return newJudge(c.Name, c.Result, f.Expect) })
	}
	for _, j := range f.points {
		j.witnesses = where(f.witnesses, func(c counterWitness) bool { return c.Capture == j.name })
	}
}

// OfCapture returns the facts of one capture point.
func OfCapture(r *analyze.Result, expect Expect) *Facts {
	return &Facts{Expect: expect, CaptureFacts: CaptureFacts{Captures: []Point{{Result: r}}}}
}

// OfPath returns the facts of a comparison.
func OfPath(r *compare.Result, expect Expect) *Facts {
	f := &Facts{Expect: expect}
	f.SetPath(r)
	return f
}
