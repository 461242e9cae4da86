//go:build browser

package browser

import (
	"bytes"
	"math"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp"
)

const writeLoss = pcaps + "softroce/write-loss/"

func TestReport(t *testing.T) {
	r := newRig(t)
	for name, test := range map[string]func(*testing.T, rig){
		"first screen": firstScreen, "link to plot": linkToPlot, "sort and filter": sortAndFilter,
		"dark and print": darkAndPrint, "narrow window": narrowWindow, "hostile names": hostileNames, "no network": noNetwork,
	} {
		t.Run(name, func(t *testing.T) { test(t, r) })
	}
}

// firstScreen wants the fault and its place in view without scrolling.
func firstScreen(t *testing.T, r rig) {
	ignored := pcaps + "modelled/dcqcn-cnp-ignored/"
	for _, c := range []struct {
		args      []string
		id, where string
	}{
		{[]string{"analyze", writeLoss + "b.pcap.gz"}, "packet-loss", "before the capture point"},
		{[]string{"analyze", writeLoss + "a.pcap.gz"}, "packet-loss", "after the capture point"},
		{[]string{"compare", writeLoss + "a.pcap.gz", writeLoss + "b.pcap.gz"}, "packet-loss", "a to b"},
		{[]string{"analyze", ignored + "a.pcap.gz"}, "cnp-ignored", "Sender does not slow"},
	} {
		page := r.open(t, c.args...)
		if got := page.texts(".stretch.broken"); len(got) != 1 || !strings.Contains(got[0], c.where) {
			t.Errorf("%v: the diagram marks %q, want %q", c.args, got, c.where)
		}
		if got := page.texts("#finding-1 .tags code"); !slices.Equal(got, []string{c.id}) {
			t.Errorf("%v: the first finding is %q, want %s", c.args, got, c.id)
		}
		if bottom := eval[float64](page, `document.querySelector("#finding-1 h3").getBoundingClientRect().bottom`); bottom > screenHeight {
			t.Errorf("%v: the first finding is %v px down", c.args, bottom)
		}
	}
}

func linkToPlot(t *testing.T, r rig) {
	page := r.open(t, "analyze", writeLoss+"b.pcap.gz")
	page.do(chromedp.Click(chromedp.CSS("#finding-1 .links a")))
	if top := eval[float64](page, `document.querySelector("figure:target").getBoundingClientRect().top`); top < 0 || top > screenHeight/2 {
		t.Errorf("the plot is %v px down", top)
	}
	if got, want := page.texts("figure:target text.label"), []string{"data", "ACK", "resend", "NAK"}; !slices.Equal(got, want) {
		t.Errorf("the legend has %q, want %q", got, want)
	}
}

func sortAndFilter(t *testing.T, r rig) {
	page := r.open(t, "demo", "loss")
	column := slices.Index(page.texts("#connections th"), "Rate") + 1
	heading, cells := "#connections th:nth-child("+strconv.Itoa(column)+") button", "#connections td:nth-child("+strconv.Itoa(column)+")"
	rates := func() (values []float64) {
		for _, cell := range page.texts(cells) {
			number, unit, _ := strings.Cut(cell, " ")
			value, _ := strconv.ParseFloat(number, 64)
			values = append(values, value*math.Pow(1000, float64(slices.Index([]string{"b/s", "kb/s", "Mb/s", "Gb/s"}, unit))))
		}
		return values
	}
	page.do(chromedp.Click(chromedp.CSS(heading)))
	falling := rates()
	page.do(chromedp.Click(chromedp.CSS(heading)))
	rising := rates()
	slices.Reverse(falling)
	if len(rising) < 9 || rising[0] == rising[len(rising)-1] || !slices.IsSorted(rising) || !slices.Equal(rising, falling) {
		t.Errorf("one click gave the reverse of %v, and two gave %v", falling, rising)
	}

	page.do(chromedp.SendKeys(chromedp.CSS("#connections input"), ".0.13"))
	if rows := page.texts("#connections tbody tr"); len(rows) != 1 || !strings.Contains(rows[0], ".0.13") {
		t.Errorf("the filter left %q", rows)
	}
}

// contrasts gives WCAG's ratio to the page's background for each selector's property.
const contrasts = `(() => {
	const light = (colour) => colour.match(/[\d.]+/g).slice(0, 3).map(v => v / 255)
		.map(v => v <= 0.04045 ? v / 12.92 : ((v + 0.055) / 1.055) ** 2.4)
		.reduce((sum, v, i) => sum + v * [0.2126, 0.7152, 0.0722][i], 0.05);
	const of = (selector, property) => light(getComputedStyle(document.querySelector(selector))[property]);
	const paper = of("body", "backgroundColor");
	const ratio = (ink) => Math.max(ink / paper, paper / ink);
	return {paper, text: Math.min(...[of("h1", "color"), of(".level", "color"), of(".faint", "color"), of("a", "color"), of("svg text", "fill")].map(ratio)),
		marks: Math.min(...[of(".solid.data", "fill"), of(".open.ack", "stroke"), of(".open.nak", "stroke"), of(".open.resend", "stroke")].map(ratio))};
})()`

func darkAndPrint(t *testing.T, r rig) {
	page := r.open(t, "analyze", writeLoss+"b.pcap.gz")
	for _, c := range []struct {
		media, scheme string
		dark          bool
	}{{"screen", "light", false}, {"screen", "dark", true}, {"print", "dark", false}} {
		page.emulate(c.media, c.scheme)
		if got := eval[map[string]float64](page, "%s", contrasts); got["paper"] < 0.5 != c.dark || got["text"] < 4.5 || got["marks"] < 3 {
			t.Errorf("%s, %s: %v", c.media, c.scheme, got)
		}
	}
	// What overflows the paper's width is cut off.
	page.do(chromedp.EmulateViewport(718, 1000))
	if width := eval[int](page, `document.documentElement.scrollWidth`); width > 718 {
		t.Errorf("the printed page is %d px wide, more than A4", width)
	}
	if pdf, err := chromedp.Run(page.ctx, chromedp.PrintToPDF()); err != nil || !bytes.HasPrefix(pdf, []byte("%PDF")) {
		t.Errorf("printing: %v", err)
	}
}

func narrowWindow(t *testing.T, r rig) {
	page := r.open(t, "compare", writeLoss+"a.pcap.gz", writeLoss+"b.pcap.gz")
	page.do(chromedp.EmulateViewport(420, 800))
	if width := eval[int](page, `document.documentElement.scrollWidth`); width > 420 {
		t.Errorf("the page is %d px wide in a window of 420", width)
	}
}

func hostileNames(t *testing.T, r rig) {
	const name = `<img src=x onerror='document.title=1'>`
	capture, err := os.ReadFile(writeLoss + "b.pcap.gz")
	path := filepath.Join(t.TempDir(), name+".pcap")
	if err != nil || os.WriteFile(path, capture, 0o600) != nil {
		t.Fatal("cannot copy the capture")
	}
	page := r.open(t, "compare", "<i>a="+writeLoss+"a.pcap.gz", "<u>b="+path)
	if n := eval[int](page, `document.querySelectorAll("img, i, u").length`); n > 0 {
		t.Errorf("names made %d elements", n)
	}
	if text := page.texts("body")[0]; !strings.Contains(text, name) || !strings.Contains(text, "<i>a to <u>b") {
		t.Error("the names are not shown")
	}
}

// noNetwork shows that the policy would stop a request, were one ever to get into the page.
func noNetwork(t *testing.T, r rig) {
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { requests.Add(1) }))
	defer server.Close()
	page := r.open(t, "analyze", writeLoss+"b.pcap.gz")
	refused, err := chromedp.Run(page.ctx, chromedp.Evaluate[string](`new Promise((done) => {
		document.addEventListener("securitypolicyviolation", (e) => done(e.effectiveDirective));
		setTimeout(() => done("nothing"), 10000);
		new Image().src = "`+server.URL+`";
	})`, chromedp.EvalAwaitPromise))
	if err != nil || refused != "img-src" || requests.Load() > 0 {
		t.Errorf("the policy refused %s, and %d requests arrived (%v)", refused, requests.Load(), err)
	}
}
