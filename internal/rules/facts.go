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
	if f.Path != nil {
		f.path = newPathJudge(f.Path, f.Expect)
		f.points = f.path.unsettledPoints()
		return
	}
	for _, c := range f.Captures {
		f.points = append(f.points, newJudge(c.Name, c.Result, f.Expect))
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
