// Package finding defines what the rules produce: findings, their one merge, and the coverage that a verdict rests on.
package finding

import "slices"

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

// Source is the kind of input that shows a finding.
type Source string

// The sources, in the order of how much they can tell.
const (
	Packets  Source = "packets"
	ICMP     Source = "ICMP errors"
	Counters Source = "counters"
	DropLog  Source = "switch's drop log"
	Log      Source = "log"
	Settings Source = "settings"
	Reports  Source = "reports"
)

// Finding is one cause, between one pair of hosts or at one device.
type Finding struct {
	ID       string   `json:"id"`
	Severity Severity `json:"severity"`
	// Summary is one sentence: what happened, and to whom. Sentences are for people, and no code reads them.
	Summary string `json:"summary"`
	// Details are further short sentences: the cost, the pattern, what is not known.
	Details []string `json:"details,omitempty"`
	// Point is the capture point or counted device that shows it, and Hop the
	// two points that it lies between, in the direction of the fault.
	Point string   `json:"point,omitempty"`
	Hop   []string `json:"hop,omitempty"`
	// Hosts are the addresses or names concerned. Of a pair, the sender of the data is first.
	Hosts []string `json:"hosts,omitempty"`
	// Culprit is the one party to blame, where that is proven: a host, a device, or "A -> B".
	Culprit string `json:"culprit,omitempty"`
	// ExplainedBy is the ID of an earlier finding between the same hosts that accounts for this one.
	ExplainedBy string `json:"explained_by,omitempty"`
	// Count is how often it happened, and ranks findings of one severity.
	Count    uint64   `json:"count"`
	Evidence Evidence `json:"evidence"`
	// Next says what to check.
	Next string `json:"next"`
	// Command is a shell command to which Next refers.
	Command string `json:"command,omitempty"`

	Source Source `json:"-"`
	// Headline stands in for the rule's title in the verdict, where that would claim too much.
	Headline string `json:"-"`
	// MayBe lists the other IDs that its source cannot tell it from. Where another
	// source shows one of them between the same hosts, this becomes evidence of that.
	MayBe []string `json:"-"`
	// Also holds other names and addresses of its hosts, by which another source may know them.
	Also []string `json:"-"`
	// Alone keeps it out of every join: it holds for its own point or device only.
	Alone bool `json:"-"`
	// Vantage ranks the points that show one fault; the highest tells it. Severity and Count break ties.
	Vantage int `json:"-"`

	// logged are the lines of logs among its evidence.
	logged []Line
}

// Evidence is the proof of a finding.
type Evidence struct {
	Frames []Frame `json:"frames,omitempty"`
	// Filter is a Wireshark display filter for the traffic concerned.
	Filter string `json:"filter,omitempty"`
	// Counters are readings, such as "b mlx5_0 out_of_sequence +18".
	Counters []string `json:"counters,omitempty"`
	// Lines are those of logs, dumps and settings.
	Lines []Line `json:"lines,omitempty"`
	// Reports are the files that a fleet finding rests on.
	Reports []string `json:"reports,omitempty"`
}

// Frame points at one frame and says what it shows.
type Frame struct {
	Point  string `json:"point,omitempty"`
	File   string `json:"file"`
	Number uint64 `json:"number"`
	// Time is on the capture's clock, and Offset is since its first frame, whatever was selected.
	Time   *int64 `json:"time_ns,omitempty"`
	Offset *int64 `json:"offset_ns,omitempty"`
	Note   string `json:"note"`
}

// Line points at one line of a text file, counted from 1, and quotes it.
type Line struct {
	File   string `json:"file"`
	Number int    `json:"line"`
	Text   string `json:"text"`
}

// Reaches reports whether any finding is at least as bad as s.
func Reaches(findings []Finding, s Severity) bool {
	return slices.ContainsFunc(findings, func(f Finding) bool { return f.Severity.Rank() >= s.Rank() })
}
