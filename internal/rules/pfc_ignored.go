package rules

import (
	"fmt"
	"slices"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/internal/finding"
	"github.com/roce-pcap/roce-pcap/internal/human"
)

// PFCIgnored is the ID of this finding.
const PFCIgnored = "pfc-ignored"

func pfcIgnoredRule() Rule {
	return Rule{
		ID:      PFCIgnored,
		Title:   "A sender ignores pause",
		Meaning: `The class is lossless on one side of the link only, so the pausing side's buffer overflows.`,
		Test: `Three or more data frames addressed to the pause's sender, on the paused priority, later than --pause-grace
(10 us) into a pause. ACKs and the pausing side's own traffic do not count.`,
		Next:   `Enable PFC for that priority on the port that sends the data (mlnx_qos or 'dcb pfc show'), and check that it maps this DSCP to that priority.`,
		Live:   true,
		Checks: []Check{perPause((*judge).pfcIgnored)},
	}
}

func (j *judge) pfcIgnored(p *analyze.Pause) *finding.Finding {
	if p.Ignored.Value < minIgnored {
		return nil
	}
	f := &finding.Finding{
		ID: PFCIgnored, Severity: finding.Warning, Count: p.Ignored.Value, Hosts: hostsOf(p.Offender),
		Summary: fmt.Sprintf("Data %s kept coming while %s had paused %s: %s past the grace.",
			fromTo(p.Offender), p.Sender(), laneName(p), human.Count(p.Ignored.Value, "frame")),
		Evidence: j.evidence(nil, fmt.Sprintf("(%s) || eth.dst==%s", pauseFilter(p), p.Source), noted{p.IgnoredPause, "XOFF"}, noted{p.FirstIgnored, "data goes on"}),
	}
	if p.Guessed && !slices.Contains(j.expect.PCP, int(p.Priority.Value)) {
		f.Severity = finding.Info
		f.Details = []string{fmt.Sprintf("The frames are untagged, so their priority is a guess from their DSCP. If it is right, --expect-pcp %d makes this a warning.", p.Priority.Value)}
	}
	return f
}
