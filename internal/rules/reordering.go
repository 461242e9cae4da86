package rules

import (
	"fmt"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/internal/finding"
	"github.com/roce-pcap/roce-pcap/internal/human"
)

// Reordering is the ID of this finding.
const Reordering = "reordering"

func reorderingRule() Rule {
	return Rule{
		ID:    Reordering,
		Title: "Packets came out of order",
		Meaning: `A receiver that wants packets in order treats a late one as lost: it sends a NAK, and the sender
goes back. The cost is that of loss, but no drop counter moves.`,
		Test: `A gap is filled, and the sender then carries on past it without repeating what followed. Beyond the
capture point, the sign is a NAK for one PSN and then for the next, with no resend in between.
It is a warning only if it cost NAKs or resends.`,
		Next: `Look for per-packet load balancing or adaptive routing on the path, a bond in round-robin mode,
or a flapping ECMP member. If spraying is intended, turn on out-of-order placement on both cards.`,
		Live:   true,
		Checks: []Check{perHop(crossing.reordered, (*pathJudge).hopReordering), perEvent(analyze.Reordering, (*judge).reordering)},
	}
}

func (j *judge) reordering(flow *analyze.Flow, t *analyze.Tally) *finding.Finding {
	where := ""
	switch t.Count {
	case t.Before:
		where = " before " + j.thisPoint()
	case t.After:
		where = " after " + j.thisPoint()
	}
	f := &finding.Finding{
		ID: Reordering, Severity: finding.Warning, Details: costOf(flow, t),
		Summary: fmt.Sprintf("%s %s came out of order%s, %s", human.Count(t.Packets, "packet"), fromTo(flow.Route), where, onConnections(t)),
	}
	switch {
	case t.NAKs > 0 || t.Resent > 0:
		f.Summary += fmt.Sprintf(", and drew %s. They were late, not lost.", human.Count(t.NAKs, "NAK"))
	case t.Unreliable > 0:
		f.Severity, f.Summary = finding.Info, f.Summary+". UC drops such a message, unless the capture did the reordering."
	default:
		f.Severity, f.Summary = finding.Info, f.Summary+", at no cost: the receiver accepts that, or the capture reordered them."
	}
	return f
}
