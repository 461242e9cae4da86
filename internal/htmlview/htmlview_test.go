package htmlview_test

import (
	"fmt"
	"math"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"testing"

	"golang.org/x/net/html"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/internal/compare"
	"github.com/roce-pcap/roce-pcap/internal/finding"
	"github.com/roce-pcap/roce-pcap/internal/fleet"
	"github.com/roce-pcap/roce-pcap/internal/htmlview"
	"github.com/roce-pcap/roce-pcap/internal/plots"
	"github.com/roce-pcap/roce-pcap/internal/report"
	"github.com/roce-pcap/roce-pcap/internal/stats"
)

// crowded returns a report with every part, about n of everything in it, and text in every name.
func crowded(n int, text string) *report.Report {
	route := analyze.Route{Src: netip.MustParseAddr("2001:db8:1111:2222:3333:4444:5555:6666"), Dst: netip.MustParseAddr("2001:db8::1")}
	series := slices.Repeat([]uint64{1, math.MaxUint32, 7}, min(n, 200))
	var delays stats.Histogram
	for i := range 90 {
		delays.Add(int64(math.Pow(1.4, float64(i))))
	}
	result := &analyze.Result{
		Timeline:    analyze.Timeline{Step: 1000, Bytes: series, CE: series, CNP: series, NAK: series, Resends: series, XOFF: series, Paused: series},
		Connections: slices.Repeat([]analyze.Connection{{Route: route, Transport: "RC", Frames: 1}}, n),
		ACKLatency:  delays.Distribution(),
		Congestion:  analyze.Congestion{CEToCNP: delays.Distribution(), CNPInterval: delays.Distribution()},
	}
	texts := slices.Repeat([]string{text}, min(n, 20))
	r := &report.Report{Version: text, Verdict: report.Verdict{Level: "critical", Headline: text, Scope: texts, Limits: texts}}
	r.Points = slices.Repeat([]report.Point{{Name: text, Result: result}}, min(n, 16))
	way := compare.Direction{Upstream: text, Downstream: text, Counts: compare.Counts{Matched: 1, Lost: 1}, Delay: delays.Distribution()}
	r.Hops = slices.Repeat([]compare.Hop{{From: text, To: text, Forward: way, Reverse: way}}, len(r.Points)-1)
	r.Files = slices.Repeat([]report.File{{Name: text, Unhashed: text}}, min(n, 32))
	r.Findings = slices.Repeat([]finding.Finding{{
		ID: "packet-loss", Severity: finding.Critical, Source: finding.Packets, Summary: text, Details: texts, Next: text, Point: text,
		Evidence: finding.Evidence{Frames: []finding.Frame{{File: text, Note: text}}, Filter: text, Counters: texts, Reports: texts},
	}}, n)
	r.Fleet = &fleet.Result{}
	for i := range min(n, 48) {
		r.Fleet.Matrix.Hosts = append(r.Fleet.Matrix.Hosts, fmt.Sprint(text, i))
	}
	for i, from := range r.Fleet.Matrix.Hosts {
		for _, to := range r.Fleet.Matrix.Hosts[i:] {
			counts := fleet.Counts{Losses: uint64(i) * 1000, Resends: 1, Marks: math.MaxUint64}
			r.Fleet.Matrix.Cells = append(r.Fleet.Matrix.Cells, fleet.Pair{From: from, To: to, Counts: counts})
		}
	}
	return r
}

func render(t *testing.T, r *report.Report) string {
	t.Helper()
	var out strings.Builder
	if err := htmlview.WritePage(&out, r, plots.Of(r)); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

// outline lists a page's elements with the names of their attributes.
func outline(t *testing.T, page string) (elements []string, ids, links []string) {
	t.Helper()
	root, err := html.Parse(strings.NewReader(page))
	if err != nil {
		t.Fatal(err)
	}
	for node := range root.Descendants() {
		if node.Type != html.ElementNode {
			continue
		}
		element := node.Data
		for _, a := range node.Attr {
			element += " " + a.Key
			switch a.Key {
			case "id":
				ids = append(ids, "#"+a.Val)
			case "href", "src":
				links = append(links, a.Val)
			}
		}
		elements = append(elements, element)
	}
	return elements, ids, links
}

func TestWorstCaseFits(t *testing.T) {
	for name, text := range map[string]string{"plain": strings.Repeat("leaf-01 ", 100), "all escapes": strings.Repeat("\"&\x00", 700)} {
		page := render(t, crowded(300, text))
		if len(page) >= htmlview.MaxSize || !strings.Contains(page, "more cases, which --format json has") {
			t.Errorf("%s: the page has %d bytes, or does not say what it leaves out", name, len(page))
		}
	}
}

func TestRowsThatWereAskedForAreAllThere(t *testing.T) {
	const asked = 18_000
	r := &report.Report{Result: &analyze.Result{Connections: make([]analyze.Connection, asked)}}
	r.Totals.Connections, r.Analysis.Rows = asked, asked
	if page := render(t, r); !strings.Contains(page, `data-rows="18000"`) || strings.Contains(page, "Connections (the worst") {
		t.Error("the page leaves connections out")
	}
}

func TestHostileNamesStayText(t *testing.T) {
	const hostile = "\"'><script>alert(1)</script></svg></title><img src=x onerror=alert(1)>\x1b[2J\u202e"
	page := render(t, crowded(3, hostile))
	got, _, _ := outline(t, page)
	want, _, _ := outline(t, render(t, crowded(3, "harmless")))
	if !slices.Equal(got, want) {
		t.Error("a name changed the page's elements")
	}
	if strings.ContainsAny(page, "\x1b\u202e") || !strings.Contains(page, "&lt;script&gt;") {
		t.Error("a name was not escaped, or was dropped")
	}
}

func TestLinksStayOnThePage(t *testing.T) {
	_, ids, links := outline(t, render(t, crowded(3, "a")))
	if !slices.Contains(links, "#plots") {
		t.Errorf("no finding links to its plot: %v", links)
	}
	for _, link := range links {
		if !slices.Contains(ids, link) {
			t.Errorf("%s leads nowhere on the page", link)
		}
	}
}

func TestHeatMapTellsUnseenFromClean(t *testing.T) {
	r := &report.Report{}
	r.Fleet = &fleet.Result{Matrix: fleet.Matrix{Hosts: []string{"a", "b", "c"}, Cells: []fleet.Pair{
		{From: "a", To: "b", Counts: fleet.Counts{Losses: 1600}},
		{From: "a", To: "c", Counts: fleet.Counts{Timeouts: 1}},
		{From: "b", To: "a"},
	}}}
	page := render(t, r)
	for _, row := range []string{`a</span></th><td></td><td class="h4">2k</td><td class="h1">1</td>`, `b</span></th><td>0</td><td></td><td></td>`} {
		if !strings.Contains(page, row) {
			t.Errorf("no row %s", row)
		}
	}
}

func TestHeatMapPutsTheCulpritFirst(t *testing.T) {
	r := &report.Report{}
	r.Fleet = &fleet.Result{Suspects: []fleet.Suspect{{Host: "a", Doubt: "few"}, {Host: "d"}}, Matrix: fleet.Matrix{
		Hosts: []string{"a", "b", "c", "d"}, Cells: []fleet.Pair{{From: "c", To: "d", Counts: fleet.Counts{Losses: 1}}},
	}}
	var got []string
	for _, row := range regexp.MustCompile(`scope="row" title="(\w)"( class="suspect")?`).FindAllStringSubmatch(render(t, r), -1) {
		got = append(got, row[1]+row[2])
	}
	if want := []string{`d class="suspect"`, "c", "a", "b"}; !slices.Equal(got, want) {
		t.Errorf("the rows are %q, want %q", got, want)
	}
}

func hopsBetween(pairs ...string) (hops []compare.Hop) {
	for _, names := range pairs {
		hops = append(hops, compare.Hop{From: names[:1], To: names[1:], Forward: compare.Direction{Counts: compare.Counts{Matched: 1}}})
	}
	return hops
}

func TestOnlyAProvenHopIsMarkedInEitherDirection(t *testing.T) {
	r := &report.Report{Findings: []finding.Finding{
		{ID: "unexplained-gap", Severity: finding.Warning, Hop: []string{"a", "b"}},
		{ID: "capture-loss", Severity: finding.Info, Hop: []string{"b", "c"}},
		{ID: "cnp-lost", Severity: finding.Warning, Hop: []string{"d", "c"}},
	}}
	r.Hops = hopsBetween("ab", "bc", "cd")
	got := regexp.MustCompile(`stretch (unknown|working|broken)`).FindAllString(render(t, r), -1)
	if want := []string{"stretch unknown", "stretch working", "stretch broken"}; !slices.Equal(got, want) {
		t.Errorf("the chain is %q, want %q", got, want)
	}
	r.Hops = hopsBetween("ab", "ac", "bd", "cd")
	got = regexp.MustCompile(`edge \w+" href="#plots" data-plot="hop-\d`).FindAllString(render(t, r), -1)
	for i := range got {
		got[i] = strings.Replace(got[i], `" href="#plots" data-plot="`, " ", 1)
	}
	if want := []string{"edge working hop-2", "edge working hop-3", "edge unknown hop-1", "edge broken hop-4"}; !slices.Equal(got, want) {
		t.Errorf("the graph is %q, want %q", got, want)
	}
}

func TestTheTopCountsEveryLoss(t *testing.T) {
	r := &report.Report{Result: &analyze.Result{Totals: analyze.Totals{LossesBefore: 12}}}
	for i := range 3 {
		route := analyze.Route{Src: netip.AddrFrom4([4]byte{10, 0, 0, byte(i)}), Dst: netip.MustParseAddr("10.0.1.1")}
		r.Flows = append(r.Flows, analyze.Flow{Route: route, Incidents: map[analyze.EventKind]*analyze.Tally{analyze.Loss: {Count: 4, Before: 4}}})
		r.Findings = append(r.Findings, finding.Finding{ID: "packet-loss", Severity: finding.Warning, Count: 4})
	}
	page := render(t, r)
	for _, want := range []string{"<b>12</b> losses", "12 losses here", "3 senders", "3 cases, 12 times in all", "2 more like it"} {
		if !strings.Contains(page, want) {
			t.Errorf("the page lacks %q", want)
		}
	}
	if cards := strings.Count(page, "<article"); cards != 1 {
		t.Errorf("one cause has %d cards", cards)
	}
}
