package rules

import (
	"fmt"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/internal/counters"
	"github.com/roce-pcap/roce-pcap/internal/finding"
	"github.com/roce-pcap/roce-pcap/internal/human"
)

// PFCWithoutECN is the ID of this finding.
const PFCWithoutECN = "pfc-without-ecn"

func pfcWithoutECNRule() Rule {
	return Rule{
		ID:       PFCWithoutECN,
		Title:    "PFC acts before ECN",
		Meaning:  `ECN should slow the senders before a queue is full enough to pause. Here pause does the work alone, and it holds up every flow of the class.`,
		Test:     `A priority paused for 5% of the time by ten or more XOFFs (100 XOFFs with no link speed), and no CE mark or CNP.`,
		Next:     `Enable ECN on that queue, with its thresholds well below the XOFF threshold. If a host sends the pauses, look at its PCIe and memory bandwidth.`,
		Live:     true,
		Explains: []string{PFCExcess},
		Checks:   []Check{perPause((*judge).pfcWithoutECN), fromCounters(countedPauseWithoutECN)},
	}
}

func (j *judge) pfcWithoutECN(p *analyze.Pause) *finding.Finding {
	if j.Totals.CE > 0 || j.Totals.CNP > 0 || j.Totals.Payload == 0 || j.Capture.Excerpt {
		return nil
	}
	heavy := p.Duty.Value >= heavyDuty && p.XOFF >= heavyXOFFs || !p.Duty.Known && p.XOFF >= manyXOFFs
	// Nothing moves in a storm, so there is nothing to mark.
	if !p.Priority.Known || !heavy || j.pfcStorm(p) != nil {
		return nil
	}
	amount := human.Count(p.XOFF, "XOFF")
	if p.Duty.Known {
		amount += fmt.Sprintf(", %.0f%% of the time", 100*p.Duty.Value)
	}
	f := &finding.Finding{
		ID: PFCWithoutECN, Severity: finding.Warning, Count: p.XOFF, Hosts: []string{p.Source},
		Summary: fmt.Sprintf("%s keeps pausing %s (%s), with no CE mark or CNP in the capture: PFC is acting before ECN.",
			j.pauserName(p), laneName(p), amount),
		Evidence: j.evidence(nil, pauseFilter(p), noted{p.First, "the first pause"}),
	}
	for _, c := range j.witnesses {
		if ecn := counters.Sum(c.Rows, counters.CEReceived, counters.CNPSent, counters.CNPHandled); c.Witness && ecn.Count > 0 {
			settledByCounters(f, finding.Info, ecn, c.Name()+" did count marks or CNPs, so ECN is acting where this capture does not see it.")
		}
	}
	return f
}
