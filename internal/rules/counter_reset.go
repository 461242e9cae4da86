package rules

import (
	"fmt"
	"slices"

	"github.com/roce-pcap/roce-pcap/internal/counters"
	"github.com/roce-pcap/roce-pcap/internal/finding"
	"github.com/roce-pcap/roce-pcap/internal/human"
)

// CounterReset is the ID of this finding.
const CounterReset = "counter-reset"

func counterResetRule() Rule {
	return Rule{
		ID:      CounterReset,
		Title:   "A counter fell",
		Meaning: "The counter was reset between the two dumps, or the files are swapped. It has no delta, and the device's other deltas may be too low.",
		Test: "A counter fell, or a switch says that it was cleared in between. A known 32-bit counter that went from the top quarter " +
			"of its range to the bottom quarter has wrapped instead, and known gauges may fall. If only a few counters of unknown " +
			"meaning fell, they may be gauges too, and the finding is info.",
		Next: "Give the earlier dump first. If the order is right, look for a reboot, driver reload or counter clear between " +
			"the two, and take both again.",
		Checks: []Check{fromCounters(countedResets)},
	}
}

func countedResets(facts *Facts) []finding.Finding {
	var findings []finding.Finding
	for _, party := range facts.Parties {
		if party.Reordered {
			findings = append(findings, finding.Finding{ID: CounterReset, Severity: finding.Info, Point: party.Point, Hosts: partyHosts(party), Count: 1, Alone: true,
				Summary: fmt.Sprintf("The dumps of %s were taken in the order in which their counters rise, which is against their names.", party.Name()),
				Details: []string{"If the names are right, the counters were reset in between, and these deltas mean nothing."}})
		}
		fell := counters.Total{Rows: where(party.Rows, func(row counters.Row) bool { return row.State == counters.Reset })}
		if fell.Count = uint64(len(fell.Rows)); fell.Count == 0 {
			continue
		}
		rose := sumOver(party.Rows, func(row counters.Row) uint64 { return one(row.State != counters.Reset && row.Moved()) })
		known := slices.ContainsFunc(fell.Rows, func(row counters.Row) bool { return row.Event != "" })
		f := counterFinding(CounterReset, finding.Warning, partyTotals{{party, fell}})
		f.Summary = fmt.Sprintf("%s of %s fell or got cleared between the two dumps, so there is no delta to show.", human.Count(fell.Count, "counter"), party.Name())
		f.Alone = true
		switch {
		case party.Swapped:
			f.Details = []string{"The second dump is dated before the first: the files are swapped."}
		case rose == 0:
			f.Details = []string{"None rose, so the files may be swapped."}
		case !slices.ContainsFunc(fell.Rows, func(row counters.Row) bool { return row.Device != counters.Kernel }):
			f.Severity, f.Details = finding.Info, []string{"Only nstat's fell, and without -a it prints the change since it last ran."}
			f.Next = "Take both again with nstat -az, or keep the command line in the files."
		case !known && fell.Count < rose:
			f.Severity, f.Details = finding.Info, []string{"Their meaning is not known and most others rose, so they may be gauges."}
		default:
			f.Details = []string{"After a reset, the counters that rose may show too little."}
		}
		findings = append(findings, f)
	}
	return findings
}
