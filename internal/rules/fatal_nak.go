package rules

import (
	"fmt"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/decode/bth"
	"github.com/roce-pcap/roce-pcap/internal/counters"
	"github.com/roce-pcap/roce-pcap/internal/finding"
)

// FatalNAK is the ID of this finding.
const FatalNAK = "fatal-nak"

func fatalNAKRule() Rule {
	return Rule{
		ID:      FatalNAK,
		Title:   "The responder refused a request for good",
		Meaning: `An invalid request, a remote access error or a remote operational error. The queue pair goes to its error state, and all later work on it is flushed.`,
		Test: `A NAK with any code but that of a sequence error.
Counters, or status 9, 10 or 11 in a log, can show it too.`,
		Next: `Read the completion errors of the application and the kernel log on the responder.`,
		Live: true,
		Checks: []Check{
			perEvent(analyze.FatalNAK, (*judge).fatalNAK), fromCounters(countedRefusals),
			loggedRefusals, sinceBoot(FatalNAK, counters.FatalSent, counters.FatalReceived),
		},
	}
}

func (j *judge) fatalNAK(flow *analyze.Flow, t *analyze.Tally) *finding.Finding {
	reason, next := fmt.Sprintf("NAK code %d", t.First.Code&0x1f), ""
	switch bth.Syndrome(t.First.Code) {
	case bth.NAKInvalidRequest:
		reason, next = "an invalid request", "Compare the two ends' path MTU, READ limits (max_rd_atomic), access flags and receive buffer sizes."
	case bth.NAKRemoteAccess:
		reason, next = "a remote access error", "The R_Key, address range or rights are wrong: look for memory that was deregistered while still in use."
	case bth.NAKRemoteOperation:
		reason, next = "a remote operational error", "The responder failed locally: read its completion errors and its kernel log."
	}
	return &finding.Finding{
		ID: FatalNAK, Severity: finding.Critical, Next: next,
		Summary: fmt.Sprintf("%s refused a request from %s with %s, %s.", flow.Dst, flow.Src, reason, onConnections(t)),
		Details: []string{"That puts the queue pair in its error state. It is a fault of the hosts or the application, not of the network."},
	}
}
