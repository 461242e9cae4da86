package watch

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/internal/finding"
)

func TestScreenFitsAndShowsEachKindOnce(t *testing.T) {
	now := time.Unix(1000, 0)
	u := &Update{Time: now, Result: &analyze.Result{Flows: make([]analyze.Flow, 50)}}
	add := func(id, summary string, age time.Duration) {
		u.Findings = append(u.Findings, Tracked{
			Finding: finding.Finding{ID: id, Severity: finding.Warning, Summary: summary}, Latest: now.Add(-age),
		})
	}
	for i := range 40 {
		add("packet-loss", fmt.Sprintf("Pair %d.", i), time.Duration(100-i)*time.Second)
	}
	add("pfc-storm", "From \x1b[2J.", 0)
	screen := screen{Device: "eth0"}
	for screen.Height = 1; screen.Height <= 24; screen.Height++ {
		if lines := screen.Draw(u); len(lines) > screen.Height {
			t.Errorf("%d lines on a screen of %d", len(lines), screen.Height)
		}
	}
	text := strings.Join(screen.Draw(u), "\n")
	for _, want := range []string{"packet-loss, 1m1s ago: Pair 39. (And 39 like it.)", `pfc-storm, now: From \x1b[2J.`, "drops unknown", " of 50)"} {
		if !strings.Contains(text, want) {
			t.Errorf("no %q in:\n%s", want, text)
		}
	}
}
