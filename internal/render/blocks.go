package render

import (
	"cmp"
	"slices"
	"strings"

	"github.com/roce-pcap/roce-pcap/internal/human"
)

// Block is one piece of a page.
type Block interface {
	// kind names the block's template in blocks.html.
	kind() string
}

// Heading titles the blocks that follow.
type Heading string

// Paragraph is prose. A terminal gives its label in ink, and wraps the text beside it.
type Paragraph struct {
	Ink         Ink
	Label, Text string
}

// Line is never wrapped or changed, so that it can be copied.
type Line struct {
	Ink  Ink
	Text string
}

// List is some sentences of one sort.
type List struct {
	Title string
	Items []string
}

// Banner is the answer that a page opens with.
type Banner struct {
	Ink             Ink
	Level, Headline string
}

// Card is one finding.
type Card struct {
	Ink Ink
	// Tally sums up this case and its others.
	Level, ID, Place, Tally string
	Summary, Details        string
	Facts                   []Fact
	// Plot is the query that selects its plots in a browser.
	Plot string
	// Others are further cases of the same cause, and More says how many are left out.
	Others []Card
	More   string
	// Brief gives the card one line in a ticket.
	Brief bool
}

// Fact is one line of a card. Code is text to be copied as it is.
type Fact struct {
	Label, Text string
	Code        bool
}

// Table is aligned columns. A heading that starts with ">" is over figures, which
// align right and sort highest first; "<" is the same where the lowest is the worst.
type Table struct {
	Columns []string
	Rows    [][]string
	// Plots, if set, has for each row the query that selects its plots in a browser.
	Plots []string
}

// Bar divides a whole into parts.
type Bar struct {
	Label string
	Parts []Part
}

// Part is a share of a [Bar], in any unit. A terminal fills it with Glyph.
type Part struct {
	Name  string
	Glyph rune
	Size  int64
}

// Chart is a row of columns. Ticks, which only a browser shows, are spread evenly from its first edge to its last.
type Chart struct {
	Label, Note string
	Values      []uint64
	Ticks       []string
}

type blank struct{}

// verbatim is a run of lines, already safe but for the breaks between them.
type verbatim string

func (Heading) kind() string   { return "heading" }
func (Paragraph) kind() string { return "paragraph" }
func (Line) kind() string      { return "line" }
func (List) kind() string      { return "list" }
func (Banner) kind() string    { return "banner" }
func (Card) kind() string      { return "card" }
func (Table) kind() string     { return "table" }
func (Bar) kind() string       { return "bar" }
func (Chart) kind() string     { return "chart" }
func (blank) kind() string     { return "blank" }
func (verbatim) kind() string  { return "verbatim" }

// joinLines turns each run of lines into one block, and drops the blanks.
func joinLines(blocks []Block) []Block {
	var joined []Block
	var run []string
	for _, b := range append(slices.Clip(blocks), blank{}) {
		if line, ok := b.(Line); ok {
			run = append(run, human.Safe(line.Text))
			continue
		}
		if run != nil {
			joined, run = append(joined, verbatim(strings.Join(run, "\n"))), nil
		}
		if _, ok := b.(blank); !ok {
			joined = append(joined, b)
		}
	}
	return joined
}

// column is a heading of a [Table], taken apart.
type column struct {
	Name             string
	Figure, LowFirst bool
}

func (t Table) columns() []column {
	columns := make([]column, len(t.Columns))
	for i, heading := range t.Columns {
		name, high := strings.CutPrefix(heading, ">")
		name, low := strings.CutPrefix(name, "<")
		columns[i] = column{name, high || low, low}
	}
	return columns
}

// Filled returns the table without the columns in which every cell is one of the blanks.
func (t Table) Filled(blanks ...string) Table {
	kept := Table{Rows: make([][]string, len(t.Rows)), Plots: t.Plots}
	for i, heading := range t.Columns {
		if slices.ContainsFunc(t.Rows, func(row []string) bool { return !slices.Contains(blanks, row[i]) }) {
			kept.Columns = append(kept.Columns, heading)
			for j, row := range t.Rows {
				kept.Rows[j] = append(kept.Rows[j], row[i])
			}
		}
	}
	return kept
}

func (b Bar) total() (total int64) {
	for _, part := range b.Parts {
		total += part.Size
	}
	return total
}

// named returns the parts of a hundredth or more, largest first.
func (b Bar) named() []Part {
	total := b.total()
	parts := slices.DeleteFunc(slices.Clone(b.Parts), func(p Part) bool { return p.Size <= 0 || p.Size < total/100 })
	slices.SortStableFunc(parts, func(a, b Part) int { return cmp.Compare(b.Size, a.Size) })
	return parts
}

// legend gives the shares in words.
func (b Bar) legend() string {
	var shares []string
	for _, part := range b.named() {
		shares = append(shares, part.Name+" "+human.Percent(part.Size, b.total()))
	}
	return strings.Join(shares, ", ")
}
