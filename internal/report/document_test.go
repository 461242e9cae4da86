package report

import (
	"fmt"
	"strings"
	"testing"

	"github.com/roce-pcap/roce-pcap/internal/finding"
	"github.com/roce-pcap/roce-pcap/internal/render"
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

func TestTheFirstScreenHasTheProofAndTheGaps(t *testing.T) {
	gaps := []finding.Omission{{Why: "half the file is damaged"}, {Why: "a counter vanished"}}
	r := &Report{Verdict: Verdict{Level: "warning", Coverage: finding.Coverage{Gaps: gaps}}, Findings: []finding.Finding{{
		ID: "packet-loss", Severity: finding.Warning, Culprit: "b -> a", Hop: []string{"b", "a"}, ExplainedBy: "link-fault",
		Evidence: finding.Evidence{
			Frames: []finding.Frame{{File: "b.pcap", Number: 7, Offset: new(int64(1_500_999)), Note: "NAK"}, {File: "a.pcap", Number: 9, Note: "resend"}},
			Lines:  []finding.Line{{File: "job.log", Number: 4, Text: "status 12"}, {File: "snapshot", Text: "pfc off"}},
		},
	}}}
	text := func() string { return string(Document(r, render.Style{}).Bytes()) }
	const want = `  Not judged: half the file is damaged.
              a counter vanished.

[warning] packet-loss between b and a
  Culprit  b -> a
  Cause    link-fault, above
  Frames   b.pcap: 7 at 0.001500 s (NAK); a.pcap: 9 (resend)
  Line     job.log:4: status 12
  Line     snapshot: pfc off
`
	if got := text(); !strings.HasSuffix(got, want) {
		t.Errorf("got:\n%s\nwant it to end with:\n%s", got, want)
	}
	// Such a verdict's headline names the largest gap already.
	r.Verdict.Level, r.Findings = levelInconclusive, nil
	if got := text(); !strings.HasSuffix(got, "  Not judged: a counter vanished.\n") {
		t.Errorf("got:\n%s", got)
	}
}

func TestATicketGivesThreeCausesInFull(t *testing.T) {
	r := &Report{}
	for i := range 12 {
		r.Findings = append(r.Findings, finding.Finding{ID: fmt.Sprint("cause-", i), Severity: finding.Warning})
	}
	got := string(Document(r, render.Style{Medium: render.Ticket}).Bytes())
	for text, want := range map[string]int{"### Warning": 3, "### Also found": 1, "\n- warning": 5, "And 4 more causes": 1} {
		if n := strings.Count(got, text); n != want {
			t.Errorf("%q occurs %d times, want %d:\n%s", text, n, want, got)
		}
	}
}
