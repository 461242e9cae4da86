package rules

import (
	"fmt"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/internal/finding"
	"github.com/roce-pcap/roce-pcap/internal/human"
)

// PacketTrimmed is the ID of this finding.
const PacketTrimmed = "packet-trimmed"

func packetTrimmedRule() Rule {
	return Rule{
		ID:      PacketTrimmed,
		Title:   "A switch cut the payload off packets",
		Meaning: `A switch with trimming forwards the headers of a packet that it would have dropped. The payload is lost all the same, so its queue overflowed.`,
		Test: `A frame shorter on the wire than its headers claim, in a flow whose other long frames arrive whole; or a FIRST
or MIDDLE packet below the path MTU with another DSCP. Frames that a mirror cut do not count.`,
		Next:   `Read the trim counters of the switches before this point to find the queue, and check that ECN marks well before it fills.`,
		Live:   true,
		Checks: []Check{perHop(crossing.trimmed, (*pathJudge).hopTrimming), perEvent(analyze.Trimmed, (*judge).trimmed)},
	}
}

func (j *judge) trimmed(flow *analyze.Flow, t *analyze.Tally) *finding.Finding {
	return &finding.Finding{
		ID: PacketTrimmed, Severity: costSeverity(flow, t), Details: costOf(flow, t), Count: flow.Trimmed,
		Summary: fmt.Sprintf("A switch before %s cut the payload off %s %s, %s, in place of dropping them.",
			j.here(), human.Count(flow.Trimmed, "packet"), fromTo(flow.Route), onConnections(t)),
	}
}
