// Package report holds the one result that every command builds, and its views.
package report

import (
	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/internal/finding"
	"github.com/roce-pcap/roce-pcap/internal/rules"
)

// Schema is the version of the JSON report. Fields may be added within a version.
const Schema = 1

// Report is what a command found. Its JSON
// form is the published one. The embedded parts are flattened into it, and a
// part that the command does not produce is nil or empty.
type Report struct {
	Schema  int    `json:"schema"`
	Version string `json:"version"` // of the program
	Command string `json:"command"`
	// Anonymized says that addresses and names were replaced.
	Anonymized bool              `json:"anonymized,omitempty"`
	Verdict    Verdict           `json:"verdict"`
	Findings   []finding.Finding `json:"findings"`

	// Result and Legs come from analyze.
	*analyze.Result
	Legs []rules.Legs `json:"legs,omitempty"`
	// Points come from compare, in path order.
	Points []Point `json:"points,omitempty"`
	PathPart
	CountersPart
	FleetPart
	TicketPart
	TimePart
	ViewsPart
}

// Point is one of the capture points that were compared.
type Point = rules.Point

// Captures returns every capture point in the report. That of analyze has no name.
func (r *Report) Captures() []Point {
	if r.Result != nil && len(r.Points) == 0 {
		return []Point{{Result: r.Result}}
	}
	return r.Points
}

// New judges the facts, and makes the report of a command from them.
func New(command, version string, facts *rules.Facts) *Report {
	r := &Report{
		Schema: Schema, Version: version, Command: command, Findings: rules.Judge(facts), Points: facts.Captures,
		CountersPart: newCountersPart(facts), FleetPart: FleetPart{Fleet: facts.Fleet},
		TimePart: TimePart{Collective: facts.Collective(), Diff: facts.Diff},
	}
	if len(r.Points) == 1 {
		r.Result, r.Legs, r.Points = r.Points[0].Result, rules.Loop(r.Points[0].Result), nil
	}
	r.addPath(facts)
	r.TicketPart = newTicketPart(facts, r.Findings)
	r.Verdict = verdictOf(r, facts.Coverage())
	return r
}
