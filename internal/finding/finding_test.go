package finding_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/roce-pcap/roce-pcap/internal/finding"
)

func TestCleanMustBeEarned(t *testing.T) {
	account := func(read, judged uint64, omitted ...finding.Omission) []finding.Account {
		return []finding.Account{{Unit: "frame", Read: read, Judged: judged, LeftOut: omitted}}
	}
	ragged := func(n uint64) finding.Omission {
		return finding.Omission{Reason: "ragged", Count: n, Effect: finding.Counts}
	}
	other := finding.Omission{Reason: "other", Count: 900, Effect: finding.Harmless}
	for name, c := range map[string]struct {
		accounts []finding.Account
		gap      string
	}{
		"all judged":                        {account(100, 100), ""},
		"a ragged end":                      {account(100, 96, ragged(4)), ""},
		"too much of it":                    {account(100, 94, ragged(6)), "ragged"},
		"other traffic does not thin it":    {account(1000, 90, other, ragged(10)), "ragged"},
		"other traffic alone":               {account(900, 0, other), "nothing-judged"},
		"a stage that names no omission":    {account(100, 50), "unaccounted"},
		"an account that was left empty":    {account(0, 0), "nothing-judged"},
		"an omission with no effect":        {account(1000, 999, finding.Omission{Reason: "cap", Count: 1}), "cap"},
		"no account":                        {nil, "nothing-judged"},
		"the largest gap is named":          {account(100, 50, finding.Omission{Reason: "cap", Count: 1}, ragged(49)), "ragged"},
		"one stage does not excuse another": {append(account(1e6, 1e6), account(10, 5, ragged(5))...), "ragged"},
	} {
		got := finding.CoverageOf(c.accounts)
		if got.Complete != (c.gap == "") || c.gap != "" && got.Gaps[0].Reason != c.gap {
			t.Errorf("%s: %+v, want the gap %q", name, got, c.gap)
		}
	}
}

func TestMerge(t *testing.T) {
	const a, b, c = "10.0.0.1", "10.0.0.2", "10.0.0.3"
	of := func(source finding.Source, id string, hosts ...string) finding.Finding {
		return finding.Finding{ID: id, Source: source, Severity: finding.Warning, Hosts: hosts, Evidence: finding.Evidence{Lines: []finding.Line{{File: string(source)}}}}
	}
	with := func(f finding.Finding, change func(*finding.Finding)) finding.Finding { change(&f); return f }
	loss := of(finding.Packets, "loss", a, b)
	at := func(point string, count uint64) finding.Finding {
		return with(loss, func(f *finding.Finding) { f.Point, f.Count = point, count })
	}
	silence := func(hosts ...string) finding.Finding {
		return with(of(finding.Log, "silence", hosts...), func(f *finding.Finding) { f.Severity = finding.Critical })
	}
	for name, test := range map[string]struct {
		found []finding.Finding
		want  string
	}{
		"two sources of one fault":       {[]finding.Finding{of(finding.Counters, "loss", b), loss}, "loss 2"},
		"a switch, known by name":        {[]finding.Finding{loss, of(finding.Counters, "loss", "leaf")}, "loss 2"},
		"another host's counters":        {[]finding.Finding{loss, of(finding.Counters, "loss", c)}, "loss 1, loss 1"},
		"another fault is not swallowed": {[]finding.Finding{of(finding.Packets, "late", a, b), of(finding.Counters, "loss", b)}, "late 1, loss 1"},
		"unless its source cannot tell": {[]finding.Finding{
			of(finding.Packets, "late", a, b), with(of(finding.Counters, "loss", b), func(f *finding.Finding) { f.MayBe = []string{"late"} }),
		}, "late 2"},
		"the point that saw most":    {[]finding.Finding{at("x", 1), at("y", 9)}, "loss 1 y"},
		"a cause before its symptom": {[]finding.Finding{silence(a, b), loss}, "loss 2, silence 1 loss"},
		"but not another pair's":     {[]finding.Finding{loss, silence(a, c)}, "silence 1, loss 1"},
	} {
		var got []string
		for _, f := range finding.Merge(test.found, func(cause, symptom string) bool { return cause == "loss" && symptom == "silence" }) {
			got = append(got, strings.TrimSpace(fmt.Sprintf("%s %d %s%s", f.ID, len(f.Evidence.Lines), f.Point, f.ExplainedBy)))
		}
		if text := strings.Join(got, ", "); text != test.want {
			t.Errorf("%s: %s, want %s", name, text, test.want)
		}
	}
}
