package report

import (
	"fmt"
	"strings"

	"github.com/roce-pcap/roce-pcap/internal/finding"
	"github.com/roce-pcap/roce-pcap/internal/human"
	"github.com/roce-pcap/roce-pcap/internal/render"
)

const (
	// repeatsShown is how many further findings of one cause get a line, after the one that is given in full.
	repeatsShown = 4
	// A ticket gives the first causes with their evidence and the next few a line, to keep to about a screen.
	ticketProofs, ticketCauses = 3, 8
	// The most reports and lines of files that one finding cites, outside a browser.
	reportsCited, linesCited = 4, 4
)

// causesOf groups the findings' indexes by ID and severity, in the order of each group's first.
func causesOf(findings []finding.Finding) (causes [][]int) {
	places := map[[2]string]int{}
	for i, f := range findings {
		cause := [2]string{f.ID, string(f.Severity)}
		if _, seen := places[cause]; !seen {
			places[cause], causes = len(causes), append(causes, nil)
		}
		causes[places[cause]] = append(causes[places[cause]], i)
	}
	return causes
}

// Leading returns the index of each cause's first finding, which is the one given in full.
func Leading(findings []finding.Finding) (first []int) {
	for _, cases := range causesOf(findings) {
		first = append(first, cases[0])
	}
	return first
}

// WriteFindings gives each cause a card: its worst case with the proof and the next check, and then its other cases.
func WriteFindings(page *render.Page, findings []finding.Finding) {
	causes := causesOf(findings)
	for rank, cases := range causes {
		card := cardOf(page, findings, cases[0])
		others := page.RowsShown(len(cases)-1, repeatsShown)
		if page.In(render.Ticket) {
			if rank == ticketCauses {
				page.Paragraph(render.Plain, "", "And "+human.Count(len(causes)-rank, "more cause")+", which --format text lists.")
				return
			}
			card.Brief, others = rank >= ticketProofs || findings[cases[0]].Severity == finding.Info, 0
			if card.Brief && (rank == 0 || rank <= ticketProofs && findings[causes[rank-1][0]].Severity != finding.Info) {
				page.Heading("Also found")
			}
		}
		var count uint64
		for n, i := range cases {
			if count += findings[i].Count; n > 0 && n <= others {
				card.Others = append(card.Others, otherCase(page, findings, i))
			}
		}
		if len(cases) > 1 {
			card.Tally = fmt.Sprintf("%s cases, %s in all", human.Number(len(cases)), human.Count(count, "time"))
		}
		if more := len(cases) - 1 - others; more > 0 && page.In(render.Browser) {
			card.More = "This page has no room for " + human.Count(more, "more case") + ", which --format json has."
		} else if more > 0 {
			card.More = fmt.Sprintf("%s more (%s), which --format json or html lists.", human.Number(more), card.Tally)
		}
		page.Add(card)
	}
}

// otherCase is a card of which a terminal shows only the summary, so that says where to look.
func otherCase(page *render.Page, findings []finding.Finding, i int) render.Card {
	card := cardOf(page, findings, i)
	if frames := findings[i].Evidence.Frames; len(frames) > 0 && !page.In(render.Browser) {
		card.Summary += fmt.Sprintf(" See frame %s of %s.", numberAndTime(frames[0]), frames[0].File)
	}
	return card
}

func cardOf(page *render.Page, findings []finding.Finding, i int) render.Card {
	f, e := &findings[i], &findings[i].Evidence
	card := render.Card{
		Ink: inkOf(string(f.Severity)), Level: string(f.Severity), ID: f.ID, Place: strings.TrimSpace(atPoint(f.Point)),
		Summary: f.Summary, Details: strings.Join(f.Details, " "),
	}
	if len(f.Hop) == 2 {
		card.Place = "between " + f.Hop[0] + " and " + f.Hop[1]
	}
	if f.Source == finding.Packets {
		card.Plot = FindingPlot(i)
	}
	add := func(label, text string, code bool) {
		if text != "" {
			card.Facts = append(card.Facts, render.Fact{Label: label, Text: text, Code: code})
		}
	}
	add("Culprit", f.Culprit, false)
	if f.ExplainedBy != "" {
		add("Cause", f.ExplainedBy+", above", false)
	}
	add("Frames", frameList(e.Frames), false)
	add("Counters", strings.Join(e.Counters, "; "), false)
	shown := page.RowsShown(len(e.Lines), linesCited)
	for _, line := range e.Lines[:shown] {
		place := line.File
		if line.Number > 0 { // a snapshot's settings have no line
			place += fmt.Sprint(":", line.Number)
		}
		add("Line", place+": "+line.Text, true)
	}
	if shown < len(e.Lines) {
		add("Line", human.Number(len(e.Lines)-shown)+" more, which --format json lists.", false)
	}
	add("Reports", human.List(e.Reports, page.RowsShown(len(e.Reports), reportsCited)), false)
	add("Filter", e.Filter, true)
	add("Next", f.Next, false)
	add("Command", f.Command, true)
	return card
}

// frameList writes frames with their notes, and names the file wherever it changes.
func frameList(frames []finding.Frame) string {
	var list strings.Builder
	for i, frame := range frames {
		switch {
		case i == 0:
			list.WriteString(frame.File + ": ")
		case frame.File != frames[i-1].File:
			list.WriteString("; " + frame.File + ": ")
		default:
			list.WriteString(", ")
		}
		fmt.Fprintf(&list, "%s (%s)", numberAndTime(frame), frame.Note)
	}
	return list.String()
}

func numberAndTime(frame finding.Frame) string {
	if frame.Offset == nil {
		return fmt.Sprint(frame.Number)
	}
	return fmt.Sprintf("%d at %s", frame.Number, seconds(*frame.Offset))
}

// seconds writes a time since the first frame as Wireshark's Time column does.
func seconds(ns int64) string { return fmt.Sprintf("%.6f s", float64(ns/1000)/1e6) }
