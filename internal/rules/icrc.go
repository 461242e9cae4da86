package rules

import (
	"fmt"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/internal/counters"
	"github.com/roce-pcap/roce-pcap/internal/finding"
	"github.com/roce-pcap/roce-pcap/internal/human"
)

// ICRCError is the ID of this finding.
const ICRCError = "icrc-error"

func icrcErrorRule() Rule {
	return Rule{
		ID:      ICRCError,
		Title:   "Frames were corrupted",
		Meaning: `The ICRC covers a packet from end to end, so it catches damage inside a switch as well as on a cable. The receiver drops such a packet, at the cost of a loss.`,
		Test: `A whole frame whose ICRC is wrong. A frame that the capture cut short cannot be checked and never counts.
Where every frame of a direction fails and traffic goes on regardless, the capture path rewrote them, and it is a note.`,
		Next: `Read the FCS and FEC counters of each port before this point. If they are clean, suspect a switch's memory, or a device that rewrites headers.`,
		Live: true,
		Checks: []Check{
			perHop(crossing.corrupted, (*pathJudge).hopCorruption), perFlow((*judge).icrcErrors), onRise(counters.BadICRC, countedCorruption),
			sinceBoot(ICRCError, counters.BadICRC),
		},
	}
}

func (j *judge) icrcErrors(flow *analyze.Flow) *finding.Finding {
	if flow.ICRCErrors == 0 {
		return nil
	}
	f := &finding.Finding{ID: ICRCError, Severity: finding.Warning, Count: flow.ICRCErrors}
	f.Evidence = j.evidence(flow, RouteFilter(flow.Route), noted{flow.First, "the flow starts"})
	t := flow.Incidents[analyze.Corrupted]
	if t != nil {
		f.Evidence = j.tallyEvidence(flow, t)
	}
	if flow.ICRCErrors == flow.ICRCChecked && j.wasRewritten(flow) {
		f.Severity = finding.Info
		f.Summary = fmt.Sprintf("All %s %s that can be checked have a wrong ICRC, yet traffic goes on: the capture path rewrote them.",
			human.Count(flow.ICRCErrors, "frame"), fromTo(flow.Route))
		f.Next = "Nothing on the fabric. A mirror, NAT or anonymiser changed the headers, so this capture cannot show real corruption."
		return f
	}
	f.Summary = fmt.Sprintf("%s %s had been corrupted before %s (%s of those checked).",
		human.Count(flow.ICRCErrors, "frame"), fromTo(flow.Route), j.thisPoint(), human.Percent(flow.ICRCErrors, flow.ICRCChecked))
	if t != nil {
		f.Severity, f.Details = costSeverity(flow, t), costOf(flow, t)
	}
	return f
}

// wasRewritten reports whether the endpoints behave as if a flow's frames, which all fail, were sound.
func (j *judge) wasRewritten(flow *analyze.Flow) bool {
	for _, f := range []*analyze.Flow{flow, j.flows[flow.Reverse()]} {
		if f != nil && f.Incidents[analyze.NoResponse] != nil {
			return false
		}
	}
	// One or two bad frames prove no habit, unless nothing in the capture passes.
	const habit = 3
	return flow.ICRCErrors >= habit || j.Totals.ICRCErrors == j.Totals.ICRCChecked && j.Totals.ICRCErrors > 1
}
