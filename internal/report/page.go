package report

import (
	"bytes"
	"fmt"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/olekukonko/tablewriter"
	"github.com/olekukonko/tablewriter/renderer"
	"github.com/olekukonko/tablewriter/tw"

	"github.com/roce-pcap/roce-pcap/internal/human"
	"github.com/roce-pcap/roce-pcap/internal/render"
)

// Style says what the reader's terminal can show.
type Style struct {
	Colour bool
	Width  int // columns to wrap prose at; 0 for the default
}

const (
	defaultWidth = 100
	minWidth     = 60
	maxWidth     = 120
)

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

// Page collects text for a terminal. Every string passes through [human.Safe]
// on its way in, so nothing from an input can act on the terminal.
type Page struct {
	buffer bytes.Buffer
	style  Style
	record *recording // if set, it takes the blocks in place of the buffer
}

// NewPage returns an empty page.
func NewPage(style Style) *Page {
	if style.Width == 0 {
		style.Width = defaultWidth
	}
	style.Width = min(max(style.Width, minWidth), maxWidth)
	return &Page{style: style}
}

// Bytes returns what has been written.
func (p *Page) Bytes() []byte { return p.buffer.Bytes() }

func (p *Page) paint(ink Ink, text string) string {
	if !p.style.Colour || ink == Plain || text == "" {
		return text
	}
	return "\x1b[" + string(ink) + "m" + text + "\x1b[0m"
}

// Line writes one line and does not wrap it, so that it can be copied.
func (p *Page) Line(ink Ink, format string, args ...any) {
	if p.record.keep(Block{Text: fmt.Sprintf(format, args...), Verbatim: true}) {
		return
	}
	p.buffer.WriteString(p.paint(ink, human.Safe(fmt.Sprintf(format, args...))) + "\n")
}

// Field writes label in ink, then text on one line, so that it can be copied.
func (p *Page) Field(ink Ink, label, text string) {
	if p.record.keep(Block{Label: label, Text: text, Verbatim: true}) {
		return
	}
	p.buffer.WriteString(p.paint(ink, human.Safe(label)) + human.Safe(text) + "\n")
}

// Blank ends a block with one empty line.
func (p *Page) Blank() {
	if p.buffer.Len() > 0 && !bytes.HasSuffix(p.Bytes(), []byte("\n\n")) {
		p.buffer.WriteByte('\n')
	}
}

// Heading starts a section.
func (p *Page) Heading(title string) {
	if p.record.keep(Block{Heading: title}) {
		return
	}
	p.Blank()
	p.Line(Bold, "%s", title)
}

// Paragraph writes label in ink, then text, wrapped and indented to the label's width.
func (p *Page) Paragraph(ink Ink, label, text string) {
	if p.record.keep(Block{Label: label, Text: text}) {
		return
	}
	label = human.Safe(label)
	indent := utf8.RuneCountInString(label)
	p.buffer.WriteString(p.paint(ink, label))
	column := indent
	for i, word := range words(human.Safe(text)) {
		width := utf8.RuneCountInString(word)
		if i > 0 && column+1+width > p.style.Width {
			p.buffer.WriteString("\n" + strings.Repeat(" ", indent))
			column = indent
		} else if i > 0 {
			p.buffer.WriteByte(' ')
			column++
		}
		p.buffer.WriteString(word)
		column += width
	}
	p.buffer.WriteByte('\n')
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

// Table writes aligned columns. A heading that starts with ">" aligns its column right.
func (p *Page) Table(headings []string, rows [][]string) {
	if p.record.keep(Block{Columns: headings, Rows: rows}) {
		return
	}
	align := make(tw.Alignment, len(headings))
	names := make([]string, len(headings))
	for i, heading := range headings {
		name, right := strings.CutPrefix(heading, ">")
		names[i], align[i] = human.Safe(name), tw.AlignLeft
		if right {
			align[i] = tw.AlignRight
		}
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
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = human.Safe(cell)
		}
		_ = table.Append(cells)
	}
	_ = table.Render()
	ink := Cyan
	for line := range strings.Lines(drawn.String()) {
		p.buffer.WriteString(p.paint(ink, strings.TrimRight(" "+line, " \n")) + "\n")
		ink = Plain
	}
}

// RowsShown is how many of n rows a table gets. A terminal gets at most limit, and the other views more.
func (p *Page) RowsShown(n, limit int) int {
	const recordedRows = 200
	if p.record != nil {
		limit = recordedRows
	}
	return min(n, limit)
}

// In reports whether the page is for one of the media.
func (p *Page) In(media render.Medium) bool { return (p.record != nil) == (media == render.Browser) }

// Paint puts text in ink, if the style has colour.
func (s Style) Paint(ink Ink, text string) string { return (&Page{style: s}).paint(ink, text) }
