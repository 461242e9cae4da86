// Package render holds a document of blocks, and draws it as text, Markdown or
// HTML. Blocks hold raw strings; each drawing makes them inert in its own way.
package render

import (
	"cmp"
	"fmt"
	"io"
	"slices"
)

// Medium is where a page will be read, which decides how it is drawn and how much it holds.
type Medium uint8

// The media. They are bits, so that a set of them is a Medium too.
const (
	Terminal Medium = 1 << iota // text
	Ticket                      // Markdown of about a screen
	Browser                     // HTML, with room for every row
)

// Style says what the reader can be shown. The zero value is a terminal without colour.
type Style struct {
	Medium Medium
	Colour bool
	Width  int // columns to wrap prose at; 0 for the default
	Rows   int // the most rows of a table in a browser; 0 for all
}

const (
	defaultWidth = 100
	minWidth     = 60
	maxWidth     = 120
)

// Page is a document: sections of blocks, in reading order.
type Page struct {
	style    Style
	sections []Section
	longest  int
}

// Section is a part of a page. Only a browser shows its title, and links to its ID.
type Section struct {
	ID, Title string
	Blocks    []Block
}

// NewPage returns an empty page.
func NewPage(style Style) *Page {
	style.Medium = cmp.Or(style.Medium, Terminal)
	style.Width = min(max(cmp.Or(style.Width, defaultWidth), minWidth), maxWidth)
	return &Page{style: style, sections: make([]Section, 1)}
}

// In reports whether the page is for one of the media.
func (p *Page) In(media Medium) bool { return p.style.Medium&media != 0 }

// Width is the number of columns that a terminal has.
func (p *Page) Width() int { return p.style.Width }

// RowsShown is how many of n rows a table gets: at most limit, but in a browser as many as fit.
func (p *Page) RowsShown(n, limit int) int {
	if p.In(Browser) {
		limit = cmp.Or(p.style.Rows, n)
	}
	p.longest = max(p.longest, min(n, limit))
	return min(n, limit)
}

// Longest is the most rows that [Page.RowsShown] has allowed.
func (p *Page) Longest() int { return p.longest }

// Open starts a section, unless it is the one already open.
func (p *Page) Open(id, title string) {
	if p.sections[len(p.sections)-1].ID != id {
		p.sections = append(p.sections, Section{ID: id, Title: title})
	}
}

// Sections returns every section that was opened, empty or not.
func (p *Page) Sections() []Section { return p.sections[1:] }

// Add appends blocks to the open section.
func (p *Page) Add(blocks ...Block) {
	last := &p.sections[len(p.sections)-1]
	last.Blocks = append(last.Blocks, blocks...)
}

// Heading adds a [Heading].
func (p *Page) Heading(title string) { p.Add(Heading(title)) }

// Paragraph adds a [Paragraph].
func (p *Page) Paragraph(ink Ink, label, text string) { p.Add(Paragraph{ink, label, text}) }

// Line adds a [Line].
func (p *Page) Line(ink Ink, format string, args ...any) {
	p.Add(Line{ink, fmt.Sprintf(format, args...)})
}

// Blank ends a block with one empty line.
func (p *Page) Blank() { p.Add(blank{}) }

// Table adds a [Table].
func (p *Page) Table(headings []string, rows [][]string) { p.Add(Table{Columns: headings, Rows: rows}) }

// Bytes draws the page for a terminal or a ticket. For a browser, see [Section.HTML].
func (p *Page) Bytes() []byte {
	var blocks []Block
	for _, s := range p.sections {
		blocks = slices.Concat(blocks, s.Blocks)
	}
	if p.In(Ticket) {
		return markdownOf(blocks)
	}
	return textOf(blocks, p.style)
}

// Print writes what [Page.Bytes] draws, in one piece.
func (p *Page) Print(w io.Writer) error {
	_, err := w.Write(p.Bytes())
	return err
}
