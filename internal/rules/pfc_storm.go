package rules

import (
	"cmp"
	"fmt"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/internal/finding"
	"github.com/roce-pcap/roce-pcap/internal/human"
)

// PFCStorm is the ID of this finding.
const PFCStorm = "pfc-storm"

func pfcStormRule() Rule {
	return Rule{
		ID:      PFCStorm,
		Title:   "A port paused its link without a break",
		Meaning: `The sender of the pauses is not draining its queue. The pause spreads upstream, and stalls traffic that never goes near it.`,
		Test: `An unbroken pause past --storm-after (100 ms), where each frame replaces the running timer. With no link speed,
it is a run of XOFFs with no XON, and the finding says up to what speed that is unbroken.`,
		Next: `Follow the pauses downstream to the port that sends them and receives none. If that is a host, look for a hung
driver or PCIe stall. Turn on the PFC watchdog on the switches.`,
		Live:     true,
		Explains: []string{RetransmitTimeout, NoResponse},
		Checks: []Check{
			perPause((*judge).pfcStorm), fromCounters(countedStorms),
			pastStorms,
		},
	}
}

func (j *judge) pfcStorm(p *analyze.Pause) *finding.Finding {
	longest := max(p.Longest.Value, p.LongestRun.Value)
	if longest < int64(cmp.Or(j.expect.StormAfter, DefaultStormAfter)) {
		return nil
	}
	f := &finding.Finding{
		ID: PFCStorm, Severity: finding.Critical, Count: p.XOFF, Hosts: []string{p.Source},
		Summary:  fmt.Sprintf("%s paused %s for %s without a break.", j.pauserName(p), laneName(p), human.Duration(longest)),
		Details:  []string{"Everything queued toward it on that class stood still, and the pause spreads upstream."},
		Evidence: j.evidence(nil, pauseFilter(p), noted{p.LongestStart, "the pause starts"}, noted{p.LongestEnd, "its last frame"}),
	}
	if !p.Longest.Known {
		f.Severity = severityIf(p.RunHoldsTo.Value >= usualSpeed, finding.Warning, finding.Info)
		f.Summary = fmt.Sprintf("%s kept sending XOFF for %s for %s, with no XON.", j.pauserName(p), laneName(p), human.Duration(longest))
		f.Details = []string{fmt.Sprintf("That is one unbroken pause on any link up to %s. Give --link-speed to settle it.", human.Rate(float64(p.RunHoldsTo.Value)))}
	}
	return f
}
