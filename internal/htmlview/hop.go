package htmlview

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/roce-pcap/roce-pcap/internal/compare"
	"github.com/roce-pcap/roce-pcap/internal/human"
	"github.com/roce-pcap/roce-pcap/internal/report"
)

// isChain reports whether the hops are few, and follow one another without a fork.
func isChain(hops []compare.Hop) bool {
	const longest = 4
	for i := 1; i < len(hops); i++ {
		if hops[i].From != hops[i-1].To {
			return false
		}
	}
	return 0 < len(hops) && len(hops) <= longest
}

// hopLink says how a hop stands, and what crossed it.
func hopLink(r *report.Report, index int) link {
	const named = 3
	hop, l := &r.Hops[index], link{State: working, Name: "no fault found", Plot: report.HopPlot(index)}
	switch standing, ids := report.StandingOf(hop, r.Findings); standing {
	case report.HopFaulty:
		l.State, l.Name = broken, human.List(slices.Compact(ids), named)
	case report.HopUnsure:
		l.State, l.Name = unknown, cmp.Or(human.List(slices.Compact(ids), named), "loss here or before")
	case report.HopOK:
	}
	for _, d := range hop.Directions() {
		if d.Matched+d.Lost > 0 {
			l.Notes = append(l.Notes, d.Upstream+" to "+d.Downstream+": "+directionNote(d))
		}
	}
	return l
}

func directionNote(d *compare.Direction) string {
	entered := d.Matched + d.Lost + d.CaptureMissed // the packets that were judged on their way in
	facts := []string{fmt.Sprintf("%s of %s lost", human.Number(d.Lost), human.Number(entered))}
	for _, count := range []struct {
		n    uint64
		what string
	}{
		{d.Unplaced, "lost here or on the hop before"}, {d.Reordered, "reordered"}, {d.Corrupted, "corrupted"}, {d.Trimmed, "trimmed"}, {d.DSCPChanged, "DSCP changed"},
		{d.PCPChanged, "PCP changed"}, {d.ECNCleared, "ECN cleared"}, {d.CEMarked, "marked CE"},
	} {
		if count.n > 0 {
			facts = append(facts, human.Number(count.n)+" "+count.what)
		}
	}
	if d.Delay != nil && !d.DelayRelative {
		facts = append(facts, "median delay "+human.Duration(d.Delay.P50))
	}
	return strings.Join(facts, ", ")
}
