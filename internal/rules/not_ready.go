package rules

import (
	"fmt"
	"time"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/internal/counters"
	"github.com/roce-pcap/roce-pcap/internal/finding"
	"github.com/roce-pcap/roce-pcap/internal/human"
)

// ReceiverNotReady is the ID of this finding.
const ReceiverNotReady = "receiver-not-ready"

const postMore = "On the receiver, post more receives or poll sooner, and look for a busy or badly pinned CPU. Its out_of_buffer counter should agree."

func receiverNotReadyRule() Rule {
	return Rule{
		ID:    ReceiverNotReady,
		Title: "The receiver had no buffer posted",
		Meaning: `A SEND, or a WRITE with immediate data, found the receive queue empty. The receiving application is too slow; the network is not at fault.
For a plain WRITE or a READ, which take no buffer, the cause is a page fault.`,
		Test: `An RNR NAK. The resends after it, and the sequence NAK that packets in flight may draw, are charged to it and are not loss.
Counters, or status 13 in a log, can show it too.`,
		Next:     postMore,
		Live:     true,
		Explains: []string{Stalled},
		Checks: []Check{
			perEvent(analyze.NotReady, (*judge).notReady), fromCounters(countedStarvation),
			loggedNotReady, sinceBoot(ReceiverNotReady, counters.RNRSent, counters.RNRReceived, counters.RNRExceeded),
		},
	}
}

// longRNRWait is eight times the usual min_rnr_timer.
const longRNRWait = int64(5 * time.Millisecond)

func (j *judge) notReady(flow *analyze.Flow, t *analyze.Tally) *finding.Finding {
	naks := human.Count(t.NAKs, "RNR NAK") + " " + onConnections(t)
	f := &finding.Finding{
		ID: ReceiverNotReady, Severity: costSeverity(flow, t), Count: t.NAKs, Culprit: flow.Dst.String(),
		Summary: fmt.Sprintf("%s had no receive buffer posted for %s: %s. The network lost nothing there.", flow.Dst, flow.Src, naks),
		Details: append([]string{fmt.Sprintf("Each tells the sender to wait %s.", human.Duration(t.Wait.Mean()))}, costOf(flow, t)...),
		Next:    postMore,
	}
	if 2*t.Details[analyze.PlainWrite] > t.Count {
		f.Headline = "The receiver's memory was not ready"
		f.Summary = fmt.Sprintf("%s put off requests from %s that take no receive buffer: %s. That points to page faults under on-demand paging (ODP).",
			flow.Dst, flow.Src, naks)
		f.Next = "On the receiver, register the memory without IBV_ACCESS_ON_DEMAND, or prefetch it with ibv_advise_mr. 'rdma statistic mr' counts the page faults."
	}
	if t.Wait.Max >= longRNRWait {
		f.Next += fmt.Sprintf(" Its min_rnr_timer makes each refusal cost up to %s; 12 (0.64 ms) is usual, and 0 is the longest.", human.Duration(t.Wait.Max))
	}
	if n := t.Details[analyze.NoRetry]; n > 0 {
		f.Severity = finding.Critical
		f.Details = append(f.Details, fmt.Sprintf("In %s the refused request was never sent again, so that queue pair has failed.", human.Count(n, "case")))
		f.Next = "The sender's rnr_retry is 0 or was used up; 7 retries for ever. " + f.Next
	}
	return f
}
