package rules

import (
	"fmt"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/internal/finding"
	"github.com/roce-pcap/roce-pcap/internal/human"
)

// Stalled is the ID of this finding.
const Stalled = "stalled"

func stalledRule() Rule {
	return Rule{
		ID:    Stalled,
		Title: "A connection stood still",
		Meaning: `Packets stayed unanswered, or a message stopped half-way, and nothing was resent. A long ACK timeout hides a dead
peer or a lost last packet for seconds, and a collective waits all that time.`,
		Test: `A wait of 100 ms and of 100 of that connection's round trips, which no loss, NAK, pause or disconnect explains.
Packets that are unanswered at the end past the round trips alone, or where the capture misses packets, give a note.`,
		Next: `Check that the silent host's process and port are up, and read its pause and PCIe stall counters: pause frames
rarely show in a capture. A longer capture shows whether the sender's timer mends it.`,
		Live:   true,
		Checks: []Check{perEvent(analyze.Stall, (*judge).stalled), perEvent(analyze.Unanswered, (*judge).unanswered)},
	}
}

func (j *judge) stalled(flow *analyze.Flow, t *analyze.Tally) *finding.Finding {
	f := &finding.Finding{ID: Stalled, Severity: severityIf(t.Wait.Max >= criticalStall, finding.Critical, finding.Warning)}
	wait, halves := human.Duration(t.Wait.Max), t.Details[analyze.HalfMessage]
	if t.Count > 1 {
		wait = "up to " + wait
	}
	switch {
	case 2*halves <= t.Count:
		f.Summary = fmt.Sprintf("%s left %s from %s unanswered for %s, %s.", flow.Dst, human.Count(t.Packets, "packet"), flow.Src, wait, onConnections(t))
	case 2*t.Response > t.Count:
		f.Summary = fmt.Sprintf("READ data %s stopped half-way for %s, %s.", fromTo(flow.Route), wait, onConnections(t))
	default:
		f.Summary = fmt.Sprintf("A message %s stopped half-way for %s, %s.", fromTo(flow.Route), wait, onConnections(t))
	}
	if ended := t.ToRecover.Count; ended == t.Count {
		f.Details = []string{"It then went on, and no PSN came twice. A host or a queue held it up, or a packet was lost before " + j.here() + " and waited for a timeout."}
	} else {
		f.Details = []string{fmt.Sprintf("%s lasted to the end of the capture: the packets were never acknowledged, and never resent.", human.Count(t.Count-ended, "such wait"))}
	}
	j.placeSilence(f, flow.Route)
	return f
}

func (j *judge) unanswered(flow *analyze.Flow, t *analyze.Tally) *finding.Finding {
	f := &finding.Finding{
		ID: Stalled, Severity: finding.Info,
		Summary: fmt.Sprintf("When the capture ended, %s %s had gone %s with no answer in sight, %s.",
			human.Count(t.Packets, "packet"), fromTo(flow.Route), human.Duration(t.Wait.Max), onConnections(t)),
		Details: []string{"That is too long for packets in flight, but it may be that the answers were missed, or took another path."},
		Next:    "Capture for longer than the ACK timeout, next to one of the two hosts.",
	}
	explainSilence(f, flow, t.First.TTL)
	return f
}
