package report

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/internal/compare"
	"github.com/roce-pcap/roce-pcap/internal/finding"
	"github.com/roce-pcap/roce-pcap/internal/human"
	"github.com/roce-pcap/roce-pcap/internal/render"
	"github.com/roce-pcap/roce-pcap/internal/rules"
)

// PathPart is what compare adds to a report.
type PathPart struct {
	Hops []compare.Hop `json:"hops,omitempty"`
	// Bypasses are the stretches between points that are not neighbours, for
	// the connections that the points between them never saw.
	Bypasses []compare.Hop `json:"bypasses,omitempty"`
	// PathInterrupted says that the comparison was stopped before the end.
	PathInterrupted bool `json:"interrupted,omitempty"`
}

func (r *Report) addPath(facts *rules.Facts) {
	if path := facts.Path; path != nil {
		r.PathPart, r.Legs = PathPart{Hops: path.Hops, Bypasses: path.Bypasses, PathInterrupted: path.Interrupted}, rules.PathLoop(path)
	}
}

func (p *PathPart) allHops() []compare.Hop { return slices.Concat(p.Hops, p.Bypasses) }

// writePath opens a comparison with one line for each hop.
func writePath(page *Page, r *Report) {
	hops := r.allHops()
	if len(hops) == 0 {
		return
	}
	page.Heading("Path")
	names, width := make([]string, len(hops)), 0
	for i, hop := range hops {
		if names[i] = human.Safe(hop.From + " -> " + hop.To); i >= len(r.Hops) {
			names[i] += " (bypass)"
		}
		width = max(width, utf8.RuneCountInString(names[i]))
	}
	for i := range hops {
		ink, mark, state := standingOf(&hops[i], r.Findings)
		page.Line(ink, "%-3s %-*s  %-7s  %s", mark, width, names[i], state, hopLine(&hops[i]))
	}
	page.Blank()
}

// standingOf marks a hop by the findings that lie on it.
func standingOf(hop *compare.Hop, findings []finding.Finding) (ink Ink, mark, state string) {
	if !hop.Shared() {
		return Yellow, " ? ", "UNKNOWN"
	}
	ink, mark, state = Green, "", "ok"
	for _, f := range findings {
		if len(f.Hop) != 2 || !slices.Contains(f.Hop, hop.From) || !slices.Contains(f.Hop, hop.To) {
			continue
		}
		doubt := f.ID == rules.UnexplainedGap || f.ID == rules.PartialAnalysis
		if doubt {
			ink, mark, state = Yellow, " ? ", "UNSURE"
		} else if f.Severity != finding.Info {
			return Red, ">>>", "FAULT"
		}
	}
	return ink, mark, state
}

// hopLine says what happened on a hop, or else how much crossed it unharmed.
func hopLine(hop *compare.Hop) string {
	if !hop.Shared() {
		return "no packet in common"
	}
	var parts []string
	if events := eventsOn(&hop.Forward); events != "" {
		parts = append(parts, events)
	}
	if events := eventsOn(&hop.Reverse); events != "" {
		parts = append(parts, "on the way back, "+events)
	}
	if hop.Forward.Harmed()+hop.Reverse.Harmed()+hop.Forward.Remarked()+hop.Reverse.Remarked() > 0 {
		return strings.Join(parts, "; ")
	}
	busier := &hop.Forward
	if hop.Reverse.Matched > busier.Matched {
		busier = &hop.Reverse
	}
	matched := human.Count(hop.Forward.Matched+hop.Reverse.Matched, "packet") + " matched"
	if delay := busier.Delay; delay != nil && !busier.DelayRelative {
		matched += fmt.Sprintf(", delay %s (p99 %s)", human.Duration(delay.P50), human.Duration(delay.P99))
	}
	return strings.Join(append([]string{matched}, parts...), "; ")
}

func eventsOn(d *compare.Direction) string {
	var events []string
	for _, e := range []struct {
		count uint64
		what  string
	}{
		{d.Lost, "lost"}, {d.Corrupted, "corrupted"}, {d.Trimmed, "trimmed"}, {d.Reordered, "reordered"}, {d.Duplicated, "duplicated"},
		{d.DSCPChanged, "DSCP rewritten"}, {d.PCPChanged, "PCP rewritten"}, {d.ECNCleared, "ECN cleared"}, {d.CEMarked, "marked CE"},
	} {
		if e.count > 0 {
			events = append(events, human.Number(e.count)+" "+e.what)
		}
	}
	return strings.Join(events, ", ")
}

// maxChangeRows bounds the table of markings, which JSON has in full.
const maxChangeRows = 20

// writeHops gives the figures of each hop.
func writeHops(page *Page, r *Report) {
	var counts, changes [][]string
	relative := false
	for _, hop := range r.allHops() {
		for _, d := range hop.Directions() {
			name := d.Upstream + " -> " + d.Downstream
			if d.Matched > 0 {
				counts, relative = append(counts, directionRow(name, d)), relative || d.DelayRelative
			}
			for _, c := range d.Changes {
				changes = append(changes, []string{name, c.Text(), rules.CountRole(c.Packets, c.Role)})
			}
		}
	}
	if len(counts) == 0 {
		return
	}
	page.Heading("Hops")
	page.Table([]string{"Direction", ">Matched", ">Lost", ">Uncaptured", ">Unjudged", ">Delay min", ">p50", ">p99", ">max"}, counts)
	if relative {
		page.Paragraph(Plain, "  ", "+ is the delay above the least one: with one direction, the clocks' offset is unknown.")
	}
	if len(changes) > 0 {
		shown := page.RowsShown(len(changes), maxChangeRows)
		page.Heading("Markings changed")
		page.Table([]string{"Direction", "Change", "On"}, changes[:shown])
		if shown < len(changes) {
			page.Line(Plain, "  and %s more, which --format json lists", human.Number(len(changes)-shown))
		}
	}
	if !page.In(render.Browser) { // the other views give the loop a section of its own
		writePathLoop(page, r)
	}
}

// writePathLoop shows the congestion loop across the points; in a terminal, only if one saw it at work.
// A path has one set of legs, and no one point's timing or timeline to go with them.
func writePathLoop(page *Page, r *Report) {
	path := &Report{Legs: r.Legs, Result: &analyze.Result{}}
	for _, point := range r.Points {
		path.Totals.CNP += point.Totals.CE + point.Totals.CNP
	}
	if path.Totals.CNP > 0 || page.In(render.Browser) {
		writeLoop(page, path)
	}
}

func directionRow(name string, d *compare.Direction) []string {
	row := []string{name, human.Number(d.Matched), human.Number(d.Lost), human.Number(d.CaptureMissed + d.OnlyDownstream), human.Number(d.Unjudged)}
	if d.Delay == nil {
		return append(row, "-", "-", "-", "-")
	}
	for _, delay := range []int64{d.Delay.Min, d.Delay.P50, d.Delay.P99, d.Delay.Max} {
		text := human.Duration(delay)
		if d.DelayRelative && delay >= 0 {
			text = "+" + text
		}
		row = append(row, text)
	}
	return row
}

// describePath says how the clocks were tied, and what the comparison cannot show.
func describePath(r *Report, v *Verdict) {
	if len(r.Hops) == 0 {
		return
	}
	var judged, unjudged uint64
	for _, hop := range r.allHops() {
		if !hop.Shared() {
			continue
		}
		v.Scope = append(v.Scope, clockLine(&hop))
		for _, d := range hop.Directions() {
			judged, unjudged = judged+d.Matched+d.Lost+d.CaptureMissed, unjudged+d.Unjudged
		}
	}
	if unjudged > 0 {
		v.Limits = append(v.Limits, fmt.Sprintf("Unjudged: %s (%s) lay outside what both ends of a hop captured.",
			human.Count(unjudged, "packet"), human.Percent(unjudged, unjudged+judged)))
	}
	v.Limits = append(v.Limits, fmt.Sprintf("Outside %s to %s: a fault there can be seen, but not placed on a hop.", r.Hops[0].From, r.Hops[len(r.Hops)-1].To))
	if slices.ContainsFunc(r.Points, func(p Point) bool { return 2*p.Totals.ICRCChecked < p.Totals.RoCEFrames }) {
		v.Limits = append(v.Limits, "Corruption: most frames are cut short, so their ICRC cannot be checked.")
	}
	if slices.ContainsFunc(r.Points, func(p Point) bool { return p.Capture.Excerpt }) {
		v.Limits = append(v.Limits, "Excerpts: frames were left out on purpose, so only a loss that drew a NAK or a resend is blamed on a hop.")
	}
}

func clockLine(hop *compare.Hop) string {
	s := fmt.Sprintf("Clocks: %s's offset from %s is unknown, since they share one direction only", hop.To, hop.From)
	if offset := hop.ClockOffset; offset.Known {
		side := "ahead of"
		if offset.Value < 0 {
			side = "behind"
		}
		s = fmt.Sprintf("Clocks: %s is %s %s %s, to within %s", hop.To, human.Duration(max(offset.Value, -offset.Value)), side, hop.From,
			human.Duration(hop.ClockUncertainty.Value))
	}
	if hop.ClockDrift.Known {
		s += fmt.Sprintf("; it drifts by %+.1f ppm", hop.ClockDrift.Value)
	}
	if hop.DriftUncertainty.Known {
		s += fmt.Sprintf(", to within %.1f", hop.DriftUncertainty.Value)
	}
	return s + "."
}
