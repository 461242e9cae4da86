package rules

import (
	"fmt"
	"slices"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/internal/counters"
	"github.com/roce-pcap/roce-pcap/internal/finding"
	"github.com/roce-pcap/roce-pcap/internal/human"
)

// CEWithoutCNP is the ID of this finding.
const CEWithoutCNP = "ce-without-cnp"

func ceWithoutCNPRule() Rule {
	return Rule{
		ID:      CEWithoutCNP,
		Title:   "Marks reach the receiver and no CNP leaves it",
		Meaning: `The receiver's part of DCQCN is off, so the sender never learns of the congestion. Soft-RoCE never sends CNPs.`,
		Test: `Three or more marks on a direction's data, other return traffic after them, and no CNP at all.
Fewer CNPs than marks is normal, since they are paced.`,
		Next: `On the receiver, enable the notification point for this priority (on mlx5, ecn/roce_np/enable under the netdev
in sysfs), and compare np_ecn_marked_roce_packets with np_cnp_sent.`,
		Live:   true,
		Checks: []Check{perFlow((*judge).ceWithoutCNP), fromCounters(countedUnansweredMarks)},
	}
}

func (j *judge) ceWithoutCNP(flow *analyze.Flow) *finding.Finding {
	l, trip := flow.Loop, j.path.journey(flow.Route)
	sawCNPs := func(p *pathPoint) bool { return trip.loopAt(p).CNPs > 0 }
	if l == nil || l.Marked == 0 || l.CNPs > 0 || trip.isAside(j.self) || slices.ContainsFunc(trip.points, sawCNPs) {
		return nil
	}
	f := &finding.Finding{
		ID: CEWithoutCNP, Severity: finding.Warning, Count: l.Marked,
		Summary: fmt.Sprintf("%s sent no CNP for %s from %s, on %s, so the sender is never told to slow down.",
			flow.Dst, human.Count(l.Marked, "CE-marked packet"), flow.Src, human.Count(l.MarkedQPs, "connection")),
		Details:  []string{"Its other replies pass " + j.here() + ". A mirror that leaves out the CNPs' class would look the same."},
		Evidence: j.evidence(flow, cnpFilter(flow.Route), noted{l.FirstMark, "the first mark"}),
	}
	if leg := cnpLeg(flow); leg.State != Broken {
		f.Severity, f.Details = finding.Info, nil
		f.Summary = fmt.Sprintf("%s %s carried CE, and this capture cannot show whether CNPs came back: %s.",
			human.Count(l.Marked, "packet"), fromTo(flow.Route), leg.Why)
		f.Next = "Capture both directions for longer, or read np_cnp_sent on the receiver."
	}
	for _, c := range j.witnesses {
		if sent := counters.Sum(c.Rows, counters.CNPSent); c.is(flow.Dst) && sent.Count > 0 && j.Totals.Hosts <= 2 {
			settledByCounters(f, finding.Info, sent,
				fmt.Sprintf("%s did send %s, so they took a way that this capture does not see.", c.Name(), human.Count(sent.Count, "CNP")))
		}
	}
	return f
}
