package rules

import (
	"fmt"

	"github.com/roce-pcap/roce-pcap/internal/counters"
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
	var found []finding.Finding
	for _, c := range facts.Placed {
		if f, ok := mismatchOf(c.Party); ok {
			found = append(found, f)
		}
	}
	return from(finding.Counters, found)
}

func mismatchOf(party *counters.Party) (finding.Finding, bool) {
	f := finding.Finding{ID: CounterMismatch, Severity: finding.Warning, Point: party.Point, Hosts: partyHosts(party), Alone: true}
	for _, row := range party.Rows {
		if row.Verdict != counters.Disagrees {
			continue
		}
		if f.Count++; f.Count == 1 {
			f.Summary = fmt.Sprintf("The counters of %s do not fit the capture: %s rose by %s where the packets show %s.",
				party.Name(), row.Name, human.Number(row.Delta.Value), human.Number(row.Observed.Value))
		}
		if f.Count <= maxCountersQuoted {
			f.Evidence.Counters = append(f.Evidence.Counters, row.Evidence()+", "+human.Number(row.Observed.Value)+" in the capture")
		}
	}
	f.Details = []string{"So they were not used to settle anything that the packets leave open."}
	return f, f.Count > 0
}
