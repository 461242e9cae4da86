package htmlview

import (
	"fmt"
	"html/template"

	"github.com/roce-pcap/roce-pcap/internal/human"
	"github.com/roce-pcap/roce-pcap/internal/plots"
	"github.com/roce-pcap/roce-pcap/internal/render"
	"github.com/roce-pcap/roce-pcap/internal/report"
)

// page is what page.html lays out: the report's document, and the pictures that only HTML has.
type page struct {
	Policy   string
	Style    template.CSS
	Script   template.JS
	Headline string

	Verdict  template.HTML
	Totals   []total
	Graph    *graph
	Chains   []*chain
	Sections []section
	Plotted  bool
	// longest is the most rows of a table or list.
	longest int
}

// section is one part of the document below the verdict.
type section struct {
	ID, Title string
	Body      template.HTML
	Heat      []heatMap
	// Plots, if set, are drawn by the script. Stills and the body stand in for them without it.
	Plots  *plots.Plots
	Stills []still
	Note   string
}

func pageOf(r *report.Report, p *plots.Plots, rows, plotted int) (*page, error) {
	document := report.Document(r, render.Style{Medium: render.Browser, Rows: rows})
	content := &page{Headline: r.Verdict.Headline, Totals: totalsOf(r), Graph: graphOf(r), Chains: chainsOf(r), longest: document.Longest()}
	for _, part := range document.Sections() {
		body, err := part.HTML(rows)
		if err != nil {
			return nil, err
		}
		s := section{ID: part.ID, Title: part.Title, Body: body}
		switch {
		case part.ID == report.VerdictSection:
			content.Verdict = body
			continue
		case part.ID == report.FleetSection:
			s.Heat = heatMaps(r.Fleet)
		case part.ID == report.PlotsSection && len(p.Points) > 0:
			content.Plotted = true
			s.Plots, s.Stills, s.Note = p.Worst(plotted), stillsOf(r, p), plotsNote(r, p, plotted)
		}
		if s.Body != "" || s.Heat != nil || s.Plots != nil {
			content.Sections = append(content.Sections, s)
		}
	}
	return content, nil
}

func (p *page) documentSize() (size int) {
	for _, s := range p.Sections {
		size += len(s.Body)
	}
	return size
}

// plotsNote says which plots are missing, and how to get them.
func plotsNote(r *report.Report, p *plots.Plots, plotted int) string {
	var most uint64
	for _, point := range r.Captures() {
		most = max(most, point.Totals.Connections)
	}
	switch {
	case p.Missing != "":
		return "No connection is plotted: " + p.Missing + "."
	case uint64(plotted) < most:
		return fmt.Sprintf("The worst %s of %s are plotted. For another, run again with --qp or --host.", human.Number(plotted), human.Count(most, "connection"))
	}
	return ""
}
