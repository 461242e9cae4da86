package rules

import (
	"cmp"
	"fmt"

	"github.com/roce-pcap/roce-pcap/internal/finding"
	"github.com/roce-pcap/roce-pcap/internal/fleet"
	"github.com/roce-pcap/roce-pcap/internal/human"
)

// fleetNames is how many hosts or files one sentence names.
const fleetNames = 5

// FleetFacts holds many hosts' reports, merged.
type FleetFacts struct {
	Fleet *fleet.Result
	// Absent are hosts that were asked for a capture, and gave none.
	Absent []fleet.Origin
}

func (f FleetFacts) accounts(*Facts) []finding.Account {
	r := f.Fleet
	if n := uint64(len(f.Absent)); n > 0 {
		a := finding.Account{Stage: "collect", Unit: "capture", Read: n}
		a.Omit("missing", n, finding.Blocks, human.Count(n, "capture")+" did not come back")
		return []finding.Account{a}
	} else if r == nil {
		return nil
	}
	a := finding.Account{Stage: "fleet", Unit: "report", Judged: uint64(len(r.Reports) - len(r.Inconclusive))}
	a.Read = uint64(len(r.Reports) + len(r.Missing) + len(r.Duplicates) + len(r.Unreadable) + len(r.Unread))
	a.Omit("duplicate", uint64(len(r.Duplicates)), finding.Harmless, "they repeat other reports")
	a.Omit("missing", uint64(len(r.Missing)), finding.Blocks, human.Count(len(r.Missing), "node")+" gave no report")
	a.Omit("unreadable", uint64(len(r.Unreadable)), finding.Blocks, human.Count(len(r.Unreadable), "file")+" could not be used")
	a.Omit("inconclusive", uint64(len(r.Inconclusive)), finding.Blocks,
		fmt.Sprintf("%s of %s could not have shown every fault", human.Number(len(r.Inconclusive)), human.Count(len(r.Reports), "report")))
	if len(r.Unread) > 0 {
		a.Omit("unread", uint64(len(r.Unread)), finding.Blocks,
			fmt.Sprintf("%s went unread, such as %s: %s", human.Count(len(r.Unread), "file"), r.Unread[0].File, r.Unread[0].Why))
	}
	if r.OmittedFlows > 0 {
		a.Block("flow-limit", human.Count(r.OmittedFlows, "flow")+" lay past the limits of the reports or of the merge")
	}
	if r.Totals.Frames == 0 {
		a.Block("no-roce", "no report holds any RoCE traffic")
	}
	return []finding.Account{a}
}

// fromFleet runs a check on the merged reports, if there are any.
func fromFleet(check func(*fleet.Result) []finding.Finding) Check {
	return func(facts *Facts) []finding.Finding {
		if facts.Fleet == nil {
			return nil
		}
		return from(finding.Reports, check(facts.Fleet))
	}
}

// reportedCauses passes on what the reports themselves found, whatever the rule.
// One host's view of who waits for whom is partial, so that is judged anew.
func reportedCauses(r *fleet.Result) []finding.Finding {
	whole := func(c fleet.Cause) bool { return c.Worst.ID != Straggler && c.Worst.ID != Bottleneck }
	return each(where(r.Causes, whole), causeFinding)
}

func withDevice(host, device string) string {
	if device == "" {
		return host
	}
	return host + " (" + device + ")"
}

func fleetCNPLost(r *fleet.Result) []finding.Finding {
	b := r.CNP
	if len(b.Short) == 0 {
		return nil
	}
	worst := b.Short[0]
	f := finding.Finding{
		ID: CNPLost, Severity: finding.Warning,
		Summary: fmt.Sprintf("CNPs go missing between %s: at worst, %s sent %s to %s, and %s arrived.",
			human.Count(b.ShortPairs, "pair")+" of hosts", worst.To, human.Number(worst.Sent), worst.From, human.Number(worst.Arrived)),
		Details: []string{fmt.Sprintf("This rests on the %s of %s with marks or CNPs that both ends captured at the same time.",
			human.Number(b.Covered), human.Count(b.Flows, "flow"))},
	}
	for _, s := range b.Short {
		f.Count += s.Sent - s.Arrived
		f.Hosts = appendAbsent(f.Hosts, s.From, s.To)
		f.Evidence.Reports = appendAbsent(f.Evidence.Reports, s.Reports...)
	}
	return []finding.Finding{f}
}

// causeFinding stands for every report's finding of one ID, and quotes the worst.
func causeFinding(c fleet.Cause) finding.Finding {
	rule, _ := Lookup(c.Worst.ID) // a newer release may have rules that this one lacks
	title := cmp.Or(rule.Title, c.Worst.ID)
	return finding.Finding{
		ID: c.Worst.ID, Alone: true, Severity: c.Worst.Severity, Hosts: c.Hosts, Count: c.Count, Next: c.Worst.Next,
		Summary:  fmt.Sprintf("%s, at %s (%s in %s).", title, human.List(c.Hosts, fleetNames), human.Count(c.Cases, "case"), human.Count(len(c.Reports), "report")),
		Details:  []string{"The worst, as " + c.WorstAt.Name() + " saw it: " + c.Worst.Summary},
		Evidence: finding.Evidence{Filter: c.Worst.Evidence.Filter, Counters: c.Worst.Evidence.Counters, Reports: c.Reports},
	}
}
