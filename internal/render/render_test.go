package render

import (
	"strings"
	"testing"
)

// everyBlock has one block of each kind, with text in every string.
func everyBlock(style Style, text string) *Page {
	page := NewPage(style)
	page.Open("all", "All")
	card := Card{Level: "warning", ID: text, Place: text, Summary: text, Details: text, Plot: text, More: text,
		Facts: []Fact{{"Filter", text, true}, {"Next", text, false}}}
	card.Others = []Card{card}
	page.Add(Banner{Level: "warning", Headline: text}, List{text, []string{text}}, card,
		Bar{text, []Part{{text, '#', 3}, {"idle", '.', 1}}}, Chart{text, text, []uint64{0, 1, 8}, []string{text}},
		Table{[]string{text, ">n"}, [][]string{{text, "1"}}, []string{text}})
	page.Heading(text)
	page.Paragraph(Plain, text, text)
	page.Line(Plain, "%s%s", text, text)
	return page
}

func TestEveryMediumDrawsEveryBlock(t *testing.T) {
	html, err := everyBlock(Style{Medium: Browser}, "xx").Sections()[0].HTML(0)
	if err != nil {
		t.Fatal(err)
	}
	for drawn, wants := range map[string][]string{
		string(everyBlock(Style{}, "xx").Bytes()): {
			"WARNING: xx\n  xx: xx\n\n[warning] xx xx\n", "  Filter   xx\n", "  Also     xx\n",
			"  xx |##################......| xx 75%, idle 25%\n", "| ▁█| xx\n", "  xx  n\n  xx  1\n\nxx\nxxxx\nxxxx\n",
		},
		string(everyBlock(Style{Medium: Ticket}, "xx").Bytes()): {
			"## Warning: xx\n", "### Warning `xx` xx\n", "- **Filter:** `xx`\n", "- xx: xx 75%, idle 25%\n", "|---|--:|\n", "```\nxxxx\n```\n",
		},
		string(html): {
			"<h1>xx</h1>", "1 more like it", `<code class="copy">xx</code>`, `x="75.00%" width="25.00%"`, `M2 100v-100h1V100z`,
			`data-plot="xx">xx</a><td class="n">1`, ">xxxx</pre>",
		},
	} {
		for _, want := range wants {
			if !strings.Contains(drawn, want) {
				t.Errorf("no %q in:\n%s", want, drawn)
			}
		}
	}
}

func TestForeignTextIsInert(t *testing.T) {
	const hostile = "<img>\x1b[2J\u202e"
	html, err := everyBlock(Style{Medium: Browser}, hostile).Sections()[0].HTML(0)
	if err != nil || strings.Contains(string(html), "<img") {
		t.Errorf("markup got into the HTML (%v):\n%s", err, html)
	}
	for _, drawn := range []string{string(html), string(everyBlock(Style{}, hostile).Bytes()), string(everyBlock(Style{Medium: Ticket}, hostile).Bytes())} {
		if strings.ContainsAny(drawn, "\x1b\u202e") {
			t.Errorf("a control character got through:\n%q", drawn)
		}
	}
}

func TestBrowserSaysWhichRowsItCut(t *testing.T) {
	s := Section{Blocks: []Block{Table{Columns: []string{"a"}, Rows: [][]string{{"one"}, {"two"}, {"three"}}}}}
	html, err := s.HTML(1)
	if err != nil || strings.Contains(string(html), "two") || !strings.Contains(string(html), "2 more rows") {
		t.Errorf("%v:\n%s", err, html)
	}
}

func TestMarkdownTextIsInert(t *testing.T) {
	m := newMarkdownText()
	for text, want := range map[string]string{
		"10.0.0.1 -> 10.0.0.2 lost 3 (1.5%).": "10.0.0.1 -> 10.0.0.2 lost 3 (1.5%).",
		"out_of_sequence +18":                 "out_of_sequence +18",
		"<img src=x> &amp; ![a](b)":           "`<img` src=x> `&amp`; `![a](b)`",
		"*bold* _it_ ~~no~~ $x$":              "`*bold*` `_it_` `~~no~~` `$x$`",
		"ask @root about #12.":                "ask `@root` about `#12`.",
		"see https://example.com, WWW.a.b":    "see `https://example.com`, `WWW.a.b`",
		"from 02:00:00:ab:cd:01 :tada:":       "from `02:00:00:ab:cd:01` `:tada:`",
		"a`b ``c":                             "``a`b`` ``` ``c ```",
		"x\n# title\x1b[2J":                   "`x\\n#` `title\\x1b[2J`",
		"1. item":                             "`1.` item",
		"--- rule":                            "`---` rule",
		"> quote":                             "`>` quote",
	} {
		if got := m.prose(text); got != want {
			t.Errorf("prose(%q) = %q, want %q", text, got, want)
		}
	}
	if got, want := m.cell("a|b"), "`a\\|b`"; got != want {
		t.Errorf("cell = %q, want %q", got, want)
	}
}
