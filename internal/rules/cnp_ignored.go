package rules

import (
	"fmt"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/internal/counters"
	"github.com/roce-pcap/roce-pcap/internal/finding"
	"github.com/roce-pcap/roce-pcap/internal/human"
)

// CNPIgnored is the ID of this finding.
const CNPIgnored = "cnp-ignored"

func cnpIgnoredRule() Rule {
	return Rule{
		ID:      CNPIgnored,
		Title:   "CNPs reach the sender and its rate does not fall",
		Meaning: `The sender's part of DCQCN is off, so the queue keeps growing until PFC or drops take over.`,
		Test: `A queue pair's rate under five or more CNPs, over 150 us or more, falls by less than 8%, although
halving the link's rate (400 Gb/s if unknown) every 50 us would have cut into it. Such episodes must hold
half of the direction's CNPs, and be over twice as many as those in which it does fall. One capture point claims this only from the sender's side, where it sees CNPs and no marks.`,
		Next: `On the sender, enable the reaction point for this priority (on mlx5, ecn/roce_rp/enable under the netdev in
sysfs), and compare rp_cnp_handled with rp_cnp_ignored.`,
		Live: true,
		Checks: []Check{
			perFlow((*judge).cnpIgnored), onRise(counters.CNPIgnored, countedIgnoredCNPs),
			sinceBoot(CNPIgnored, counters.CNPIgnored),
		},
	}
}

func (j *judge) cnpIgnored(flow *analyze.Flow) *finding.Finding {
	l := flow.Loop
	if l == nil || rateLeg(l).State != Broken {
		return nil
	}
	// The point nearest the sender knows best, and a sender cannot obey CNPs that are lost on their way.
	trip := j.path.journey(flow.Route)
	lost := j.path.journey(flow.Reverse()).sum(func(c crossing) uint64 {
		return lostOf(c.flow, analyze.RoleCNP) * one(trip.depths[c.up] <= trip.depths[j.self])
	})
	if trip.isAside(j.self) || 2*lost > l.CNPs || len(trip.crossings) > 0 && j.self != trip.points[0] && trip.loopAt(trip.points[0]).Slowed > 0 {
		return nil
	}
	e := firstEpisode(l, analyze.Unchanged)
	f := &finding.Finding{
		ID: CNPIgnored, Severity: finding.Warning, Count: l.CNPs,
		Summary: fmt.Sprintf("%s got %s from %s and did not slow down.", flow.Src, human.Count(l.CNPs, "CNP"), flow.Dst),
		Details: []string{
			"At " + j.here() + ", on the sender's side of the congestion, " + episodeText(l, analyze.Unchanged) + ".",
			"CNPs lost between here and the sender would look the same, and so would a sender that its application holds far below its rate limit.",
		},
		Evidence: j.evidence(flow, cnpFilter(flow.Route), noted{e.FirstCNP, "the first CNP"}, noted{e.LastCNP, "the last, at the same rate"}),
	}
	for _, c := range j.witnesses {
		handled, ignored := counters.Sum(c.Rows, counters.CNPHandled), counters.Sum(c.Rows, counters.CNPIgnored)
		if c.is(flow.Src) && handled.Count > 0 && ignored.Flat() {
			quoteCounters(f, handled.Rows)
			f.Details = append(f.Details, "The sender's counters say that it handled its CNPs, so look at its rate-reduction settings, not at whether DCQCN is on.")
		}
	}
	return f
}
