package rules

import (
	"fmt"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/internal/finding"
	"github.com/roce-pcap/roce-pcap/internal/human"
)

// ConnectFailed is the ID of this finding.
const ConnectFailed = "connect-failed"

func connectFailedRule() Rule {
	return Rule{
		ID:      ConnectFailed,
		Title:   "A connect was rejected, retried or never answered",
		Meaning: `The connection manager could not set a connection up. Programs that swap queue pair numbers over TCP, as NCCL does, never show this.`,
		Test: `A CM reject, or a connect or disconnect that had to be sent again.
Or a log says that ibv_modify_qp, ibv_create_ah or the RDMA CM failed.`,
		Next: `Check that the service is listening on that address and port, and read its log.`,
		Live: true,
		Checks: []Check{
			perEvent(analyze.ConnectRejected, (*judge).connectRejected), perEvent(analyze.ConnectUnanswered, (*judge).connectUnanswered),
			perEvent(analyze.ConnectRetried, (*judge).connectRetried),
			loggedConnectFailures,
		},
	}
}

func (j *judge) connectRejected(flow *analyze.Flow, t *analyze.Tally) *finding.Finding {
	reason := map[int]string{8: " (nobody is listening)", 10: " (stale connection)", 28: " (refused by the application)"}[t.First.Code]
	f := &finding.Finding{
		ID: ConnectFailed, Severity: finding.Warning,
		Summary: fmt.Sprintf("%s rejected %s from %s.", flow.Dst, human.Count(t.Count, "connect"), flow.Src),
	}
	if t.First.Code != 0 {
		f.Details = []string{fmt.Sprintf("The first gave reason %d%s.", t.First.Code, reason)}
	}
	return f
}

func (j *judge) connectUnanswered(flow *analyze.Flow, t *analyze.Tally) *finding.Finding {
	f := &finding.Finding{
		ID: ConnectFailed, Severity: finding.Warning,
		Summary: fmt.Sprintf("No reply from %s was seen to %s from %s, repeated %s, %s apart.",
			flow.Dst, human.Count(t.Count, "connect"), flow.Src, human.Count(t.Rounds, "time"), human.Duration(t.Wait.Mean())),
		Next: "Check that the peer is up and reachable on this class, and that both ends use the same RoCE version and VLAN.",
	}
	explainSilence(f, flow, t.First.TTL)
	return f
}

func (j *judge) connectRetried(flow *analyze.Flow, t *analyze.Tally) *finding.Finding {
	var what []string
	for _, kind := range []analyze.Detail{analyze.Connect, analyze.Disconnect} {
		if n := t.Details[kind]; n > 0 {
			what = append(what, human.Count(n, string(kind)))
		}
	}
	f := &finding.Finding{
		ID: ConnectFailed, Severity: finding.Warning, Headline: "A connect or disconnect had to be retried",
		Summary: fmt.Sprintf("%s had to repeat %s to %s, after waiting %s for an answer.",
			flow.Src, human.List(what, maxNamed), flow.Dst, human.Duration(t.Wait.Max)),
		Next: "CM messages travel to queue pair 1, often in a class without PFC: look for drops in that class, and for a peer too busy to reply.",
	}
	if t.Answered > 0 {
		f.Details = []string{fmt.Sprintf("In %s the answer had passed %s, so it was lost on its way from there to %s.", human.Count(t.Answered, "case"), j.here(), flow.Src)}
	}
	return f
}
