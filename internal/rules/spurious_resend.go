package rules

import (
	"fmt"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/internal/finding"
	"github.com/roce-pcap/roce-pcap/internal/human"
)

// SpuriousResend is the ID of this finding.
const SpuriousResend = "spurious-resend"

func spuriousResendRule() Rule {
	return Rule{
		ID:      SpuriousResend,
		Title:   "A sender resends before the answer can arrive",
		Meaning: `Its timer is shorter than the round trip, as on a long link. Nothing is lost, but each message is sent several times, and the retries can run out.`,
		Test: `One request is acknowledged twice, as far apart as its copies were sent. Next to the receiver: nearly
every request comes again after its ACK, and the connection moves on all the same.`,
		Next: `Make the timer longer than the round trip: raise the queue pair's timeout (NCCL_IB_TIMEOUT). If the wait does not follow
that, it is the card's adaptive retransmission: see roce_adp_retrans_en in mlxreg's ROCE_ACCL.`,
		Live:   true,
		Checks: []Check{perEvent(analyze.SpuriousResend, (*judge).spuriousResends)},
	}
}

func (j *judge) spuriousResends(flow *analyze.Flow, t *analyze.Tally) *finding.Finding {
	f := &finding.Finding{
		ID: SpuriousResend, Severity: costSeverity(flow, t), Count: t.Rounds, Culprit: flow.Src.String(),
		Summary: fmt.Sprintf("%s resent to %s %s, %s, because its timer of %s is shorter than the round trip. Each copy was answered.",
			flow.Src, flow.Dst, human.Count(t.Rounds, "time"), onConnections(t), human.Duration(t.Wait.Min)),
	}
	if t.ToRecover.Max > t.Wait.Min && 2*t.Answered < t.Count {
		f.Details = []string{fmt.Sprintf("Answers took up to %s.", human.Duration(t.ToRecover.Max))}
	}
	if t.Resent > 0 {
		f.Details = append(f.Details, costOf(flow, t)[0])
	}
	return f
}
