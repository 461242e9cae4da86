package render

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/olekukonko/tablewriter"
	"github.com/olekukonko/tablewriter/pkg/twwidth"
	"github.com/olekukonko/tablewriter/renderer"
	"github.com/olekukonko/tablewriter/tw"

	"github.com/roce-pcap/roce-pcap/internal/human"
)

// The library's cache of widths would hold 0.7 MB through every analysis.
func init() { twwidth.SetCacheCapacity(256) }

// Ink is an ANSI graphic rendition.
type Ink string

// The inks in use.
const (
	Plain  Ink = ""
	Bold   Ink = "1"
	Red    Ink = "1;31"
	Green  Ink = "1;32"
	Yellow Ink = "1;33"
	Cyan   Ink = "36"
)

// Paint puts text in ink, if the style has colour.
func (s Style) Paint(ink Ink, text string) string {
	if !s.Colour || ink == Plain || text == "" {
		return text
	}
	return "\x1b[" + string(ink) + "m" + text + "\x1b[0m"
}

// terminal collects text. Every string passes through [human.Safe] on its way
// in, so nothing from an input can act on the terminal.
type terminal struct {
	bytes.Buffer
	Style
}

func textOf(blocks []Block, style Style) []byte {
	t := &terminal{Style: style}
	for _, block := range blocks {
		switch b := block.(type) {
		case blank:
			t.blank()
		case Heading:
			t.blank()
			t.line(Bold, string(b), "")
		case Paragraph:
			t.paragraph(b.Ink, b.Label, b.Text)
		case Line:
			t.line(b.Ink, b.Text, "")
		case List:
			t.list(b)
		case Banner:
			t.blank()
			t.paragraph(b.Ink, strings.ToUpper(b.Level)+": ", b.Headline)
		case Card:
			t.card(b)
		case Table:
			t.table(b)
		case Bar:
			t.paragraph(Plain, "  "+b.Label+" |"+b.glyphs()+"| ", b.legend())
		case Chart:
			t.line(Plain, fmt.Sprintf("  %-10s |%s| %s", b.Label, sparkline(b.Values), b.Note), "")
		}
	}
	return t.Bytes()
}

func (t *terminal) blank() {
	if t.Len() > 0 && !bytes.HasSuffix(t.Bytes(), []byte("\n\n")) {
		t.WriteByte('\n')
	}
}

func (t *terminal) line(ink Ink, label, text string) {
	t.WriteString(t.Paint(ink, human.Safe(label)) + human.Safe(text) + "\n")
}

func (t *terminal) paragraph(ink Ink, label, text string) {
	label = human.Safe(label)
	indent := utf8.RuneCountInString(label)
	t.WriteString(t.Paint(ink, label))
	column := indent
	for i, word := range words(human.Safe(text)) {
		width := utf8.RuneCountInString(word)
		if i > 0 && column+1+width > t.Width {
			t.WriteString("\n" + strings.Repeat(" ", indent))
			column = indent
		} else if i > 0 {
			t.WriteByte(' ')
			column++
		}
		t.WriteString(word)
		column += width
	}
	t.WriteByte('\n')
}

// words splits text where a line may break, which is not between a number and its unit.
func words(text string) []string {
	var out []string
	for _, word := range strings.Fields(text) {
		if last := len(out) - 1; last >= 0 && unitPattern.MatchString(word) && unicode.IsDigit(rune(out[last][len(out[last])-1])) {
			out[last] += " " + word
		} else {
			out = append(out, word)
		}
	}
	return out
}

var unitPattern = regexp.MustCompile(`^([num]?s|[kMGT]?(B|b/s))[.,;:)]*$`)

func (t *terminal) list(l List) {
	label := "  "
	if l.Title != "" {
		label += l.Title + ": "
	}
	for _, item := range l.Items {
		t.paragraph(Plain, label, item)
		label = strings.Repeat(" ", len(label))
	}
}

func (t *terminal) card(c Card) {
	label := func(name string) string { return fmt.Sprintf("  %-8s ", name) }
	t.blank()
	t.line(c.Ink, strings.TrimSpace(fmt.Sprintf("[%s] %s %s", c.Level, c.ID, c.Place)), "")
	for _, text := range []string{c.Summary, c.Details} {
		if text != "" {
			t.paragraph(Plain, "  ", text)
		}
	}
	for _, f := range c.Facts {
		if f.Code {
			t.line(Cyan, label(f.Label), f.Text)
		} else {
			t.paragraph(Cyan, label(f.Label), f.Text)
		}
	}
	for _, other := range c.Others {
		t.paragraph(Cyan, label("Also"), other.Summary)
	}
	if c.More != "" {
		t.paragraph(Cyan, label("Also"), c.More)
	}
}

func (t *terminal) table(b Table) {
	var align tw.Alignment
	var names []string
	for _, c := range b.columns() {
		side := tw.AlignLeft
		if c.Figure {
			side = tw.AlignRight
		}
		names, align = append(names, human.Safe(c.Name)), append(align, side)
	}
	var drawn bytes.Buffer
	table := tablewriter.NewTable(&drawn,
		tablewriter.WithRenderer(renderer.NewBlueprint(tw.Rendition{
			Borders:  tw.BorderNone,
			Settings: tw.Settings{Separators: tw.SeparatorsNone, Lines: tw.LinesNone},
		})),
		tablewriter.WithHeaderAutoFormat(tw.Off),
		tablewriter.WithAlignment(align),
		tablewriter.WithPadding(tw.Padding{Left: " ", Right: " "}),
	)
	table.Header(names)
	// The table fails only when its writer does, and a buffer cannot.
	for _, row := range b.Rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = human.Safe(cell)
		}
		_ = table.Append(cells)
	}
	_ = table.Render()
	ink := Cyan
	for line := range strings.Lines(drawn.String()) {
		t.WriteString(t.Paint(ink, strings.TrimRight(" "+line, " \n")) + "\n")
		ink = Plain
	}
}

// glyphs rounds where each part ends, not its length, so that every bar is as long as the next.
func (b Bar) glyphs() string {
	const columns = 24
	var drawn []rune
	var reached int64
	for _, part := range b.Parts {
		reached += part.Size
		for end := int(columns*float64(reached)/float64(max(b.total(), 1)) + 0.5); len(drawn) < end; {
			drawn = append(drawn, part.Glyph)
		}
	}
	return string(drawn)
}

// sparkline leaves a zero blank, and gives anything more at least the lowest bar.
func sparkline(values []uint64) string {
	bars := []rune(" ▁▂▃▄▅▆▇█")
	peak, line := peakOf(values), make([]rune, len(values))
	for i, value := range values {
		height := int(float64(value)/peak*float64(len(bars)-1) + 0.5)
		if value > 0 {
			height = max(height, 1)
		}
		line[i] = bars[height]
	}
	return string(line)
}

// peakOf is at least 1, so that it can divide.
func peakOf(values []uint64) float64 { return float64(slices.Max(append([]uint64{1}, values...))) }
