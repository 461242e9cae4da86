package rules

import (
	"fmt"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/internal/compare"
	"github.com/roce-pcap/roce-pcap/internal/finding"
	"github.com/roce-pcap/roce-pcap/internal/human"
)

// CNPLost is the ID of this finding.
const CNPLost = "cnp-lost"

func cnpLostRule() Rule {
	return Rule{
		ID:    CNPLost,
		Title: "Congestion notifications do not reach the sender",
		Meaning: "The receiver answered CE marks with CNPs, and the network dropped them. The sender never " +
			"learns of the congestion, so the queue grows until PFC or drops take over.",
		Test: "A CNP passes one point and is absent at the next, while that point sees other packets of the " +
			"same direction before and after it. Counters show it as more CNPs sent than handled.",
		Next: "Check that the CNP class (often DSCP 48, priority 6) has a queue on the way back, " +
			"and that no ACL or policer drops it. CNPs may carry UDP source port 0.",
		Checks: []Check{perHop(crossing.droppedCNPs, (*pathJudge).cnpLost), fromCounters(countedLostCNPs), fromFleet(fleetCNPLost)},
	}
}

func (j *pathJudge) cnpLost(hit *affected) *finding.Finding {
	sent := sumOver(hit.flows, func(f *compare.Flow) uint64 { return f.Kind(analyze.RoleCNP).Matched + lostOf(f, analyze.RoleCNP) })
	hit.role = analyze.RoleCNP
	f := hit.finding(CNPLost, compare.Lost)
	f.Summary = fmt.Sprintf("The hop %s dropped %s of %s %s.", hit.name(), human.Number(hit.count), human.Count(sent, "CNP"), hit.whose())
	if hit.count == sent {
		f.Details = append(f.Details, "None got through, so the sender is never told to slow down.")
	}
	if hit.Lost == hit.count {
		f.Details = append(f.Details, "Nothing else was lost in that direction, which points to a rule or a queue for the CNPs' class.")
	}
	return f
}
