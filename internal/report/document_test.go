package report

import (
	"fmt"
	"strings"
	"testing"

	"github.com/roce-pcap/roce-pcap/internal/finding"
)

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
	for _, want := range []string{"## Critical: much is wrong", "pair 0 lost", "499 more", "And 492 more files"} {
		if !strings.Contains(out.String(), want) {
			t.Errorf("the ticket lacks %q:\n%s", want, &out)
		}
	}
}
