package rules

import (
	"fmt"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/internal/finding"
	"github.com/roce-pcap/roce-pcap/internal/human"
)

// ReceiverNotReady is the ID of this finding.
const ReceiverNotReady = "receiver-not-ready"

func receiverNotReadyRule() Rule {
	return Rule{
		ID:      ReceiverNotReady,
		Title:   "The receiver had no buffer posted",
		Meaning: `A SEND, or a WRITE with immediate data, found the receive queue empty. The receiving application is too slow; the network is not at fault.`,
		Test:    `An RNR NAK. The resends after it, and the sequence NAK that packets in flight may draw, are charged to it and are not loss.`,
		Next:    `On the receiver, post more receives or poll sooner, and look for a busy or badly pinned CPU. Its out_of_buffer counter should agree.`,
		Live:    true,
		Checks:  []Check{perEvent(analyze.NotReady, (*judge).notReady), fromCounters(countedStarvation)},
	}
}

func (j *judge) notReady(flow *analyze.Flow, t *analyze.Tally) *finding.Finding {
	return &finding.Finding{
		ID: ReceiverNotReady, Severity: costSeverity(flow, t), Count: t.NAKs,
		Summary: fmt.Sprintf("%s had no receive buffer posted for %s: %s %s. The network lost nothing there.",
			flow.Dst, flow.Src, human.Count(t.NAKs, "RNR NAK"), onConnections(t)),
		Details: append([]string{fmt.Sprintf("Each tells the sender to wait %s.", human.Duration(t.Wait.Mean()))}, costOf(flow, t)...),
	}
}
