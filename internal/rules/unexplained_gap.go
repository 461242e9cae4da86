package rules

import (
	"fmt"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/internal/finding"
	"github.com/roce-pcap/roce-pcap/internal/human"
)

// UnexplainedGap is the ID of this finding.
const UnexplainedGap = "unexplained-gap"

func unexplainedGapRule() Rule {
	return Rule{
		ID:      UnexplainedGap,
		Title:   "Packets are missing, and this point cannot say who lost them",
		Meaning: `A gap is settled by what follows it: a resend, a late arrival or an ACK. Here none of them could be seen.`,
		Test:    `A gap on UC, or where only one direction was captured. It is a note if the capture merely ends before the answer.`,
		Next:    `Capture both directions, or at both ends and run compare. With --counters, the receiver's own counts can settle it.`,
		Live:    true,
		Checks:  []Check{doubtfulLosses, perEvent(analyze.UnexplainedGap, (*judge).unexplainedGaps), perEvent(analyze.OpenGap, (*judge).openGaps)},
	}
}

func (j *judge) unexplainedGaps(flow *analyze.Flow, t *analyze.Tally) *finding.Finding {
	why := "The return direction is not in the capture, and no resend filled the gaps."
	if t.Unreliable > 0 {
		why = "UC has no ACKs and no resends to tell by. If it was the network, those messages are gone."
	}
	f := &finding.Finding{
		ID: UnexplainedGap, Severity: finding.Warning, Details: []string{why},
		Summary: fmt.Sprintf("%s %s did not reach the capture (%s %s). Either the network or the capture lost them.",
			human.Count(t.Packets, "packet"), fromTo(flow.Route), human.Count(t.Count, "gap"), onConnections(t)),
	}
	if dropped := j.knownDrops(); dropped > 0 {
		f.Details = append(f.Details, fmt.Sprintf("%s is known to have dropped %s, which may be these.", j.theCapture(), human.Count(dropped, "frame")))
	}
	return settleGap(f, hostsOf(flow.Route), j.witnesses)
}

func (j *judge) openGaps(flow *analyze.Flow, t *analyze.Tally) *finding.Finding {
	f := &finding.Finding{
		ID: UnexplainedGap, Severity: finding.Info,
		Summary: fmt.Sprintf("%s %s did not reach the capture, which ends before any answer shows why.",
			human.Count(t.Packets, "packet"), fromTo(flow.Route)),
		Next: "Nothing, if the rest is clean. A longer capture would settle it.",
	}
	if j.Totals.PairedConnections < j.Totals.Connections {
		f.Details = append(f.Details, "Or the answers are on a queue pair that could not be paired.")
	}
	if t.NAKs > 0 {
		f.Details = append(f.Details, "The receiver did ask for them again, so they were lost or late.")
	}
	return settleGap(f, hostsOf(flow.Route), j.witnesses)
}
