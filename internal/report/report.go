// Package report holds the one result that every command builds, and its views.
package report

import (
	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/internal/finding"
	"github.com/roce-pcap/roce-pcap/internal/rules"
)

// Schema is the version of the JSON report. Fields may be added within a version.
const Schema = 1

// Report is what analyze, compare, counters diff and fleet found. Its JSON
// form is the published one. The embedded parts are flattened into it, and a
// part that the command does not produce is nil or empty.
type Report struct {
	Schema  int    `json:"schema"`
	Version string `json:"version"` // of the program
	Command string `json:"command"`
	// Verdict is set by Finish.
	Verdict  Verdict           `json:"verdict"`
	Findings []finding.Finding `json:"findings"`

	// Result and Legs come from analyze.
	*analyze.Result
	Legs []rules.Legs `json:"legs,omitempty"`
	// Points come from compare, in path order.
	Points []Point `json:"points,omitempty"`
	PathPart
	CountersPart
	FleetPart
	ViewsPart
}

// Point is one of the capture points that were compared.
type Point struct {
	Name string `json:"name"`
	*analyze.Result
}

// Captures returns every capture point in the report. That of analyze has no name.
func (r *Report) Captures() []Point {
	if r.Result != nil {
		return []Point{{Result: r.Result}}
	}
	return r.Points
}

// Finish puts the findings in order and sums them up. Call it before any view.
func (r *Report) Finish(version string) {
	r.Schema, r.Version = Schema, version
	if r.Findings == nil {
		r.Findings = []finding.Finding{}
	}
	finding.Sort(r.Findings)
	r.Verdict = verdictOf(r)
}
