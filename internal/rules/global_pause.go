package rules

import (
	"fmt"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/internal/counters"
	"github.com/roce-pcap/roce-pcap/internal/finding"
	"github.com/roce-pcap/roce-pcap/internal/human"
)

// GlobalPause is the ID of this finding.
const GlobalPause = "global-pause"

func globalPauseRule() Rule {
	return Rule{
		ID:      GlobalPause,
		Title:   "The link uses 802.3x pause, not PFC",
		Meaning: `A global pause stops every priority, so congestion in one class holds up CNPs, storage and routing protocols too.`,
		Test: `Any MAC control frame with opcode 1.
Or 'ethtool -a' shows it on.`,
		Next: `Turn link-level pause off at both ends ('ethtool -A DEVICE rx off tx off') and enable PFC for the RoCE priority.`,
		Live: true,
		Checks: []Check{
			perPause((*judge).globalPause), fromCounters(countedGlobalPause),
			perPort(GlobalPause, setGlobalPause), sinceBoot(GlobalPause, counters.GlobalSent, counters.GlobalReceived),
		},
	}
}

func (j *judge) globalPause(p *analyze.Pause) *finding.Finding {
	if p.Priority.Known {
		return nil
	}
	f := &finding.Finding{
		ID: GlobalPause, Severity: finding.Warning, Count: p.XOFF + p.XON, Hosts: []string{p.Source},
		Summary: fmt.Sprintf("%s uses 802.3x pause (%s), which stops every priority, CNPs among them.",
			j.pauserName(p), human.Count(p.XOFF+p.XON, "frame")),
		Evidence: j.evidence(nil, pauseFilter(p), noted{p.First, "the first pause"}),
	}
	if p.Paused.Known {
		f.Details = []string{"It held the link for " + human.Duration(p.Paused.Value) + "."}
	}
	return f
}
