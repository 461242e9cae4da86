package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/roce-pcap/roce-pcap/internal/finding"
	"github.com/roce-pcap/roce-pcap/internal/human"
	"github.com/roce-pcap/roce-pcap/internal/rules"
)

// The levels of a verdict with no warning.
const (
	levelClean        = "clean"
	levelInconclusive = "inconclusive"
)

// Verdict is the answer in brief.
type Verdict struct {
	// Level is "critical" or "warning" after the worst finding. With neither it
	// is "clean" if the coverage is complete, and otherwise "inconclusive".
	Level    string           `json:"level"`
	Headline string           `json:"headline"`
	Coverage finding.Coverage `json:"coverage"`
	// Scope says what was read, and Limits what the input cannot show.
	Scope  []string `json:"scope"`
	Limits []string `json:"limits"`
}

func verdictOf(r *Report, coverage finding.Coverage) Verdict {
	v := Verdict{Coverage: coverage, Scope: []string{}, Limits: []string{}}
	sure, unsure := "No fault found.", "No fault found, but "
	if r.Diff != nil {
		sure, unsure = "The second run is no worse than the first.", "Nothing was seen to be worse, but "
	}
	switch {
	case finding.Reaches(r.Findings, finding.Critical):
		v.Level, v.Headline = string(finding.Critical), headline(r.Findings)
	case finding.Reaches(r.Findings, finding.Warning):
		v.Level, v.Headline = string(finding.Warning), headline(r.Findings)
	case coverage.Complete:
		v.Level, v.Headline = levelClean, sure
	case slices.ContainsFunc(coverage.Gaps, func(g finding.Omission) bool { return g.Reason == "no-first-error" }):
		v.Level, v.Headline = levelInconclusive, "The job failed, but its first error is in a log that was not given."
	default:
		v.Level, v.Headline = levelInconclusive, unsure+coverage.Gaps[0].Why+"."
	}
	for _, describe := range []func(*Report, *Verdict){describeCaptures, describePath, describeCounters, describeFleet, describeTicket} {
		describe(r, &v)
	}
	return v
}

// headline names each kind of fault once, the worst first, and whom it befell, unless that is whom the one before did.
func headline(findings []finding.Finding) string {
	var kinds []finding.Finding
	parties := map[string][]string{}
	for _, f := range findings {
		if f.Severity == finding.Info {
			continue
		}
		if !slices.ContainsFunc(kinds, func(first finding.Finding) bool { return first.ID == f.ID }) {
			kinds = append(kinds, f)
		}
		if who := partiesOf(f); who != "" && !slices.Contains(parties[f.ID], who) {
			parties[f.ID] = append(parties[f.ID], who)
		}
	}
	clauses := make([]string, len(kinds))
	for i, f := range kinds {
		rule, _ := rules.Lookup(f.ID)
		if clauses[i] = cmp.Or(f.Headline, rule.Title, f.ID); len(parties[f.ID]) > 0 && (i == 0 || !slices.Equal(parties[f.ID], parties[kinds[i-1].ID])) {
			clauses[i] += " (" + someOf(parties[f.ID]) + ")"
		}
	}
	return strings.Join(clauses, ". ") + "."
}

// headlineNames is how many parties a headline names for one kind of fault.
const headlineNames = 2

func someOf(parties []string) string {
	if more := len(parties) - headlineNames; more > 0 {
		parties = append(parties[:headlineNames], "and "+human.Number(more)+" more")
	}
	return strings.Join(parties, "; ")
}

// partiesOf names whom a finding concerns. An arrow points the way that the packets went.
func partiesOf(f finding.Finding) string {
	hosts := human.List(f.Hosts, headlineNames+1)
	switch {
	case len(f.Hop) == 2 && hosts != "":
		return fmt.Sprintf("hop %s -> %s, for %s", f.Hop[0], f.Hop[1], hosts)
	case len(f.Hop) == 2:
		return fmt.Sprintf("hop %s -> %s", f.Hop[0], f.Hop[1])
	case slices.Contains(f.Hosts, f.Culprit) || len(f.Hosts) == 0:
		return cmp.Or(f.Culprit, f.Point)
	case len(f.Hosts) == 2 && (f.Source == finding.Packets || f.Source == finding.ICMP):
		hosts = f.Hosts[0] + " -> " + f.Hosts[1]
	}
	switch {
	case f.Culprit == "":
		return hosts
	case slices.ContainsFunc(f.Hosts, func(host string) bool { return slices.Contains(strings.Fields(f.Culprit), host) }):
		return f.Culprit
	}
	return hosts + ", at " + f.Culprit
}
