//go:build browser

package browser

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/internal/testkit/fabric"
)

func figures(cells []string) (values []float64) {
	for _, cell := range cells {
		number, unit, _ := strings.Cut(strings.ReplaceAll(cell, ",", ""), " ")
		value, _ := strconv.ParseFloat(number, 64)
		values = append(values, value*map[string]float64{"": 1, "kb/s": 1e3, "Mb/s": 1e6, "Gb/s": 1e9}[unit])
	}
	return values
}

// clusterExplorer holds the page of 1,000 connections against their JSON report.
func clusterExplorer(t *testing.T, r rig) {
	args, path := cluster(t), filepath.Join(t.TempDir(), "report.json")
	r.run(t, append(slices.Clone(args), "-o", path)...)
	var truth analyze.Result
	text, err := os.ReadFile(path)
	must(t, err)
	must(t, json.Unmarshal(text, &truth))
	page := r.open(t, args...)
	page.photograph("cluster")

	losses := truth.Totals.LossesBefore + truth.Totals.LossesAfter
	if got := page.texts(".totals li"); losses < 300 || !slices.Contains(got, fmt.Sprint(losses, " losses")) {
		t.Errorf("the totals are %q, and there were %d losses", got, losses)
	}
	causes := page.texts("article > .tags")
	if height := eval[int](page, `document.documentElement.scrollHeight`); len(causes) > 5 || height > 10*screenHeight {
		t.Errorf("%d cards, on a page of %d px", len(causes), height)
	}

	page.click(".others > summary", "more like it")
	page.click(".others .rows button", "Show all")
	if cases, copiers := len(page.texts(".cases .plot")), eval[int](page, `document.querySelectorAll(".cases .copier").length`); cases < 50 || copiers < cases-1 {
		t.Errorf("%d further cases have %d copy buttons", cases, copiers)
	}
	page.click(".others > summary", "more like it")

	page.click("#connections th button", "Losses")
	if got := figures(page.column("#connections", "Losses")); got[0] < 2 || got[0] != slices.Max(got) {
		t.Errorf("by losses, the rows have %v", got)
	}
	page.photograph("connections")
	if got := page.column("#connections", "recovery"); !strings.HasSuffix(got[0], "%") || got[0] == "0%" {
		t.Errorf("the worst connection spent %s in recovery", got[0])
	}
	page.click("#connections th button", "Goodput")
	page.click("#connections .rows button", "Show all")
	if got := figures(page.column("#connections", "Goodput")); len(got) != 1000 || !slices.IsSorted(got) || got[0] == got[999] {
		t.Errorf("by goodput, %d rows run from %v to %v", len(got), got[0], got[len(got)-1])
	}

	page.search("10.1.0.1")
	page.click("#connections .rows button", "Show all")
	want := len(slices.DeleteFunc(slices.Clone(truth.Connections), func(c analyze.Connection) bool {
		return c.Src.String() != "10.1.0.1" && c.Dst.String() != "10.1.0.1"
	}))
	if rows, hosts := page.texts("#connections tbody tr"), page.column("#hosts", "Host"); len(rows) != want || !slices.Equal(hosts, []string{"10.1.0.1"}) {
		t.Errorf("10.1.0.1 finds the hosts %q and %d connections, want %d", hosts, len(rows), want)
	}
	last := truth.Connections[999]
	for _, format := range []string{"%s %s %d", "%s %s 0x%06X"} {
		query := fmt.Sprintf(format, last.Src, last.Dst, last.DstQP)
		if page.search(query); !strings.Contains(page.text("#connections tbody"), fmt.Sprintf("%#x", last.DstQP)) || len(page.texts("#connections tbody tr")) > 2 {
			t.Errorf("%s finds %q", query, page.texts("#connections tbody tr"))
		}
	}
	page.click("#connections td a", "")
	page.lanes("PSN of", "Where the time went", "Rate", "CE marks", "CNPs", "priority 3")
	if got := page.text("#plots h3"); !strings.HasPrefix(got, last.Name()+",") {
		t.Errorf("the row of %s leads to %s", last.Name(), got)
	}
	page.photograph("cluster-row")

	page.search("")
	page.click("#events td a", "loss")
	if len(page.texts(".lane > svg .resend")) == 0 || len(page.texts(".lane .badge")) < 2 {
		t.Error("an event's plot lacks its resends or its frames")
	}
	page.photograph("cluster-event")
	page.click("#hosts td a", "")
	if choices := eval[int](page, `document.querySelector("select").length`); choices < 10 {
		t.Errorf("a host offers %d connections", choices)
	}
	page.fitsAPhone()
	eval[bool](page, `!!scrollTo(0, 0)`)
	page.photograph("cluster-phone")
}

func graphOfPoints(t *testing.T, r rig) {
	page := r.open(t, leafSpine(t)...)
	page.photograph("graph")
	if edges, broken := page.texts(".graph .edge"), page.texts(".graph .edge.broken"); len(edges) != 4 || len(broken) != 1 || !strings.HasPrefix(broken[0], "<i>spine2 to leaf2: packet-loss") {
		t.Fatalf("the edges are %q, and the broken ones %q", edges, broken)
	}
	page.click(".graph .edge.broken text", "b/s")
	page.lanes("at <i>spine2", "at leaf2")
	if got := page.text(".lane b"); strings.Contains(got, "leaf1") {
		t.Errorf("the edge shows another point's lanes:\n%s", got)
	}
	// The two clocks are over a minute apart, and the same packets must still lie one above the other.
	if lefts := eval[[]float64](page, `[...document.querySelectorAll(".lane > svg .data")].map(e => e.getBoundingClientRect().left)`); len(lefts) != 2 || lefts[1]-lefts[0] < 0 || lefts[1]-lefts[0] > 40 {
		t.Errorf("the two points' packets start at %v px", lefts)
	}
	page.click("article .plot", "Plots")
	page.photograph("graph-plots")
	page.showsAsText()
	page.fitsAPhone()
	page.do(chromedp.Navigate(strings.Split(eval[string](page, `location.href`), "#")[0]))
	if fault := page.box(".graph .edge.broken"); fault.Left < 0 || fault.Right > phoneWidth {
		t.Errorf("on a phone the fault lies at %+v", fault)
	}
	page.photograph("graph-phone")
}

func collective(t *testing.T, r rig) {
	page := r.open(t, "demo", "straggler")
	page.click("article .plot", "Plots")
	page.photograph("collective")
	hosts := slices.DeleteFunc(page.texts(".lane b"), func(title string) bool { return !strings.HasPrefix(title, "Collective") })
	delaying := page.texts(`.lane:has(> svg .state-delaying[d^="M"]) b`)
	if len(hosts) != 6 || !slices.Equal(delaying, []string{"Collective: 10.1.0.4"}) {
		t.Errorf("of the lanes %q, %q delay the others", hosts, delaying)
	}
}

func fleetHeatMap(t *testing.T, r rig) {
	page := r.open(t, r.fleet(t)...)
	page.showsAsText()
	page.click("nav a", "Fleet")
	page.photograph("fleet")
	page.fitsAPhone()
	page.click("nav a", "Fleet")
	page.photograph("fleet-phone")
	if got, column := page.texts(".heat thead .suspect")[0], page.box(".heat thead .suspect"); got != fabric.Name(sickHost) || column.Right > phoneWidth {
		t.Errorf("the culprit is %s, and its column lies at %+v", got, column)
	}
	if hottest := page.box(".heat .h4"); hottest.Right > phoneWidth || hottest.Bottom > phoneHeight {
		t.Errorf("the hottest cell lies at %+v", hottest)
	}
	if page.search("node4"); !slices.Equal(page.column("#fleet > .opening:nth-of-type(1)", "Host"), []string{"node4"}) {
		t.Errorf("node4 finds %q", page.column("#fleet > .opening:nth-of-type(1)", "Host"))
	}
}

// BenchmarkOpen gives the median time until the page of 1,000 connections is drawn, against the demo's. The target is 2.
func BenchmarkOpen(b *testing.B) {
	r := newRig(b)
	pages := [2]string{r.report(b, "demo"), r.report(b, cluster(b)...)}
	page := r.show(b, pages[0])
	var times [2][]float64
	for b.Loop() {
		for i, address := range pages {
			page.do(chromedp.Navigate(address))
			page.settle()
			times[i] = append(times[i], eval[float64](page, `performance.now()`))
		}
	}
	median := func(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }
	b.ReportMetric(median(times[0]), "demo-ms")
	b.ReportMetric(median(times[1]), "cluster-ms")
	b.ReportMetric(median(times[1])/median(times[0]), "ratio")
}
