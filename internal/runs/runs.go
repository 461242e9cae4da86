// Package runs sets two runs of one workload side by side, host pair by host pair.
package runs

import (
	"cmp"
	"maps"
	"slices"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/internal/counters"
	"github.com/roce-pcap/roce-pcap/internal/finding"
)

// Run is one run, from a capture or from its stored report.
type Run struct {
	// File is the capture or the report.
	File string `json:"file"`
	// Complete says that its coverage would have earned a clean verdict.
	Complete bool `json:"complete"`
	// Findings are its own.
	Findings []finding.Finding `json:"findings"`

	Result *analyze.Result `json:"-"`
	// Counted names the hosts and switches whose counters its findings quote.
	Counted counters.StoredNames `json:"-"`
}

// Diff is what changed from a good run to a bad one, and what did not.
type Diff struct {
	// Good is the first run.
	Good Run `json:"good"`
	// Bad is the second.
	Bad Run `json:"bad"`
	// Measures has a row for each thing that is compared.
	Measures []Measure `json:"measures"`
	// Pairs has a row for each direction that carried data in both runs, the one whose goodput fell most first.
	Pairs []Pair `json:"pairs"`
	// OnlyGood lists the directions that carried data in the first run alone.
	OnlyGood []analyze.Route `json:"only_good"`
	// OnlyBad lists those of the second run alone.
	OnlyBad []analyze.Route `json:"only_bad"`
}

// Pair is one direction between two hosts, in both runs.
type Pair struct {
	analyze.Route
	// Good is the first run's.
	Good *Figures `json:"good"`
	// Bad is the second run's.
	Bad *Figures `json:"bad"`
}

// Compare matches two runs.
func Compare(good, bad Run) *Diff {
	d := &Diff{Good: good, Bad: bad, Pairs: []Pair{}, OnlyGood: []analyze.Route{}, OnlyBad: []analyze.Route{}}
	// Reports of earlier releases have no pace, and like must be compared with like.
	paced := hasPace(good.Result) && hasPace(bad.Result)
	before, after := figuresOf(good.Result, paced), figuresOf(bad.Result, paced)
	for _, route := range sortedRoutes(before) {
		switch {
		case after[route] != nil && (before[route].busy || after[route].busy):
			d.Pairs = append(d.Pairs, Pair{route, before[route], after[route]})
		case before[route].busy:
			d.OnlyGood = append(d.OnlyGood, route)
		}
	}
	for _, route := range sortedRoutes(after) {
		if before[route] == nil && after[route].busy {
			d.OnlyBad = append(d.OnlyBad, route)
		}
	}
	slices.SortStableFunc(d.Pairs, func(x, y Pair) int { return cmp.Compare(x.kept(), y.kept()) })
	for _, m := range measures() {
		d.Measures = append(d.Measures, m.over(d.Pairs))
	}
	if storage := (measure{"command latency", compareCommands}).over(d.Pairs); storage.Compared > 0 {
		d.Measures = append(d.Measures, storage)
	}
	return d
}

// kept is the share of its goodput that the pair kept, or 1 if that is unknown.
func (p Pair) kept() float64 {
	if !p.Good.Goodput.Known || !p.Bad.Goodput.Known {
		return 1
	}
	return p.Bad.Goodput.Value / max(p.Good.Goodput.Value, 1)
}

func hasPace(r *analyze.Result) bool {
	return slices.ContainsFunc(r.Flows, func(f analyze.Flow) bool { return f.Pace != nil })
}

func sortedRoutes(figures map[analyze.Route]*Figures) []analyze.Route {
	return slices.SortedFunc(maps.Keys(figures), analyze.Route.Compare)
}
