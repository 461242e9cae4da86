package render

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/roce-pcap/roce-pcap/internal/human"
)

// ticket collects Markdown. All foreign text enters through markdownText or codeSpan.
type ticket struct {
	bytes.Buffer
	markdownText
}

func markdownOf(blocks []Block) []byte {
	t := &ticket{markdownText: newMarkdownText()}
	listing := false // whether the block before was an item of a list
	item := func(text string) {
		if !listing {
			t.line("")
		}
		t.line("- %s", text)
	}
	for _, block := range joinLines(blocks) {
		isItem := false
		switch b := block.(type) {
		case Banner:
			t.line("\n## %s: %s", titleCase(b.Level), t.prose(b.Headline))
		case Heading:
			t.line("\n### %s", t.prose(string(b)))
		case Paragraph:
			t.line("\n%s", t.prose(b.Label+b.Text))
		case verbatim:
			t.line("\n%s\n%s\n%[1]s", fenceFor(string(b), "```"), b)
		case List:
			t.list(b)
		case Table:
			t.table(b)
		case Card:
			if isItem = b.Brief; isItem {
				item(b.Level + " " + codeSpan(b.ID) + ": " + t.prose(b.Summary+" "+b.More))
			} else {
				t.card(b)
			}
		case Bar:
			isItem = true
			item(t.prose(b.Label + ": " + b.legend()))
		case Chart:
			isItem = true
			item(t.prose(b.Label) + " " + codeSpan(sparkline(b.Values)) + " " + t.prose(b.Note))
		}
		listing = isItem
	}
	return bytes.TrimPrefix(t.Bytes(), []byte("\n"))
}

func titleCase(word string) string {
	first := min(len(word), 1)
	return strings.ToUpper(word[:first]) + word[first:]
}

func (t *ticket) line(format string, args ...any) { fmt.Fprintf(t, format+"\n", args...) }

func (t *ticket) list(l List) {
	if len(l.Items) == 0 {
		return
	}
	if l.Title != "" {
		t.line("\n### %s", t.prose(l.Title))
	}
	t.line("")
	for _, item := range l.Items {
		t.line("- %s", t.prose(item))
	}
}

func (t *ticket) card(c Card) {
	t.line("\n### %s", strings.TrimSpace(titleCase(c.Level)+" "+codeSpan(c.ID)+" "+t.prose(c.Place)))
	t.line("\n%s\n", t.prose(c.Summary+" "+c.Details))
	for _, f := range c.Facts {
		text := t.prose(f.Text)
		if f.Code {
			text = codeSpan(f.Text)
		}
		t.line("- **%s:** %s", f.Label, text)
	}
	for _, other := range c.Others {
		t.line("- **Also:** %s", t.prose(other.Summary))
	}
	if c.More != "" {
		t.line("- **Also:** %s", t.prose(c.More))
	}
}

func (t *ticket) table(b Table) {
	const mostRows = 8 // keeps a ticket to about a screen
	var names, rules []string
	for _, c := range b.columns() {
		rule := "---"
		if c.Figure {
			rule = "--:"
		}
		names, rules = append(names, c.Name), append(rules, rule)
	}
	t.line("")
	t.row(names)
	t.line("|%s|", strings.Join(rules, "|"))
	for _, row := range b.Rows[:min(len(b.Rows), mostRows)] {
		t.row(row)
	}
	if more := len(b.Rows) - mostRows; more > 0 {
		t.line("\nand %s.", human.Count(more, "more row"))
	}
}

func (t *ticket) row(cells []string) {
	for _, cell := range cells {
		t.WriteString("| " + t.cell(cell) + " ")
	}
	t.line("|")
}
