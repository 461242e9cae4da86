package htmlview

import (
	"fmt"
	"html/template"
	"slices"
	"strings"

	"github.com/roce-pcap/roce-pcap/internal/finding"
	"github.com/roce-pcap/roce-pcap/internal/human"
	"github.com/roce-pcap/roce-pcap/internal/report"
	"github.com/roce-pcap/roce-pcap/internal/rules"
)

// page is what page.html lays out.
type page struct {
	Policy string
	Style  template.CSS
	Script template.JS

	Version, Command string
	Verdict          report.Verdict
	Scope, Limits    []string
	Chains           []*chain
	Findings         []card
	MoreFindings     string
	Sections         []section
}

// ShortScope says that the scope fits under the headline. A longer one would push the findings off the screen.
func (p page) ShortScope() bool { return len(p.Scope) <= 3 }

// card is a finding, with its proof in lines and links to its pictures.
type card struct {
	finding.Finding
	Anchor, Where string
	Proof         []report.Block
	Links         []target
}

// target is something on the page that can be linked to.
type target struct{ Anchor, Title string }

func pageOf(r *report.Report, b bounds) page {
	css, js := unixLines(style), unixLines(script)
	p := page{
		Policy: policy(css, js), Style: template.CSS(css), Script: template.JS(js),
		Version: r.Version, Command: r.Command, Verdict: r.Verdict,
		Scope: b.list(r.Verdict.Scope), Limits: b.list(r.Verdict.Limits),
		Chains: chainsOf(r), Sections: sectionsOf(r, b),
	}
	for _, c := range p.Chains {
		c.Links = head(c.Links, 2*b.items+1)
	}
	for i, f := range head(r.Findings, b.items) {
		f.Details = b.list(f.Details)
		p.Findings = append(p.Findings, card{f, findingAnchor(i), whereOf(f), proofOf(f.Evidence, b), linksOf(r, i, p.Sections)})
	}
	if more := len(r.Findings) - b.items; more > 0 {
		p.MoreFindings = leftOut(more, "finding")
	}
	return p
}

func (b bounds) list(lines []string) []string {
	if more := len(lines) - b.items; more > 0 {
		return append(slices.Clone(lines[:b.items]), leftOut(more, "line"))
	}
	return lines
}

func leftOut(n int, noun string) string {
	return "This page leaves out " + human.Count(n, "more "+noun) + ", which --format json has."
}

func findingAnchor(i int) string { return fmt.Sprintf("finding-%d", i+1) }
func traceAnchor(i int) string   { return fmt.Sprintf("psn-%d", i+1) }

func whereOf(f finding.Finding) string {
	switch {
	case len(f.Hop) > 0:
		return "between " + human.List(f.Hop, 2)
	case f.Point != "":
		return "at " + f.Point
	}
	return ""
}

func proofOf(e finding.Evidence, b bounds) []report.Block {
	const reportsCited = 8
	var proof []report.Block
	for _, group := range head(report.GroupFrames(e.Frames), b.items) {
		var cited []string
		for _, frame := range group {
			cited = append(cited, fmt.Sprintf("%d (%s)", frame.Number, frame.Note))
		}
		proof = append(proof, report.Block{Label: "Frames", Text: group[0].File + ": " + human.List(cited, b.items)})
	}
	for _, line := range []report.Block{
		{Label: "Wireshark", Text: e.Filter, Verbatim: true},
		{Label: "Counters", Text: strings.Join(e.Counters, "; ")},
		{Label: "Reports", Text: human.List(e.Reports, reportsCited)},
	} {
		if line.Text != "" {
			proof = append(proof, line)
		}
	}
	return proof
}

// linksOf leads from a finding to its own plots, and to the sections that bear on it.
func linksOf(r *report.Report, index int, sections []section) []target {
	var links []target
	for _, s := range sections {
		for _, f := range s.Figures {
			if f.Back == findingAnchor(index) {
				links = append(links, target{f.Anchor, f.Link})
			}
		}
	}
	for _, anchor := range relatedSections(r.Findings[index]) {
		if i := slices.IndexFunc(sections, func(s section) bool { return s.Anchor == anchor }); i >= 0 {
			links = append(links, sections[i].target)
		}
	}
	return links
}

func relatedSections(f finding.Finding) []string {
	var anchors []string
	if len(f.Hop) > 0 {
		anchors = append(anchors, "path")
	}
	if len(f.Evidence.Counters) > 0 {
		anchors = append(anchors, "counters")
	}
	switch f.ID {
	case rules.NotECT, rules.QoSMismatch, rules.QoSInconsistent, rules.DCBXMismatch, rules.OverlayHidesECN,
		rules.DSCPRemarked, rules.PCPRemarked, rules.ECNCleared:
		return append(anchors, "classes", "fleet")
	case rules.CEWithoutCNP, rules.CNPIgnored, rules.CNPLost,
		rules.PFCStorm, rules.PFCIgnored, rules.PFCWrongPriority, rules.PFCWithoutECN, rules.GlobalPause:
		return append(anchors, "timeline", "congestion", "fleet")
	}
	return append(anchors, "timeline", "fleet")
}
