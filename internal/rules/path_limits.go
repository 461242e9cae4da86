package rules

import (
	"fmt"

	"github.com/roce-pcap/roce-pcap/internal/compare"
	"github.com/roce-pcap/roce-pcap/internal/finding"
	"github.com/roce-pcap/roce-pcap/internal/human"
)

// PointOrder is the ID of this finding.
const PointOrder = "point-order"

func pointOrderRule() Rule {
	return Rule{
		ID:      PointOrder,
		Title:   "The points were not given in path order",
		Meaning: "That does no harm, as the order is found from the packets. If it is a surprise, two files may have been swapped.",
		Test: "With three points or more, TTLs or round-trip times show that a point does not lie between " +
			"its neighbours. The points are then compared in the order that the traffic passes them.",
		Next:   "Check that each file has the name of the point where it was captured.",
		Checks: []Check{ofPath((*pathJudge).pointOrder)},
	}
}

// OtherPath is the ID of this finding.
const OtherPath = "other-path"

func otherPathRule() Rule {
	return Rule{
		ID:      OtherPath,
		Title:   "Some connections were seen at only one end of a hop",
		Meaning: "They may have taken another path, or a capture filter left them out. They are not judged on this hop.",
		Test: "One point holds packets to a queue pair and no point after it does, though other connections of the same hosts go on. " +
			"Traffic between hosts that only one of the points serves is not counted.",
		Next:   "If they should cross this hop, capture on every member of the bond or ECMP group.",
		Checks: []Check{ofPath((*pathJudge).otherPaths)},
	}
}

// pathNote starts a note on what limits the comparison itself. The hop may be nil.
func pathNote(id string, count uint64, hop *compare.Hop, format string, args ...any) finding.Finding {
	f := finding.Finding{ID: id, Severity: finding.Info, Count: count, Summary: fmt.Sprintf(format, args...), Alone: true}
	if hop != nil {
		f.Hop = []string{hop.From, hop.To}
	}
	return f
}

func (j *pathJudge) pointOrder() []finding.Finding {
	if !j.Reordered {
		return nil
	}
	names := each(j.Points, func(p compare.Place) string { return p.Name })
	return []finding.Finding{pathNote(PointOrder, 1, nil, "The traffic passes the points in the order %s, so they were compared in that order.", human.List(names, compare.MaxPoints))}
}

func (j *pathJudge) unjudged() (found []finding.Finding) {
	if j.Interrupted {
		f := pathNote(PartialAnalysis, 1, nil, "The comparison was interrupted. The hops cover only the packets compared by then.")
		f.Next = "Run it again to the end, or select a part with --host or --qp."
		return []finding.Finding{f}
	}
	for _, hop := range j.Hops {
		if n := hop.Forward.OverLimit + hop.Reverse.OverLimit; n > 0 {
			f := pathNote(PartialAnalysis, n, &hop, "%s between %s and %s could not be judged: they lay at a clock step, or past the limits on waiting packets or connections.",
				human.Count(n, "packet"), hop.From, hop.To)
			f.Severity = severityIf(n*underminingShare >= hop.Forward.Matched+hop.Reverse.Matched, finding.Warning, finding.Info)
			f.Next = "Compare less at a time, with --host, --qp, --from or --to."
			found = append(found, f)
		}
		if outside, all := outsideOf(&hop); mostlyUnjudged(&hop) && outside > 0 {
			f := pathNote(PartialAnalysis, outside, &hop, "%s and %s captured at different times for the most part: %s of %s passed while only one was capturing.",
				hop.From, hop.To, human.Number(outside), human.Count(all, "packet"))
			f.Next = "Start the captures together, and stop them together."
			found = append(found, f)
		}
	}
	return found
}

func (j *pathJudge) otherPaths() (found []finding.Finding) {
	for _, hop := range j.Hops {
		if n := hop.Forward.OtherPath + hop.Reverse.OtherPath; n > 0 {
			found = append(found, pathNote(OtherPath, n, &hop, "%s belong to connections that only one of %s and %s saw. They may have taken another path, and are not counted as lost.",
				human.Count(n, "packet"), hop.From, hop.To))
		}
	}
	return found
}

func (j *pathJudge) clockJumps() (found []finding.Finding) {
	for _, p := range j.points {
		if steps := j.stepsAt(p); len(steps) > 0 {
			f := pathNote(ClockStep, uint64(len(steps)), nil, "%s's clock jumped %s against its neighbour's, first by %s. The comparison allows for that.",
				p.name, human.Count(len(steps), "time"), human.Duration(steps[0].Size))
			f.Point, f.Evidence = p.name, p.evidence(nil, "", noted{steps[0].Before, "shortly before the jump"})
			found = append(found, f)
		}
	}
	return found
}
