package report

import (
	"io"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/internal/render"
)

// The sections to which the HTML page adds pictures of its own.
const (
	VerdictSection = "verdict"
	FleetSection   = "fleet"
	PlotsSection   = "plots"
)

// part writes some of a report, for some media. Neighbours with one ID share a section.
type part struct {
	id, title string
	media     render.Medium
	write     func(*render.Page, *Report)
}

// parts lists all that a report shows, in order. A part with nothing to say writes nothing.
func parts() []part {
	const (
		terminal, ticket, browser = render.Terminal, render.Ticket, render.Browser
		all                       = terminal | ticket | browser
	)
	return []part{
		{VerdictSection, "Verdict", terminal, writePath},
		{VerdictSection, "Verdict", all, writeVerdict},
		{VerdictSection, "Verdict", terminal, writeLimits},
		{VerdictSection, "Verdict", ticket, writePath},
		{"findings", "Findings", all, func(page *render.Page, r *Report) { WriteFindings(page, r.Findings) }},
		{"next", "Run next", browser, writeNextSteps},
		{"diff", "Two runs", all, writeDiff},
		{FleetSection, "Fleet", terminal | browser, writeFleet},
		{FleetSection, "Fleet", all, writeFleetNext},
		{"coverage", "Read and left out", browser, writeCoverage},
		{"coverage", "Read and left out", ticket | browser, writeLimits},
		{PlotsSection, "Plots", browser, atCaptures(writeTimeline)},
		{"path", "Hops", terminal | browser, writeHops},
		{"path", "Hops", browser, writeDelays},
		{"hosts", "Hosts", browser, atCaptures(writeHosts)},
		{"connections", "Connections", terminal | browser, atCaptures(writeConnections)},
		{"time", "Time", terminal | browser, writeTime},
		{"time", "Time", terminal | browser, writeCollective},
		{"time", "Time", terminal | browser, writeServices},
		{"events", "Events", browser, writeEvents},
		{"classes", "Classes", terminal | browser, atCaptures(writeClasses)},
		{"congestion", "Congestion and latency", terminal | browser, writeCongestion},
		{"congestion", "Congestion and latency", terminal | browser, atCaptures(writePauses)},
		{"congestion", "Congestion and latency", browser, atCaptures(writeLatencies)},
		{PlotsSection, "Plots", terminal, atCaptures(writeTimeline)},
		{"counters", "Counters", terminal | browser, writeCounters},
		{"inputs", "Inputs", all, writeInputs},
		{"next", "Run next", terminal | ticket, writeNextSteps},
		{"files", "Files", ticket | browser, writeFiles},
	}
}

// Document returns the report as a page for the style's medium.
func Document(r *Report, style render.Style) *render.Page {
	page := render.NewPage(style)
	if page.In(render.Browser) {
		everything := *r
		everything.AllCounters, r = true, &everything
	}
	for _, p := range parts() {
		if page.In(p.media) {
			page.Open(p.id, p.title)
			p.write(page, r)
		}
	}
	return page
}

// atCaptures writes a part for the one capture. A browser, which has the room, gets it for each point of a comparison.
func atCaptures(write func(page *render.Page, r *analyze.Result, at string)) func(*render.Page, *Report) {
	return func(page *render.Page, r *Report) {
		if page.In(render.Browser) {
			for _, point := range r.Captures() {
				write(page, point.Result, atPoint(point.Name))
			}
		} else if r.Result != nil {
			write(page, r.Result, "")
		}
	}
}

// atPoint ends a heading with the point's name, if it has one.
func atPoint(name string) string {
	if name == "" {
		return ""
	}
	return " at " + name
}

// Text writes the report for a terminal.
func Text(w io.Writer, r *Report, style render.Style) error { return Document(r, style).Print(w) }

// Markdown writes the report as text for a ticket.
func Markdown(w io.Writer, r *Report) error { return Text(w, r, render.Style{Medium: render.Ticket}) }
