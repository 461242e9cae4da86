package report

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/capture"
	"github.com/roce-pcap/roce-pcap/internal/compare"
	"github.com/roce-pcap/roce-pcap/internal/finding"
	"github.com/roce-pcap/roce-pcap/internal/human"
	"github.com/roce-pcap/roce-pcap/internal/render"
	"github.com/roce-pcap/roce-pcap/internal/rules"
)

// PathPart is what a comparison of capture points adds to a report.
type PathPart struct {
	// Hops has a row for each two points that traffic passes one after the other.
	Hops []compare.Hop `json:"hops,omitzero"`
	// PathInterrupted says that the comparison was stopped before the end.
	PathInterrupted bool `json:"interrupted,omitempty"`
	// Places has, for each of the report's points, its clock and the test of which frames are its own.
	Places []compare.Place `json:"-"`
}

func (r *Report) addPath(facts *rules.Facts) {
	path := facts.Path
	if path == nil {
		return
	}
	r.PathPart, r.Legs = PathPart{Hops: append([]compare.Hop{}, path.Hops...), PathInterrupted: path.Interrupted, Places: path.Points}, rules.PathLoop(path)
	// What was given as one capture has that capture's totals too.
	if !slices.ContainsFunc(path.Points, func(p compare.Place) bool { return p.Given > 0 }) {
		r.Result = path.Whole
	}
}

// OwnFrames narrows a source of a point's inputs to the frames that were taken at that point. They keep their IDs.
func (p *PathPart) OwnFrames(point string, source capture.Source) capture.Source {
	for _, place := range p.Places {
		if place.Name == point {
			return place.Narrow(source)
		}
	}
	return source
}

// writePath opens a comparison with one line for each hop, under a drawing if the path forks.
func writePath(page *render.Page, r *Report) {
	if len(r.Hops) == 0 {
		return
	}
	page.Heading("Path")
	if drawing := drawLayers(r.Hops); len(drawing) > 1 && utf8.RuneCountInString(drawing[0]) < page.Width()-4 {
		for _, line := range drawing {
			page.Line(render.Plain, "    %s", line)
		}
		page.Blank()
	}
	names, loads, nameWidth, loadWidth := make([]string, len(r.Hops)), make([]string, len(r.Hops)), 0, 0
	for i := range r.Hops {
		names[i], loads[i] = human.Safe(r.Hops[i].From+" -> "+r.Hops[i].To), HopLoad(r.Hops, i)
		nameWidth, loadWidth = max(nameWidth, utf8.RuneCountInString(names[i])), max(loadWidth, len(loads[i]))
	}
	for i := range r.Hops {
		ink, mark := render.Green, ""
		standing, _ := StandingOf(&r.Hops[i], r.Findings)
		switch standing {
		case HopFaulty:
			ink, mark = render.Red, ">>>"
		case HopUnsure:
			ink, mark = render.Yellow, " ? "
		}
		page.Line(ink, "%-3s %-*s  %-6s  %*s  %s", mark, nameWidth, names[i], standing, loadWidth, loads[i], hopLine(&r.Hops[i]))
	}
	page.Blank()
}

// Standing is the verdict on one hop.
type Standing string

// The standings.
const (
	HopOK     Standing = "ok"
	HopUnsure Standing = "UNSURE"
	HopFaulty Standing = "FAULT"
)

// StandingOf judges a hop by the findings that lie on it, and returns the IDs of those that decided.
func StandingOf(hop *compare.Hop, findings []finding.Finding) (Standing, []string) {
	var faults, doubts []string
	for _, f := range findings {
		switch {
		case len(f.Hop) != 2 || !slices.Contains(f.Hop, hop.From) || !slices.Contains(f.Hop, hop.To):
		case f.ID == rules.UnexplainedGap || f.ID == rules.PartialAnalysis:
			doubts = append(doubts, f.ID)
		case f.Severity != finding.Info:
			faults = append(faults, f.ID)
		}
	}
	if len(faults) > 0 {
		return HopFaulty, faults
	} else if len(doubts) > 0 || hop.Forward.Unplaced+hop.Reverse.Unplaced > 0 {
		return HopUnsure, doubts
	}
	return HopOK, nil
}

// hopLine says what happened on a hop, or else how much crossed it unharmed.
func hopLine(hop *compare.Hop) string {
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
		{d.Lost, "lost"}, {d.Unplaced, "lost here or on the hop before"},
		{d.Corrupted, "corrupted"}, {d.Trimmed, "trimmed"}, {d.Reordered, "reordered"}, {d.Duplicated, "duplicated"},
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
func writeHops(page *render.Page, r *Report) {
	writePoints(page, r)
	var counts, changes [][]string
	relative := false
	for _, hop := range r.Hops {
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
		page.Paragraph(render.Plain, "  ", "+ is the delay above the least one: with one direction, the clocks' offset is unknown.")
	}
	const clocksShown = 8
	for _, hop := range r.Hops[:page.RowsShown(len(r.Hops), clocksShown)] {
		page.Paragraph(render.Plain, "  ", clockLine(&hop))
	}
	if len(changes) > 0 {
		shown := page.RowsShown(len(changes), maxChangeRows)
		page.Heading("Markings changed")
		page.Table([]string{"Direction", "Change", "On"}, changes[:shown])
		if shown < len(changes) {
			page.Line(render.Plain, "  and %s more, which --format json lists", human.Number(len(changes)-shown))
		}
	}
	if !page.In(render.Browser) && r.Result == nil { // the other views give the loop a section of its own
		writePathLoop(page, r)
	}
}

// writePathLoop shows the congestion loop across the points; in a terminal, only if one saw it at work.
// A path has one set of legs, and no one point's timing or timeline to go with them.
func writePathLoop(page *render.Page, r *Report) {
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

// describePath says what the comparison cannot show.
func describePath(r *Report, v *Verdict) {
	if len(r.Points) > listedPoints { // the scope begins with a line for each
		v.Scope = slices.Replace(v.Scope, 0, len(r.Points), scopeOfPoints(r))
	}
	if len(r.Hops) == 0 {
		return
	}
	var judged, unjudged, lost uint64
	for _, hop := range r.Hops {
		for _, d := range hop.Directions() {
			judged, unjudged, lost = judged+d.Matched+d.Lost+d.CaptureMissed, unjudged+d.Unjudged, lost+d.Lost
		}
	}
	if unjudged > 0 && v.Coverage.Complete { // or else the coverage says so
		v.Limits = append(v.Limits, fmt.Sprintf("Unjudged: %s (%s) lay outside what both ends of a hop captured.",
			human.Count(unjudged, "packet"), human.Percent(unjudged, unjudged+judged)))
	}
	if r.Result != nil {
		return // the limits of one capture have been given
	}
	if lost > 0 && slices.ContainsFunc(r.Points, func(p Point) bool { return 2*p.Totals.ICRCChecked < p.Totals.RoCEFrames }) {
		v.Limits = append(v.Limits, "Corruption: most frames are cut short, so their ICRC cannot be checked.")
	}
	if slices.ContainsFunc(r.Points, func(p Point) bool { return p.Capture.Excerpt }) {
		v.Limits = append(v.Limits, "Excerpts: frames were left out on purpose, so only a loss that drew a NAK or a resend is blamed on a hop.")
	}
}

func clockLine(hop *compare.Hop) string {
	s := fmt.Sprintf("Clocks: %s's offset from %s is unknown, since they share one direction only", hop.To, hop.From)
	if offset := hop.ClockOffset; offset.Known && offset.Value == 0 && hop.ClockUncertainty.Value == 0 {
		s = fmt.Sprintf("Clocks: %s and %s have the same", hop.From, hop.To)
	} else if offset.Known {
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
