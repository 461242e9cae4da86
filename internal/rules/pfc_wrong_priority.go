package rules

import (
	"fmt"
	"slices"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/internal/finding"
	"github.com/roce-pcap/roce-pcap/internal/human"
)

// PFCWrongPriority is the ID of this finding.
const PFCWrongPriority = "pfc-wrong-priority"

func pfcWrongPriorityRule() Rule {
	return Rule{
		ID:      PFCWrongPriority,
		Title:   "A priority that should be lossy is paused",
		Meaning: `Either RoCE has been mapped to that priority, or other traffic has been made lossless and can now block the link.`,
		Test:    `An XOFF for a priority outside --expect-pcp.`,
		Next:    `Compare the PFC-enabled priorities and the DSCP-to-priority map at the two ends of the link.`,
		Live:    true,
		Checks:  []Check{perPause((*judge).pfcWrongPriority), fromCounters(countedWrongPriority)},
	}
}

func (j *judge) pfcWrongPriority(p *analyze.Pause) *finding.Finding {
	if !p.Priority.Known || p.XOFF == 0 || len(j.expect.PCP) == 0 || slices.Contains(j.expect.PCP, int(p.Priority.Value)) {
		return nil
	}
	return &finding.Finding{
		ID: PFCWrongPriority, Severity: finding.Warning, Count: p.XOFF, Hosts: []string{p.Source},
		Summary: fmt.Sprintf("%s sent %s for %s, where only %s should be lossless.",
			j.pauserName(p), human.Count(p.XOFF, "XOFF"), laneName(p), anyOf(j.expect.PCP)),
		Evidence: j.evidence(nil, pauseFilter(p), noted{p.First, "the first pause"}),
	}
}
