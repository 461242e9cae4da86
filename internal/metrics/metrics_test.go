package metrics_test

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/internal/compare"
	"github.com/roce-pcap/roce-pcap/internal/finding"
	"github.com/roce-pcap/roce-pcap/internal/fleet"
	"github.com/roce-pcap/roce-pcap/internal/metrics"
	"github.com/roce-pcap/roce-pcap/internal/report"
	"github.com/roce-pcap/roce-pcap/internal/stats"
)

// full returns a report with every part, and n findings, pause senders and connections.
func full(n int) *report.Report {
	delay := &stats.Distribution{P50: 4000, P99: 9000}
	result := &analyze.Result{ACKLatency: delay, Connections: make([]analyze.Connection, n)}
	result.Capture.Start, result.Totals.LossesBefore = stats.Some[int64](2e9), 6
	r := &report.Report{Verdict: report.Verdict{Level: "warning"}, Points: []report.Point{{Name: "a", Result: result}, {Name: "b\"\xff", Result: result}}}
	for i := range n {
		result.PFC = append(result.PFC, analyze.Pause{Source: fmt.Sprint(i), Priority: stats.Some[uint8](3), Paused: stats.Some[int64](5e8)})
		r.Findings = append(r.Findings,
			finding.Finding{ID: "packet-loss", Severity: finding.Warning, Hosts: []string{fmt.Sprint(i)}},
			finding.Finding{ID: fmt.Sprint("foreign-", i), Severity: finding.Info})
	}
	r.Hops = []compare.Hop{{
		Forward: compare.Direction{Upstream: "a", Downstream: "b", Counts: compare.Counts{Lost: 3}, Delay: delay},
		Reverse: compare.Direction{Upstream: "b", Downstream: "a"},
	}}
	r.Fleet = &fleet.Result{}
	return r
}

func text(t *testing.T, r *report.Report) string {
	t.Helper()
	var out strings.Builder
	if err := metrics.Write(&out, r); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestSamples(t *testing.T) {
	got := text(t, full(3))
	for _, want := range []string{
		`roce_pcap_verdict{level="warning"} 1`, `roce_pcap_verdict{level="clean"} 0`,
		`roce_pcap_findings{id="packet-loss",severity="warning"} 3`, `roce_pcap_findings{id="other",severity="info"} 3`,
		`roce_pcap_losses_total{point="a",side="before"} 6`, `# TYPE roce_pcap_losses_total counter`,
		`roce_pcap_paused_seconds_total{point="a",priority="3"} 1.5`, `roce_pcap_ack_latency_p99_seconds{point="a"} 9e-06`,
		`roce_pcap_hop_packets_total{fate="lost",from="a",to="b"} 3`, `roce_pcap_hosts{point="b\"\\xff"} 0`,
	} {
		if !slices.Contains(strings.Split(got, "\n"), want) {
			t.Errorf("no line %s in:\n%s", want, got)
		}
	}
	if strings.Contains(got, "icrc_errors") || strings.Contains(got, "capture_dropped") {
		t.Error("a count that cannot be known is given as zero")
	}
	if few, many := strings.Count(got, "\n"), strings.Count(text(t, full(300)), "\n"); many != few {
		t.Errorf("%d lines grew to %d with the number of hosts", few, many)
	}
}

func TestCountersDoNotFallWithinARun(t *testing.T) {
	var r *report.Report
	registry := prometheus.NewRegistry()
	registry.MustRegister(metrics.NewCollector(func() *report.Report { return r }))
	var got []float64
	for _, missed := range []uint64{0, 5, 4, 7} {
		families, err := registry.Gather()
		if err != nil {
			t.Fatal(err)
		}
		for _, f := range families {
			if f.GetName() == "roce_pcap_capture_missed_packets_total" {
				got = append(got, f.GetMetric()[0].GetCounter().GetValue())
			}
		}
		r = &report.Report{Result: &analyze.Result{Totals: analyze.Totals{CaptureMissed: missed}}}
	}
	if want := []float64{0, 5, 5}; !slices.Equal(got, want) {
		t.Errorf("scrapes gave %v, want %v", got, want)
	}
}

func TestAlertsUseOurMetrics(t *testing.T) {
	alerts, err := os.ReadFile("../../docs/alerts.yml")
	if err != nil {
		t.Fatal(err)
	}
	got := text(t, full(1))
	for _, name := range regexp.MustCompile(`roce_pcap_\w+`).FindAllString(string(alerts), -1) {
		if !strings.Contains(got, "\n"+name+"{") {
			t.Errorf("an alert reads %s, which is not written", name)
		}
	}
}

func TestPromtoolAgrees(t *testing.T) {
	if _, err := exec.LookPath("promtool"); err != nil && os.Getenv("CI") == "" {
		t.Skip("promtool is not installed")
	}
	for _, args := range []string{"check metrics", "check rules ../../docs/alerts.yml", "test rules testdata/alerts_test.yml"} {
		cmd := exec.Command("promtool", strings.Fields(args)...)
		cmd.Stdin = strings.NewReader(text(t, full(1)))
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Errorf("promtool %s: %v\n%s", args, err, out)
		}
	}
}
