package render

import (
	_ "embed" // for the templates
	"fmt"
	"html/template"
	"slices"
	"strings"

	"github.com/roce-pcap/roce-pcap/internal/human"
)

//go:embed blocks.html
var blockTemplates string

// The most runes of a name or a cell, and of a sentence. Longer ones lose their middle.
const (
	longestName = 500
	longestText = 4000
)

// openingRows is how much of a long table or list a page opens with, where its script can show the rest.
const openingRows = 20

// HTMLFuncs are how foreign text enters a template. The template escapes markup;
// "name" and "text" deal with control characters and length.
func HTMLFuncs() template.FuncMap {
	return template.FuncMap{
		"name": func(s string) string { return Clip(s, longestName) },
		"text": func(s string) string { return Clip(s, longestText) },
	}
}

// Clip makes a string safe to show, and keeps both ends of a long one, since that is where paths differ.
func Clip(s string, limit int) string {
	clip := func(s string) string {
		if len(s) <= limit {
			return s
		}
		if runes := []rune(s); len(runes) > limit {
			return string(runes[:limit/2]) + "…" + string(runes[len(runes)-limit/2+1:])
		}
		return s
	}
	return clip(human.Safe(clip(s))) // first to save work, and again since escapes add length
}

// HTML draws the section's blocks, but for a heading that repeats its title. rows bounds each table; 0 does not.
func (s Section) HTML(rows int) (template.HTML, error) {
	t, err := template.New("").Funcs(HTMLFuncs()).Funcs(template.FuncMap{
		"trim": strings.TrimSpace, "columns": Table.columns, "legend": Bar.legend, "segments": segmentsOf, "outline": outline,
		"openingRows": func() int { return openingRows },
		"openingOf":   func(t Table) Table { return Table{t.Columns, t.Rows[:openingRows], t.Plots} },
	}).Parse(blockTemplates)
	if err != nil {
		return "", err
	}
	var out strings.Builder
	for _, block := range joinLines(s.Blocks) {
		draw := []Block{block}
		if title, ok := block.(Heading); ok && string(title) == s.Title {
			continue
		} else if table, ok := block.(Table); ok && rows > 0 && len(table.Rows) > rows {
			more := human.Count(len(table.Rows)-rows, "more row")
			table.Rows = table.Rows[:rows]
			draw = []Block{table, Paragraph{Text: "This page has no room for " + more + ", which --format json has."}}
		}
		for _, b := range draw {
			if err := t.ExecuteTemplate(&out, b.kind(), b); err != nil {
				return "", err
			}
		}
	}
	return template.HTML(out.String()), nil
}

// segment is a part of a bar, placed in hundredths of its length.
type segment struct{ Name, From, Width string }

func segmentsOf(b Bar) (placed []segment) {
	percent := func(size int64) string { return fmt.Sprintf("%.2f%%", 100*float64(size)/float64(b.total())) }
	var from int64
	for _, part := range slices.DeleteFunc(slices.Clone(b.Parts), func(p Part) bool { return p.Size <= 0 }) {
		placed, from = append(placed, segment{part.Name, percent(from), percent(part.Size)}), from+part.Size
	}
	return placed
}

// outline is the SVG path of a chart whose columns are 1 wide and up to 100 high. Anything above zero shows.
func outline(values []uint64) string {
	const least = 3
	var path strings.Builder
	peak := peakOf(values)
	for i, value := range values {
		if value > 0 {
			fmt.Fprintf(&path, "M%d 100v-%.0fh1V100z", i, max(100*float64(value)/peak, least))
		}
	}
	return path.String()
}
