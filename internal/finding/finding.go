// Package finding defines what every diagnosis produces.
package finding

import (
	"cmp"
	"slices"
)

// Severity ranks a finding.
type Severity string

// The severities, mildest first.
const (
	Info     Severity = "info"
	Warning  Severity = "warning"
	Critical Severity = "critical"
)

// Rank orders severities: higher is worse, and an unknown one is 0.
func (s Severity) Rank() int {
	return slices.Index([]Severity{Info, Warning, Critical}, s) + 1
}

// Finding is one cause, between one pair of hosts or at one device.
type Finding struct {
	ID       string   `json:"id"`
	Severity Severity `json:"severity"`
	// Summary is one sentence: what happened, and to whom.
	Summary string `json:"summary"`
	// Details are further short sentences: the cost, the pattern, what is not known.
	Details []string `json:"details,omitempty"`
	// Point is the capture point or counted device that shows it, and Hop the
	// two points that it lies between, in path order.
	Point string   `json:"point,omitempty"`
	Hop   []string `json:"hop,omitempty"`
	// Hosts are the addresses or names concerned. Of a pair, the sender of the data is first.
	Hosts []string `json:"hosts,omitempty"`
	// Count is how often it happened, and ranks findings of one severity.
	Count    uint64   `json:"count"`
	Evidence Evidence `json:"evidence"`
	// Next says what to check.
	Next string `json:"next"`
}

// Evidence is the proof of a finding.
type Evidence struct {
	Frames []Frame `json:"frames,omitempty"`
	// Filter is a Wireshark display filter for the traffic concerned.
	Filter string `json:"filter,omitempty"`
	// Counters are readings, such as "b mlx5_0 out_of_sequence +18".
	Counters []string `json:"counters,omitempty"`
	// Reports are the files that a fleet finding rests on.
	Reports []string `json:"reports,omitempty"`
}

// Frame points at one frame and says what it shows.
type Frame struct {
	Point  string `json:"point,omitempty"`
	File   string `json:"file"`
	Number uint64 `json:"number"`
	Note   string `json:"note"`
}

// Sort puts the worst findings first, and otherwise keeps their order.
func Sort(findings []Finding) {
	slices.SortStableFunc(findings, func(a, b Finding) int {
		return cmp.Compare(b.Severity.Rank(), a.Severity.Rank())
	})
}

// Reaches reports whether any finding is at least as bad as s.
func Reaches(findings []Finding, s Severity) bool {
	return slices.ContainsFunc(findings, func(f Finding) bool { return f.Severity.Rank() >= s.Rank() })
}
