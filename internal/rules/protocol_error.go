package rules

import (
	"fmt"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/internal/finding"
	"github.com/roce-pcap/roce-pcap/internal/human"
)

// ProtocolError is the ID of this finding.
const ProtocolError = "protocol-error"

func protocolErrorRule() Rule {
	return Rule{
		ID:      ProtocolError,
		Title:   "A stack breaks the transport's rules",
		Meaning: `A responder takes a request on a used PSN for a duplicate: it acknowledges it, and does not carry it out. The data is silently lost.`,
		Test:    `A request whose PSN had belonged to another kind of operation, or to the data of a READ. A resend never differs so.`,
		Next:    `Report it to the maker of the sender's RDMA stack. A READ takes one PSN for each packet of its data, by the path MTU.`,
		Live:    true,
		Checks:  []Check{perEvent(analyze.ProtocolError, (*judge).reusedPSNs)},
	}
}

func (j *judge) reusedPSNs(flow *analyze.Flow, t *analyze.Tally) *finding.Finding {
	return &finding.Finding{
		ID: ProtocolError, Severity: finding.Critical, Culprit: flow.Src.String(),
		Summary: fmt.Sprintf("%s sent %s to %s on a PSN that it had already used, %s.",
			flow.Src, human.Count(t.Count, "new request"), flow.Dst, onConnections(t)),
		Details: []string{"The responder takes such a request for a duplicate, and acknowledges it without carrying it out. The network is not at fault."},
	}
}
