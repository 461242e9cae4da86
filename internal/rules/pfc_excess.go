package rules

import (
	"fmt"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/internal/finding"
	"github.com/roce-pcap/roce-pcap/internal/human"
)

// PFCExcess is the ID of this finding.
const PFCExcess = "pfc-excess"

// Much of the time is excessDuty of the capture, over excessXOFFs frames or more: one pause can fill a short capture.
const excessDuty, excessXOFFs = 0.2, 5

func pfcExcessRule() Rule {
	return Rule{
		ID:      PFCExcess,
		Title:   "A priority is paused for much of the time",
		Meaning: `No single pause is long enough for a watchdog, and nothing need be lost, but every flow of the class loses that share of the link.`,
		Test: `Five or more XOFFs hold a priority for 20% of the capture, and none of it is a storm. With no link speed only the time from each XOFF to its XON
			counts, which needs none.
Counters of time paused can show it too.`,
		Next: `If a host sends the pauses, look at its PCIe link and memory bandwidth. If a switch does, follow the pauses to the port that is congested,
			and set ECN to mark well before XOFF.`,
		Live: true,
		Checks: []Check{
			perPause((*judge).pfcExcess),
			fromCounters(countedExcess),
		},
	}
}

func (j *judge) pfcExcess(p *analyze.Pause) *finding.Finding {
	duty, longest, how := p.Duty.Value, p.Longest.Value, human.Count(p.Stretches.Value, "pause")
	if !p.Duty.Known {
		duty, longest = min(float64(p.Paired)/float64(max(j.Capture.Duration, 1)), 1), p.LongestPair
		how = human.Count(p.Pairs, "XOFF-XON pair")
	}
	if !p.Priority.Known || duty < excessDuty || p.XOFF < excessXOFFs || j.Capture.Excerpt || j.pfcStorm(p) != nil {
		return nil
	}
	f := &finding.Finding{
		ID: PFCExcess, Severity: finding.Warning, Count: p.XOFF, Hosts: []string{p.Source},
		Summary:  fmt.Sprintf("%s pauses %s for %.0f%% of the time, in %s of up to %s.", j.pauserName(p), laneName(p), 100*duty, how, human.Duration(longest)),
		Evidence: j.evidence(nil, pauseFilter(p), noted{p.First, "the first pause"}, noted{p.LongestStart, "the longest starts"}),
	}
	if !p.Duty.Known {
		f.Details = []string{"Pauses that ran out with no XON are not counted; --link-speed would add them."}
	}
	return f
}
