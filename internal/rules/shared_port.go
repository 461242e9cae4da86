package rules

import (
	"fmt"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/internal/finding"
	"github.com/roce-pcap/roce-pcap/internal/human"
)

// SharedSourcePort is the ID of this finding.
const SharedSourcePort = "shared-source-port"

func sharedSourcePortRule() Rule {
	return Rule{
		ID:      SharedSourcePort,
		Title:   "Many queue pairs share one UDP source port",
		Meaning: `ECMP hashes on the source port. Queue pairs that share one all take the same path, however many are opened to spread the load.`,
		Test:    `Eight or more queue pairs from one host to another, all with the same port.`,
		Next:    `Leave the flow label at 0 so that the card derives a port for each queue pair, or have the switches hash on the destination queue pair.`,
		Live:    true,
		Checks:  []Check{perFlow((*judge).sharedSourcePort)},
	}
}

// manyQPs is the fewest queue pairs that could be expected to spread over an ECMP group.
const manyQPs = 8

func (j *judge) sharedSourcePort(flow *analyze.Flow) *finding.Finding {
	if !flow.SharedPort.Known || flow.QueuePairs < manyQPs || flow.Loop == nil {
		return nil
	}
	return &finding.Finding{
		ID: SharedSourcePort, Severity: finding.Info, Count: flow.QueuePairs,
		Summary: fmt.Sprintf("All %s %s use UDP source port %d, so ECMP puts them on one path.",
			human.Count(flow.QueuePairs, "queue pair"), fromTo(flow.Route), flow.SharedPort.Value),
		Evidence: j.evidence(flow, fmt.Sprintf("%s && udp.srcport==%d", RouteFilter(flow.Route), flow.SharedPort.Value), noted{flow.First, "the flow starts"}),
	}
}
