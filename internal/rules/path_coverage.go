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
}

// SetPath takes a comparison, and its points as the captures.
func (f *Facts) SetPath(r *compare.Result) {
	f.Path, f.Captures = r, nil
	for i, name := range r.Names {
		f.Captures = append(f.Captures, Point{Name: name, Result: r.Points[i]})
	}
}

func (p PathFacts) accounts(*Facts) []finding.Account {
	if p.Path == nil {
		return nil
	}
	a := finding.Account{Stage: "comparison", Unit: "packet"}
	var unjudged uint64
	for _, hop := range slices.Concat(p.Path.Hops, p.Path.Bypasses) {
		for _, d := range hop.Directions() {
			a.Judged, unjudged = a.Judged+d.Matched+d.Lost+d.CaptureMissed, unjudged+d.Unjudged
			if d.Lost > 0 {
				a.Block("absent", fmt.Sprintf("some packets are absent at %s, and its capture may not be to blame", d.Downstream))
			}
		}
	}
	a.Read = a.Judged + unjudged
	a.Omit("unjudged", unjudged, finding.Counts, human.Percent(unjudged, a.Read)+" of the packets lay outside what both ends of a hop captured")
	if slices.ContainsFunc(p.Path.Points, func(r *analyze.Result) bool { return r.Capture.Excerpt }) {
		a.Block("excerpt", "these files are only excerpts")
	}
	if p.Path.Interrupted {
		a.Block("interrupted", "only part of the input was compared")
	}
	return []finding.Account{a}
}
