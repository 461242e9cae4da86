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
		Test:    `A repeat of PSNs with no hole, NAK, RNR NAK or timeout before it. Mirror copies are set aside first.`,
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
	if t.Wait.Count > 0 {
		f.Details = append(f.Details, fmt.Sprintf("%s of them followed %s of silence; %s.",
			human.Number(t.Wait.Count), human.Duration(t.Wait.Mean()), nearestTimeout(t.Wait.Mean())))
	}
	if flow.ReturnFrames == 0 {
		f.Details = append(f.Details, "The return direction, which would hold the NAKs, is not in the capture. Loss after "+j.here()+" is the likeliest cause.")
	} else {
		f.Details = append(f.Details, "No NAK and no timeout came first. "+j.theCapture()+" may have missed the NAK, or the card retransmits early.")
	}
	return f
}
