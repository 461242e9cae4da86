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
		Title:   "A connect was rejected or never answered",
		Meaning: `The connection manager could not set a connection up. Programs that swap queue pair numbers over TCP, as NCCL does, never show this.`,
		Test:    `A CM reject, or a CM request sent three times with no reply.`,
		Next:    `Check that the service is listening on that address and port, and read its log.`,
		Live:    true,
		Checks:  []Check{perEvent(analyze.ConnectRejected, (*judge).connectRejected), perEvent(analyze.ConnectUnanswered, (*judge).connectUnanswered)},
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
	return &finding.Finding{
		ID: ConnectFailed, Severity: finding.Warning,
		Summary: fmt.Sprintf("%s never answered %s from %s, repeated %s.", flow.Dst, human.Count(t.Count, "connect"), flow.Src, human.Count(t.Rounds, "time")),
		Next:    "Check that the peer is up and reachable on this class, and that both ends use the same RoCE version and VLAN.",
	}
}
