package rules

import (
	"fmt"
	"slices"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/internal/compare"
	"github.com/roce-pcap/roce-pcap/internal/finding"
	"github.com/roce-pcap/roce-pcap/internal/human"
)

// PathFacts holds the comparison of the capture points, if there are several.
type PathFacts struct {
	Path *compare.Result
	// Uncompared counts the points of a stream that showed them too late to be read again.
	Uncompared int
}

// SetPath takes a comparison, and its points as the captures.
func (f *Facts) SetPath(r *compare.Result) {
	f.Path, f.Captures = r, nil
	for _, p := range r.Points {
		f.Captures = append(f.Captures, Point{Name: p.Name, Result: p.Result})
	}
}

func judgedOn(hop *compare.Hop) (judged uint64) {
	for _, d := range hop.Directions() {
		judged += d.Matched + d.Lost + d.Unplaced + d.CaptureMissed + d.OnlyDownstream
	}
	return judged
}

// outsideOf counts the packets that passed one of a hop's points while the other was not capturing, and all its packets.
func outsideOf(hop *compare.Hop) (outside, all uint64) {
	for _, d := range hop.Directions() {
		outside, all = outside+d.Unjudged-d.OtherPath-d.OverLimit, all+d.Unjudged
	}
	return outside, all + judgedOn(hop)
}

// mostlyUnjudged reports whether a hop left more packets unjudged than it judged. Captures that are started by
// hand never cover the same time, and each point still judges the rest alone, so less than that is no gap.
func mostlyUnjudged(hop *compare.Hop) bool {
	return hop.Forward.Unjudged+hop.Reverse.Unjudged > judgedOn(hop)
}

// omitUnshared takes the traffic between hosts that cross no hop. Its point judges it alone, if it is answered there.
// Reliable traffic whose answers no point saw may have met any fault beyond the hops.
func (j *pathJudge) omitUnshared(a *finding.Account) {
	var answered, unanswered uint64
	var oneWay *analyze.Flow
	for _, p := range j.points {
		for i := range p.Flows {
			flow := &p.Flows[i]
			back, trip := p.flows[flow.Reverse()], j.journey(flow.Route)
			switch {
			case len(trip.crossings) > 0:
				seenWhole := slices.ContainsFunc(trip.points, func(p *pathPoint) bool { return p.byHosts[trip.route].ReturnFrames > 0 })
				if flow.Reliable && flow.Frames >= shortFlow && !seenWhole && oneWay == nil {
					oneWay = flow
				}
			case back != nil && (flow.Reliable || back.Reliable):
				answered += flow.Frames
			default:
				unanswered += flow.Frames
			}
		}
	}
	if oneWay != nil {
		a.Block("one-direction", "no point saw the answers to the traffic "+fromTo(oneWay.Route)+", so only its hops were judged")
	}
	a.Read += answered + unanswered
	a.Omit("one-point", answered, finding.Harmless, "they passed only one point, which judged them alone")
	a.Omit("unproven", unanswered, finding.Counts, human.Count(unanswered, "packet")+" passed only one point, where no ACK proves their delivery")
}

func (p PathFacts) accounts(facts *Facts) []finding.Account {
	a := finding.Account{Stage: "comparison", Unit: "packet"}
	if p.Uncompared > 0 {
		a.Block("uncompared", "the stream holds several capture points, which were not compared")
		return []finding.Account{a}
	} else if p.Path == nil {
		return nil
	}
	for i := range p.Path.Hops {
		hop := &p.Path.Hops[i]
		outside, all := outsideOf(hop)
		a.Read, a.Judged = a.Read+all, a.Judged+judgedOn(hop)
		effect, other, over := finding.Harmless, hop.Forward.OtherPath+hop.Reverse.OtherPath, hop.Forward.OverLimit+hop.Reverse.OverLimit
		if mostlyUnjudged(hop) {
			effect = finding.Blocks
		}
		unanswered := hop.Forward.Unanswered + hop.Reverse.Unanswered
		outside, other = outside-min(outside, unanswered-min(unanswered, other)), other-min(other, unanswered)
		omit := func(reason string, count uint64, effect finding.Effect, why string) {
			a.Omit(reason, count, effect, fmt.Sprintf("%s of the packets at %s and %s %s", human.Percent(count, all), hop.From, hop.To, why))
		}
		omit("unjudged", outside, effect, "passed while only one of them was capturing")
		omit("other-path", other, effect, "belong to connections that only one of them saw")
		omit("unanswered", unanswered, finding.Counts, "belong to connections that passed one of them, and were never answered")
		omit("over-limit", over, finding.Counts, "lay at a clock step, or past the comparison's limits")
		if marks := hop.Forward.MarksInDoubt + hop.Reverse.MarksInDoubt; marks > 0 {
			a.Block("marks-in-doubt", "one merged file cannot show whether the hop set or cleared "+human.Count(marks, "CE mark")+"; give each end's own file")
		}
	}
	for _, d := range facts.path.directions {
		var doubted, data uint64
		for flow, absence := range d.absences {
			doubted, data = doubted+absence.doubted, data+one(absence.doubted > 0 && absence.dropped == 0)*lostOf(flow, analyze.RoleData)
		}
		effect := finding.Counts // the next ACK or CNP does the work of one that was lost
		if data > 0 {
			effect = finding.Blocks
		}
		a.Judged -= doubted
		a.Omit("absent", doubted, effect, fmt.Sprintf("%s passed %s and not %s, whose capture may have missed them", human.Count(doubted, "packet"), d.Upstream, d.Downstream))
	}
	facts.path.omitUnshared(&a)
	if slices.ContainsFunc(p.Path.Points, func(p compare.Place) bool { return p.Capture.Excerpt }) {
		a.Block("excerpt", "these files are only excerpts")
	}
	if p.Path.Interrupted {
		a.Block("interrupted", "only part of the input was compared")
	}
	if len(p.Path.Hops) == 0 {
		a.Block("no-hop", "the capture points have no packet in common")
	}
	return []finding.Account{a}
}
