package rules

import (
	"cmp"
	"fmt"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/internal/counters"
	"github.com/roce-pcap/roce-pcap/internal/finding"
	"github.com/roce-pcap/roce-pcap/internal/human"
)

// RetransmitTimeout is the ID of this finding.
const RetransmitTimeout = "retransmit-timeout"

func retransmitTimeoutRule() Rule {
	return Rule{
		ID:    RetransmitTimeout,
		Title: "A sender waited out its ACK timer",
		Meaning: `Nothing follows the last packet of a burst, or its ACK, to reveal that it was lost. The connection
stands still for 4.096 us x 2^n: 67 ms at n = 14, over a second at n = 18. A collective waits for
its slowest member, so a few of these slow a whole job.`,
		Test: `A resend after silence on that connection (eight mean ACK latencies, within 100 us to 50 ms) which no
NAK, RNR NAK or gap in READ data explains, where the capture is whole enough that it would hold that NAK. Real timers
may run longer than their nominal value. A wait under 134 ms, other than n = 14, is put down to adaptive retransmission.
Counters can show it too; a total from one dump is info.`,
		Next: `Look for drops in both directions, the ACKs' class included. Lowering the timeout (NCCL_IB_TIMEOUT)
shortens the stall, but does not remove its cause.`,
		Live: true,
		Checks: []Check{
			perEvent(analyze.Timeout, (*judge).timeouts), fromCounters(countedTimeouts),
			sinceBoot(RetransmitTimeout, counters.Timeout, counters.AdaptiveResend),
		},
	}
}

func (j *judge) timeouts(flow *analyze.Flow, t *analyze.Tally) *finding.Finding {
	f := &finding.Finding{
		ID: RetransmitTimeout, Severity: costSeverity(flow, t), Count: t.Rounds,
		Summary: fmt.Sprintf("%s waited out its ACK timer for %s %s, %s.", flow.Src, flow.Dst, human.Count(t.Rounds, "time"), onConnections(t)),
	}
	if wait, known := j.senderWait(flow, t); known {
		f.Details = []string{fmt.Sprintf("It resent after %s of silence; %s.", human.Duration(wait), nearestTimeout(wait))}
		if isAdaptive(wait) {
			f.Next = "Look for drops in both directions, the ACKs' class included. roce_adp_retrans on " + flow.Src.String() +
				" should agree. That timer is the card's own: the queue pair's timeout is only its ceiling."
		}
	}
	if t.Resent > 0 {
		f.Details = append(f.Details, costOf(flow, t)[0])
	}
	if t.Paused > 0 {
		f.Details = append(f.Details, fmt.Sprintf("The link was paused during %s of %s, so the peer was held up, not silent.",
			human.Number(t.Paused), human.Count(t.Count, "wait")))
		f.Next = "Deal with the pauses first: the pause table says who sent them."
	}
	if t.Answered > 0 {
		f.Details = append(f.Details, fmt.Sprintf("In %s of %s the ACK had passed %s, so it was lost on its way from here to %s.",
			human.Number(t.Answered), human.Count(t.Count, "case"), j.here(), flow.Src))
	}
	if t.Answered+t.Paused == 0 {
		f.Details = append(f.Details, "The last packet of a burst was lost, or its ACK was. "+cmp.Or(j.name, "This point")+" cannot tell which.")
	}
	return f
}
