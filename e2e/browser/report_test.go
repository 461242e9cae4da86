//go:build browser

package browser

import (
	"bytes"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
)

const writeLoss = pcaps + "softroce/write-loss/"

func TestReport(t *testing.T) {
	r := newRig(t)
	for name, test := range map[string]func(*testing.T, rig){
		"first screen": firstScreen, "plots": plotsOfAFinding, "keyboard": keyboard, "copy": copyButton, "dark and print": darkAndPrint,
		"no scripts": noScripts, "no network": noNetwork, "cluster": clusterExplorer, "graph": graphOfPoints, "fleet": fleetHeatMap,
		"collective": collective,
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
		if got := page.texts("article:first-of-type .tags code"); !slices.Equal(got, []string{c.id}) {
			t.Errorf("%v: the first finding is %q, want %s", c.args, got, c.id)
		}
		if bottom := eval[float64](page, `document.querySelector("article h3").getBoundingClientRect().bottom`); bottom > screenHeight {
			t.Errorf("%v: the first finding is %v px down", c.args, bottom)
		}
	}
	r.open(t, "demo", "three-points").photograph("report")
}

func copyButton(t *testing.T, r rig) {
	page := r.open(t, "analyze", writeLoss+"b.pcap.gz")
	eval[bool](page, `!!(navigator.clipboard.writeText = async text => window.copied = text)`)
	page.click("article .copier", "Copy")
	if got, want := eval[string](page, `copied`), page.texts("article code.copy")[0]; got != want || !strings.Contains(got, "ip.addr==") {
		t.Errorf("copied %q, want %q", got, want)
	}
}

func noScripts(t *testing.T, r rig) {
	page := r.open(t, "demo", "loss")
	_, err := chromedp.Call(page.ctx, emulation.SetScriptExecutionDisabled, emulation.SetScriptExecutionDisabledParams{Value: true})
	must(t, err)
	page.do(chromedp.Reload())
	if len(page.texts("button, input")) > 0 || len(page.texts(".still .NAK")) == 0 || len(page.texts("#plots .chart")) == 0 {
		t.Error("the page has controls that do nothing, or lacks its still plots")
	}
	if events := page.texts("#events tbody tr"); len(events) <= 20 || events[0] == events[20] {
		t.Errorf("only %d events are shown", len(events))
	}
	eval[bool](page, `!!document.querySelector("#plots").scrollIntoView()`)
	page.photograph("no-scripts")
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
		marks: Math.min(...[of(".packet.data", "fill"), of(".packet.ACK", "stroke"), of(".packet.NAK", "stroke"), of(".packet.resend", "stroke")].map(ratio))};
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
	page.photograph("print")
	if pdf, err := chromedp.Run(page.ctx, chromedp.PrintToPDF()); err != nil || !bytes.HasPrefix(pdf, []byte("%PDF")) {
		t.Errorf("printing: %v", err)
	}
}

// fitsAPhone wants no sideways scrolling of the page, and no small text in a plot.
func (page tab) fitsAPhone() {
	page.Helper()
	page.do(chromedp.EmulateViewport(phoneWidth, phoneHeight))
	page.settle()
	if width := eval[int](page, `document.documentElement.scrollWidth`); width > phoneWidth {
		page.Errorf("the page is %d px wide on a phone", width)
	}
	if least := eval[float64](page, `Math.min(99, ...[...document.querySelectorAll("svg text")].filter(e => e.textContent).map(e => e.getBoundingClientRect().height))`); least < 11 {
		page.Errorf("a plot's text is %v px high on a phone", least)
	}
}

// showsAsText wants the hostile name on the page, and no element made of it.
func (page tab) showsAsText() {
	page.Helper()
	if n := eval[int](page, `document.querySelectorAll("img, i").length`); n > 0 || !strings.Contains(page.text("main"), hostile) {
		page.Errorf("names made %d elements, or are not shown", n)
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
