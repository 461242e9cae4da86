package rules

import (
	"fmt"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/internal/finding"
	"github.com/roce-pcap/roce-pcap/internal/human"
)

// UnexplainedResend is the ID of this finding.
const UnexplainedResend = "unexplained-resend"

func unexplainedResendRule() Rule {
	return Rule{
		ID:      UnexplainedResend,
		Title:   "Packets were resent, and this point cannot say why",
		Meaning: `A sender goes back only when something was lost, late or refused, so there is a fault. The NAK that would name it is not in the capture.`,
		Test:    `A repeat of PSNs with no gap, NAK, RNR NAK or timeout before it. Mirror copies are set aside first.`,
		Next:    `Capture both directions without drops. On the sender, packet_seq_err, rnr_nak_retry_err and roce_adp_retrans tell the causes apart.`,
		Live:    true,
		Checks:  []Check{perEvent(analyze.UnexplainedResend, (*judge).unexplainedResends)},
	}
}

func (j *judge) unexplainedResends(flow *analyze.Flow, t *analyze.Tally) *finding.Finding {
	f := &finding.Finding{
		ID: UnexplainedResend, Severity: finding.Warning,
		Summary: fmt.Sprintf("%s went back and resent to %s %s, %s, for a reason that this capture does not show.",
			flow.Src, flow.Dst, human.Count(max(t.Rounds, t.Count), "time"), onConnections(t)),
		Details: costOf(flow, t),
	}
	if t.Details[analyze.OnMRC] > 0 {
		f.Summary = fmt.Sprintf("%s resent %s to %s by MRC, %s.", flow.Src, human.Count(t.Resent, "packet"), flow.Dst, onConnections(t))
		f.Details = append(f.Details, "MRC resends only what was lost, trimmed or very late. Its SACKs and NACKs, which say which, are not read.")
		f.Next = "Read the drop and trim counters of the switches, or capture at both ends and run compare."
		return f
	}
	if t.Wait.Count > 0 {
		f.Details = append(f.Details, fmt.Sprintf("%s of them followed %s of silence, which may have been a timeout.",
			human.Number(t.Wait.Count), human.Duration(t.Wait.Mean())))
	}
	if t.NAKs > 0 {
		f.Details = append(f.Details, "A NAK came first, but "+j.here()+" cannot tell whether a packet was lost, was late, or had drawn an RNR NAK that the capture missed.")
		return f
	}
	if flow.ReturnFrames == 0 {
		f.Details = append(f.Details, "The return direction, which would hold the NAKs, is not in the capture. Loss after "+j.here()+" is the likeliest cause.")
	} else {
		f.Details = append(f.Details, "No NAK came first. "+j.theCapture()+" may have missed it or begun after it, or the card retransmits early.")
	}
	return f
}
