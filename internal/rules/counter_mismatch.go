package rules

import (
	"fmt"

	"github.com/roce-pcap/roce-pcap/internal/counters"
	"github.com/roce-pcap/roce-pcap/internal/counters/reconcile"
	"github.com/roce-pcap/roce-pcap/internal/finding"
	"github.com/roce-pcap/roce-pcap/internal/human"
)

// CounterMismatch is the ID of this finding.
const CounterMismatch = "counter-mismatch"

func counterMismatchRule() Rule {
	return Rule{
		ID:    CounterMismatch,
		Title: "The counters and the packets disagree",
		Meaning: "The counters cannot be those of the traffic in the capture. Most often they were read on another host or device, " +
			"or at another time. Neither is then used to settle what the other leaves open.",
		Test: "The capture holds over 1% more packets, NAKs or CNPs from the host than it counted, or it holds the host's packets " +
			"and lacks NAKs that were counted. A capture that merely saw less is no mismatch. Nor are packets lost past the " +
			"capture point, rxe's low rcvd_seq_err, or dumps whose times show that they do not span the capture.",
		Next: "Check that both dumps are from the device and host that the capture shows, and were taken just before and just " +
			"after it. If the address was wrongly guessed, give --counted-host.",
		Checks: []Check{counterMismatches},
	}
}

func counterMismatches(facts *Facts) []finding.Finding {
	return from(finding.Counters, checkEach(facts.Placed, mismatchOf))
}

func mismatchOf(c *reconcile.Placed) *finding.Finding {
	rows := where(c.Rows, func(row counters.Row) bool { return row.Verdict == counters.Disagrees })
	if len(rows) == 0 {
		return nil
	}
	quote := func(row counters.Row) string {
		return row.Evidence() + ", " + human.Number(row.Observed.Value) + " in the capture"
	}
	return &finding.Finding{
		ID: CounterMismatch, Severity: finding.Warning, Point: c.Point, Hosts: partyHosts(c.Party), Alone: true, Count: uint64(len(rows)),
		Summary: fmt.Sprintf("The counters of %s do not fit the capture: %s rose by %s where the packets show %s.",
			c.Name(), rows[0].Name, human.Number(rows[0].Delta.Value), human.Number(rows[0].Observed.Value)),
		Details:  []string{"So they were not used to settle anything that the packets leave open."},
		Evidence: finding.Evidence{Counters: each(rows[:min(len(rows), maxCountersQuoted)], quote)},
	}
}
