package report

import (
	"fmt"
	"strings"
	"testing"

	"github.com/roce-pcap/roce-pcap/internal/finding"
)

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

func TestMarkdownStaysShort(t *testing.T) {
	r := &Report{Verdict: Verdict{Level: "critical", Headline: "much is wrong"}}
	for i := range 500 {
		r.Findings = append(r.Findings, finding.Finding{ID: "packet-loss", Severity: finding.Critical, Summary: fmt.Sprintf("pair %d lost packets.", i)})
		r.Files = append(r.Files, File{Name: fmt.Sprint(i), SHA256: "00"})
	}
	var out strings.Builder
	if err := Markdown(&out, r); err != nil {
		t.Fatal(err)
	}
	if lines := strings.Count(out.String(), "\n"); lines > 50 {
		t.Errorf("the ticket has %d lines:\n%s", lines, &out)
	}
	for _, want := range []string{"## Critical: much is wrong", "pair 0 lost", "and 492 more findings", "and 492 more files"} {
		if !strings.Contains(out.String(), want) {
			t.Errorf("the ticket lacks %q:\n%s", want, &out)
		}
	}
}
