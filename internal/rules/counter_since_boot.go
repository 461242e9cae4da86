package rules

import (
	"cmp"
	"slices"

	"github.com/roce-pcap/roce-pcap/internal/counters"
	"github.com/roce-pcap/roce-pcap/internal/finding"
	"github.com/roce-pcap/roce-pcap/internal/human"
)

// sinceBoot makes a check that notes the totals of some events in the dumps that have no earlier twin. They have no date, so none is a fault.
func sinceBoot(id string, events ...counters.Event) Check {
	return fromCounters(func(facts *Facts) []finding.Finding {
		totals := movedBy(facts.Parties, func(rows []counters.Row) (t counters.Total) {
			for _, row := range rows {
				if row.State == counters.SinceBoot && row.After.Value > 0 && slices.Contains(events, row.Event) {
					t.Count, t.Rows = max(t.Count, row.After.Value), append(t.Rows, row)
				}
			}
			slices.SortStableFunc(t.Rows, func(a, b counters.Row) int { return cmp.Compare(b.After.Value, a.After.Value) })
			return t
		})
		if len(totals) == 0 {
			return nil
		}
		f := counterFinding(id, finding.Info, totals)
		row := totals[0].Rows[0]
		f.Summary = "Since boot or the last clear, " + countedPlace(totals[0].party, row) + " counted " + human.Number(row.After.Value) +
			" in " + row.Label() + " (" + row.Meaning + ")."
		f.Details = []string{"One dump does not say when, so this may be old."}
		f.Next = "While the job runs, save the same command again on " + totals.names() + ", and give both dumps."
		return []finding.Finding{f}
	})
}

// pastStorms notes the storms since boot, unless one is going on and so has its own finding.
func pastStorms(facts *Facts) []finding.Finding {
	if len(raisedAt(facts.Parties, counters.StormActive)) > 0 {
		return nil
	}
	return sinceBoot(PFCStorm, counters.StormDetected, counters.NICStall)(facts)
}
