package report

import (
	"fmt"
	"io"
	"strings"

	"github.com/roce-pcap/roce-pcap/internal/finding"
	"github.com/roce-pcap/roce-pcap/internal/human"
)

// repeatsShown is how many further findings of one ID get a line, after the one that is given in full.
const repeatsShown = 4

// Text writes the report for a terminal: the verdict, the findings, then the tables.
func Text(w io.Writer, r *Report, style Style) error {
	page := NewPage(style)
	writePath(page, r)
	writeVerdict(page, r.Verdict)
	WriteFindings(page, r.Findings)
	writeHops(page, r)
	if r.Result != nil {
		writeConnections(page, r.Result)
		writeClasses(page, r.Result)
		writeLoop(page, r)
		writePauses(page, r.Result)
		writeTimeline(page, r.Result)
	}
	writeCounters(page, r)
	writeFleet(page, r)
	_, err := w.Write(page.Bytes())
	return err
}

func inkOf(level string) Ink {
	switch level {
	case string(finding.Critical):
		return Red
	case string(finding.Warning), levelInconclusive:
		return Yellow
	case levelClean:
		return Green
	}
	return Cyan
}

func writeVerdict(page *Page, v Verdict) {
	page.Blank()
	page.Paragraph(inkOf(v.Level), strings.ToUpper(v.Level)+": ", v.Headline)
	for _, line := range v.Scope {
		page.Paragraph(Plain, "  ", line)
	}
	label := "  Cannot show: "
	for _, line := range v.Limits {
		page.Paragraph(Plain, label, line)
		label = strings.Repeat(" ", len(label))
	}
}

// WriteFindings lists findings with their proof and the next check. Further
// ones of the same ID and severity follow the first, a sentence each.
func WriteFindings(page *Page, findings []finding.Finding) {
	type kind struct {
		id       string
		severity finding.Severity
	}
	groups := map[kind][]finding.Finding{}
	for _, f := range findings {
		groups[kind{f.ID, f.Severity}] = append(groups[kind{f.ID, f.Severity}], f)
	}
	for _, f := range findings {
		group := groups[kind{f.ID, f.Severity}]
		if group == nil {
			continue
		}
		delete(groups, kind{f.ID, f.Severity})
		writeFinding(page, f)
		others := group[1:]
		for _, other := range others[:min(len(others), repeatsShown)] {
			if frames := other.Evidence.Frames; len(frames) > 0 {
				other.Summary += fmt.Sprintf(" See frame %d of %s.", frames[0].Number, frames[0].File)
			}
			page.Paragraph(Cyan, "  Also     ", other.Summary)
		}
		if len(others) > repeatsShown {
			page.Paragraph(Cyan, "  Also     ", human.Number(len(others)-repeatsShown)+" more, which --format json or html lists.")
		}
	}
}

func writeFinding(page *Page, f finding.Finding) {
	page.Blank()
	place := ""
	if len(f.Hop) > 0 {
		place = " between " + strings.Join(f.Hop, " and ")
	} else if f.Point != "" {
		place = " at " + f.Point
	}
	page.Line(inkOf(string(f.Severity)), "[%s] %s%s", f.Severity, f.ID, place)
	page.Paragraph(Plain, "  ", f.Summary)
	if len(f.Details) > 0 {
		page.Paragraph(Plain, "  ", strings.Join(f.Details, " "))
	}
	e := f.Evidence
	if len(e.Frames) > 0 {
		page.Paragraph(Cyan, "  Frames   ", frameList(e.Frames))
	}
	if len(e.Counters) > 0 {
		page.Paragraph(Cyan, "  Counters ", strings.Join(e.Counters, "; "))
	}
	if len(e.Reports) > 0 {
		const reportsShown = 4
		page.Paragraph(Cyan, "  Reports  ", human.List(e.Reports, reportsShown))
	}
	if e.Filter != "" {
		page.Field(Cyan, "  Filter   ", e.Filter)
	}
	if f.Next != "" {
		page.Paragraph(Cyan, "  Next     ", f.Next)
	}
}

// frameList writes frames with their notes, and names the file wherever it changes.
func frameList(frames []finding.Frame) string {
	parts := make([]string, len(frames))
	for i, frame := range frames {
		parts[i] = fmt.Sprintf("%d (%s)", frame.Number, frame.Note)
		if i == 0 || frame.File != frames[i-1].File {
			parts[i] = frame.File + ": " + parts[i]
		}
	}
	return strings.Join(parts, ", ")
}
