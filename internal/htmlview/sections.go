package htmlview

import (
	"html/template"
	"slices"
	"strings"

	"github.com/roce-pcap/roce-pcap/internal/human"
	"github.com/roce-pcap/roce-pcap/internal/report"
)

// section is one part of the page below the findings. Its blocks are the text view's own.
type section struct {
	target
	Heat    []heatMap
	Figures []figure
	Blocks  []report.Block
}

// figure is one picture.
type figure struct {
	Title, Caption string
	Picture        template.HTML
	Narrow         bool     // two fit side by side
	Keys           []string // what the numbers on it mean
	// Anchor names it, Back is the finding that it proves, and Link what that finding calls it.
	Anchor, Back, Link string
}

func sectionsOf(r *report.Report, b bounds) []section {
	tables := r.Tables()
	sections := []section{
		{target: target{"fleet", "Heat map and hosts"}, Heat: heatMaps(r.Fleet), Blocks: tables.Fleet},
		{target: target{"timeline", "Timeline"}, Figures: timelineFigures(r, b)},
		traceSection(r, b),
		{target: target{"path", "Hops"}, Figures: delayFigures(r, b), Blocks: tables.Hops},
		{target: target{"congestion", "Congestion and latency"}, Figures: congestionFigures(r, b), Blocks: tables.Congestion},
		{target: target{"classes", "Classes"}, Blocks: tables.Classes},
		{target: target{"counters", "Counters"}, Blocks: tables.Counters},
		{target: target{"connections", "Connections"}, Blocks: tables.Connections},
		{target: target{"files", "Files"}, Blocks: fileBlocks(r)},
	}
	for i := range sections {
		sections[i].Blocks = b.fit(sections[i].Title, sections[i].Blocks)
	}
	return slices.DeleteFunc(sections, func(s section) bool { return len(s.Heat)+len(s.Figures)+len(s.Blocks) == 0 })
}

// fit cuts a section's blocks to the bounds, and drops a heading that repeats its title.
func (b bounds) fit(title string, blocks []report.Block) []report.Block {
	blocks = report.JoinLines(blocks)
	var fitted []report.Block
	for _, block := range head(blocks, 4*b.items) {
		more := len(block.Rows) - b.rows
		block.Rows = head(block.Rows, b.rows)
		if block.Heading != title {
			fitted = append(fitted, block)
		}
		if more > 0 {
			fitted = append(fitted, report.Block{Text: leftOut(more, "row")})
		}
	}
	if len(blocks) > 4*b.items {
		fitted = append(fitted, report.Block{Text: "This page leaves out the rest, which --format json has."})
	}
	return fitted
}

// figures gathers those that have something to show.
type figures []figure

func (list *figures) add(f figure, ok bool) {
	if ok {
		*list = append(*list, f)
	}
}

func timelineFigures(r *report.Report, b bounds) figures {
	var list figures
	for _, point := range head(r.Captures(), b.items) {
		f, ok := timelineFigure(point.Timeline)
		if point.Name != "" {
			f.Title = "At " + point.Name
		}
		list.add(f, ok)
	}
	return list
}

func traceSection(r *report.Report, b bounds) section {
	s := section{target: target{"psn", "PSN against time"}}
	for i, t := range head(r.Traces, b.items) {
		f := traceFigure(t)
		f.Anchor, f.Link = traceAnchor(i), "PSN plot"+strings.TrimPrefix(atPoint(t.Point), ",")
		if t.Finding >= 0 && t.Finding < b.items {
			f.Back = findingAnchor(t.Finding)
		}
		s.Figures = append(s.Figures, f)
	}
	if r.NoTraces != "" {
		s.Blocks = []report.Block{{Text: "No plots were drawn: " + r.NoTraces + "."}}
	}
	return s
}

func delayFigures(r *report.Report, b bounds) figures {
	var list figures
	for _, hop := range head(r.Hops, b.items) {
		for _, d := range hop.Directions() {
			list.add(distributionFigure(d.Upstream+" to "+d.Downstream+": "+delayName(d), d.Delay))
		}
	}
	return list
}

func congestionFigures(r *report.Report, b bounds) figures {
	var list figures
	for _, point := range head(r.Captures(), b.items) {
		at := atPoint(point.Name)
		list.add(distributionFigure("From a CE mark to its CNP"+at, point.Congestion.CEToCNP))
		list.add(distributionFigure("Between CNPs"+at, point.Congestion.CNPInterval))
		list.add(distributionFigure("From a request to its ACK"+at, point.ACKLatency))
	}
	return list
}

func fileBlocks(r *report.Report) []report.Block {
	if len(r.Files) == 0 {
		return nil
	}
	blocks := []report.Block{{Columns: []string{"File", ">Size", "SHA-256"}}}
	for _, f := range r.Files {
		row := []string{f.Name, human.Bytes(f.Size), f.SHA256}
		if f.SHA256 == "" {
			row = []string{f.Name, "-", "not hashed: " + f.Unhashed}
		}
		blocks[0].Rows = append(blocks[0].Rows, row)
	}
	if r.MoreFiles > 0 {
		blocks = append(blocks, report.Block{Text: "And " + human.Count(r.MoreFiles, "more file") + "."})
	}
	return blocks
}
