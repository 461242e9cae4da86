package rules

import (
	"fmt"
	"slices"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/internal/finding"
	"github.com/roce-pcap/roce-pcap/internal/human"
)

// The most findings of one ID and severity. One more stands for all the rest.
const (
	maxAlarms = 100
	maxNotes  = 5
)

// judge holds what the rules for one capture point go by.
type judge struct {
	*analyze.Result
	expect Expect
	flows  map[analyze.Route]*analyze.Flow
}

func newJudge(r *analyze.Result, expect Expect) *judge {
	j := &judge{Result: r, expect: expect, flows: make(map[analyze.Route]*analyze.Flow, len(r.Flows))}
	for i := range r.Flows {
		j.flows[r.Flows[i].Route] = &r.Flows[i]
	}
	return j
}

// Capture judges what one capture point shows. Within a severity, causes come before their symptoms.
func Capture(r *analyze.Result, expect Expect) []finding.Finding {
	j := newJudge(r, expect)
	all := slices.Concat(
		j.noRoCE(),
		j.perPause(j.pfcStorm),
		j.perEvent(analyze.BlackHole, j.blackHole),
		j.perEvent(analyze.FatalNAK, j.fatalNAK),
		j.perEvent(analyze.NoResponse, j.noResponse),
		j.perEvent(analyze.ConnectRejected, j.connectRejected),
		j.perEvent(analyze.ConnectUnanswered, j.connectUnanswered),
		j.perFlow(j.icrcErrors),
		j.perEvent(analyze.Trimmed, j.trimmed),
		j.perEvent(analyze.Loss, j.loss),
		j.perEvent(analyze.NotReady, j.notReady),
		j.perEvent(analyze.Reordering, j.reordering),
		j.perEvent(analyze.Timeout, j.timeouts),
		j.perEvent(analyze.UnexplainedResend, j.unexplainedResends),
		j.perFlow(j.ceWithoutCNP),
		j.perFlow(j.cnpIgnored),
		j.perPause(j.pfcIgnored),
		j.perPause(j.globalPause),
		j.perPause(j.pfcWrongPriority),
		j.pfcWithoutECN(),
		j.perFlow(j.qosMismatch),
		j.perFlow(j.qosInconsistent),
		j.perFlow(j.dcbxMismatch),
		j.perFlow(j.notECT),
		j.perFlow(j.overlayHidesECN),
		j.perEvent(analyze.UnexplainedGap, j.unexplainedGaps),
		j.perEvent(analyze.OpenGap, j.openGaps),
		j.perFlow(j.sharedSourcePort),
		j.fileTruncated(),
		j.partialAnalysis(),
		j.captureLoss(),
		j.oneDirection(),
		j.mirrorDuplicates(),
		j.clockSteps(),
	)
	next := map[string]string{}
	for _, rule := range Rules() {
		next[rule.ID] = rule.Next
	}
	for i := range all {
		if all[i].Next == "" {
			all[i].Next = oneLine(next[all[i].ID])
		}
	}
	return all
}

// perFlow runs a rule on each flow. A rule that finds nothing returns nil.
func (j *judge) perFlow(rule func(*analyze.Flow) *finding.Finding) []finding.Finding {
	var found []finding.Finding
	for i := range j.Flows {
		flow := &j.Flows[i]
		if f := rule(flow); f != nil {
			f.Hosts = []string{flow.Src.String(), flow.Dst.String()}
			found = append(found, *f)
		}
	}
	return foldExcess(found, "direction")
}

// perEvent runs a rule on each flow that had events of one kind, and gives its finding their count and evidence.
func (j *judge) perEvent(kind analyze.EventKind, rule func(*analyze.Flow, *analyze.Tally) *finding.Finding) []finding.Finding {
	return j.perFlow(func(flow *analyze.Flow) *finding.Finding {
		tally := flow.Incidents[kind]
		if tally == nil || tally.Count == 0 {
			return nil
		}
		if j.Capture.Excerpt {
			// A share of the few frames kept would say nothing, so the rule gets no total.
			cut := *flow
			cut.Frames, flow = 0, &cut
		}
		f := rule(flow, tally)
		if f != nil {
			f.Count, f.Evidence = max(f.Count, tally.Count), j.tallyEvidence(flow, tally)
		}
		return f
	})
}

func (j *judge) perPause(rule func(*analyze.Pause) *finding.Finding) []finding.Finding {
	var found []finding.Finding
	for _, row := range slices.Concat(j.PFC, j.GlobalPause) {
		if f := rule(&row); f != nil {
			found = append(found, *f)
		}
	}
	return foldExcess(found, "pause sender")
}

// foldExcess orders one rule's findings by count, and folds those past the limit of their severity into one.
func foldExcess(found []finding.Finding, noun string) []finding.Finding {
	slices.SortStableFunc(found, func(a, b finding.Finding) int {
		if a.Severity != b.Severity {
			return b.Severity.Rank() - a.Severity.Rank()
		}
		return int(int64(b.Count - a.Count))
	})
	var kept []finding.Finding
	for len(found) > 0 {
		n := 1
		for n < len(found) && found[n].Severity == found[0].Severity {
			n++
		}
		limit := maxAlarms
		if found[0].Severity == finding.Info {
			limit = maxNotes
		}
		if n <= limit+1 {
			kept = append(kept, found[:n]...)
		} else {
			kept = append(append(kept, found[:limit]...), foldedFinding(found[limit:n], noun))
		}
		found = found[n:]
	}
	return kept
}

func foldedFinding(rest []finding.Finding, noun string) finding.Finding {
	f := rest[0]
	f.Details, f.Hosts = []string{"For example: " + f.Summary}, nil
	f.Summary = fmt.Sprintf("The same holds for %s; --host selects one.", human.Count(len(rest), "more "+noun))
	for _, other := range rest[1:] {
		f.Count += other.Count
	}
	return f
}

// severityIf picks between two severities.
func severityIf(condition bool, then, otherwise finding.Severity) finding.Severity {
	if condition {
		return then
	}
	return otherwise
}
