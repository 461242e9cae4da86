package report

import (
	"fmt"
	"strings"

	"github.com/roce-pcap/roce-pcap/internal/finding"
	"github.com/roce-pcap/roce-pcap/internal/human"
	"github.com/roce-pcap/roce-pcap/internal/render"
)

// gapsShown bounds the omissions on a first screen, and filesShown the files in a ticket.
const gapsShown, filesShown = 4, 8

func inkOf(level string) render.Ink {
	switch level {
	case string(finding.Critical):
		return render.Red
	case string(finding.Warning), levelInconclusive:
		return render.Yellow
	case levelClean:
		return render.Green
	}
	return render.Cyan
}

func writeVerdict(page *render.Page, r *Report) {
	v := &r.Verdict
	page.Add(render.Banner{Ink: inkOf(v.Level), Level: v.Level, Headline: v.Headline})
	if !page.In(render.Browser) {
		page.Add(render.List{Items: v.Scope})
	}
	gaps := v.Coverage.Gaps
	if v.Level == levelInconclusive && len(gaps) > 0 {
		gaps = gaps[1:] // the headline names the largest
	} else if page.In(render.Browser) {
		return // the fault comes first, and they have a section below it
	}
	var lines []string
	for _, gap := range gaps {
		lines = append(lines, gap.Why+".")
	}
	page.Add(render.List{Title: "Not judged", Items: cutList(lines, min(len(lines), gapsShown))})
}

// cutList keeps the first lines, and counts the rest.
func cutList(lines []string, shown int) []string {
	if shown == len(lines) {
		return lines
	}
	return append(lines[:shown:shown], human.Number(len(lines)-shown)+" more, which --format json lists.")
}

func writeLimits(page *render.Page, r *Report) {
	limits := r.Verdict.Limits
	page.Add(render.List{Title: "Cannot show", Items: cutList(limits, page.RowsShown(len(limits), len(limits)))})
}

// writeCoverage gives each stage's account of its input, and then what the report itself had no room for.
func writeCoverage(page *render.Page, r *Report) {
	scope := r.Verdict.Scope
	page.Add(render.List{Items: cutList(scope, page.RowsShown(len(scope), len(scope)))})
	table := render.Table{Columns: []string{"Stage", "Input", ">Read", "<Judged", "Left out"}}
	for _, a := range r.Verdict.Coverage.Stages {
		var why []string
		for _, o := range a.LeftOut {
			why = append(why, o.Why)
		}
		table.Rows = append(table.Rows, []string{a.Stage, a.Input, human.Count(a.Read, a.Unit), human.Percent(a.Judged, a.Read), strings.Join(why, "; ")})
	}
	if len(table.Rows) > 0 {
		page.Add(table.Filled(""))
	}
	var omitted []string
	for _, point := range r.Captures() {
		if o := point.Omitted; o.Connections+o.Events > 0 {
			omitted = append(omitted, fmt.Sprintf("%s and %s%s are in the totals and the findings, but have no row. Run again with --rows all to list them.",
				human.Count(o.Connections, "connection"), human.Count(o.Events, "event"), atPoint(point.Name)))
		}
	}
	page.Add(render.List{Title: "Not listed", Items: omitted})
}

// writeFiles identifies the inputs and the program.
func writeFiles(page *render.Page, r *Report) {
	shown := page.RowsShown(len(r.Files), filesShown)
	table := render.Table{Columns: []string{"File", ">Size", "SHA-256"}}
	for _, f := range r.Files[:shown] {
		row := []string{f.Name, human.Bytes(f.Size), f.SHA256}
		if f.SHA256 == "" {
			row = []string{f.Name, "-", "not hashed: " + f.Unhashed}
		}
		table.Rows = append(table.Rows, row)
	}
	if shown > 0 {
		page.Heading("Files")
		page.Add(table)
	}
	if more := len(r.Files) - shown + r.MoreFiles; more > 0 {
		page.Paragraph(render.Plain, "", "And "+human.Count(more, "more file")+".")
	}
	page.Paragraph(render.Plain, "", fmt.Sprintf("Made by roce-pcap %s (%s).", r.Version, r.Command))
}
