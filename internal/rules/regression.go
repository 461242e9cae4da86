package rules

import (
	"fmt"
	"slices"
	"strings"

	"github.com/roce-pcap/roce-pcap/internal/finding"
	"github.com/roce-pcap/roce-pcap/internal/human"
	"github.com/roce-pcap/roce-pcap/internal/runs"
)

// Regression is the ID of this finding.
const Regression = "regression"

func regressionRule() Rule {
	return Rule{
		ID:      Regression,
		Title:   "The second run is clearly worse",
		Meaning: `diff matches two runs of one workload by host pair. What changed between them is the lead to follow, and what did not can be ruled out.`,
		Test: `A pair's goodput falls by a fifth; its ACK time or its storage server's latency doubles and grows by 20 us; it loses three or more packets at three times the rate; its pause grows by
			a tenth of the time; or the second run has a warning that the first has not. A change in markings, MTU, CE marks or the account of time is named,
			and alone is only a note. Both runs must be captured at the same place, in the same phase of the job.`,
		Next:   `Run analyze on the second run for the frames behind each change, and ask what was altered on the hosts and switches that it names.`,
		Checks: []Check{regression},
	}
}

func regression(facts *Facts) []finding.Finding {
	d := facts.Diff
	if d == nil || len(d.Pairs) == 0 {
		return nil
	}
	f := finding.Finding{ID: Regression, Severity: finding.Info, Source: finding.Packets, Alone: true}
	var worse, changed, same []string
	for _, m := range d.Measures {
		switch {
		case m.Worse > 0:
			worse, f.Count = append(worse, changeText(d, m, m.Worse)), max(f.Count, uint64(m.Worse))
			f.Hosts = append(f.Hosts, m.Pair.Src.String(), m.Pair.Dst.String())
		case m.Changed > 0:
			changed = append(changed, changeText(d, m, m.Changed))
		case m.Compared > 0:
			same = append(same, m.Name)
		}
	}
	f.Hosts = f.Hosts[:min(len(f.Hosts), 2)]
	fresh, lasting := newFindings(d)
	for _, g := range fresh[:min(len(fresh), maxNamed)] {
		f.Details = append(f.Details, "New in the second run ("+g.ID+"): "+g.Summary)
	}
	if len(fresh) > 0 {
		f.Hosts, f.Culprit, f.Evidence, f.Next = fresh[0].Hosts, fresh[0].Culprit, fresh[0].Evidence, fresh[0].Next
		if len(worse) == 0 {
			worse = []string{"it has " + human.Count(len(fresh), "new finding")}
		}
	}
	if f.Summary = "The second run is not clearly worse than the first."; len(worse) > 0 {
		f.Severity, f.Summary = finding.Warning, "The second run is worse: "+strings.Join(worse, "; ")+"."
	} else {
		f.Next = "If it was slower all the same, the cause is not on these links, or not in the time that was captured."
	}
	for _, part := range [][2]string{
		{"Also changed: ", strings.Join(changed, "; ")}, {"Unchanged: ", strings.Join(same, ", ")}, {"Both runs have: ", strings.Join(lasting, ", ")},
	} {
		if part[1] != "" {
			f.Details = append(f.Details, part[0]+part[1]+".")
		}
	}
	return []finding.Finding{f}
}

func changeText(d *runs.Diff, m runs.Measure, pairs int) string {
	text := fmt.Sprintf("%s went from %s to %s on %s", m.Name, m.Good, m.Bad, m.Pair.Name())
	if pairs > 1 {
		text += fmt.Sprintf(", and likewise on %s of %s", human.Number(pairs-1), human.Count(len(d.Pairs)-1, "other pair"))
	}
	return text
}

// newFindings returns the second run's alarms that the first lacks, and the IDs of those that both have.
func newFindings(d *runs.Diff) (fresh []finding.Finding, lasting []string) {
	for _, f := range d.Bad.Findings {
		same := func(g finding.Finding) bool {
			return g.ID == f.ID && g.Severity != finding.Info && (g.Culprit == f.Culprit || g.Culprit == "" || f.Culprit == "")
		}
		switch {
		case f.Severity == finding.Info:
		case !slices.ContainsFunc(d.Good.Findings, same):
			fresh = append(fresh, f)
		case !slices.Contains(lasting, f.ID):
			lasting = append(lasting, f.ID)
		}
	}
	return fresh, lasting
}
