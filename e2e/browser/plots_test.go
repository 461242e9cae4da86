//go:build browser

package browser

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

// lanes wants lanes whose titles hold each of the words, in view.
func (page tab) lanes(titles ...string) {
	page.Helper()
	got := page.text(".lane b")
	for _, title := range titles {
		if !strings.Contains(got, title) {
			page.Errorf("no lane %q among:\n%s", title, got)
		}
	}
	if top := page.box("#plots").Top; top < 0 || top > screenHeight/2 {
		page.Errorf("the plots are %v px down", top)
	}
}

func plotsOfAFinding(t *testing.T, r rig) {
	page := r.open(t, "demo", "loss")
	nak := regexp.MustCompile(`(\d+) at [\d.]+ s \(NAK\)`).FindStringSubmatch(page.text("article dd"))
	if nak == nil {
		t.Fatalf("the finding cites no NAK: %s", page.text("article dd"))
	}
	page.click("article .plot", "Plots")
	page.lanes("PSN of 10.1.0.13", "Where the time went", "Rate", "CE marks", "CNPs")
	if got, want := page.texts(".lane:first-child .entry"), []string{"data", "ACK", "resend", "NAK"}; !slices.Equal(got, want) {
		t.Errorf("the legend has %q, want %q", got, want)
	}

	cross := page.box(".lane > svg .NAK")
	x, y := (cross.Left+cross.Right)/2, (cross.Top+cross.Bottom)/2
	page.mouse("mouseMoved", x, y, 0)
	if got := page.text(".readout"); !strings.Contains(got, "frame "+nak[1]+": NAK") {
		t.Errorf("over the NAK, frame %s, it says %q", nak[1], got)
	}
	page.photograph("plots")

	axis := page.text(".axis text")
	page.mouse("mousePressed", x-100, y, 1)
	page.mouse("mouseMoved", x+100, y, 1)
	page.mouse("mouseReleased", x+100, y, 0)
	lane, cross := page.box(".lane .ground"), page.box(".lane > svg .NAK")
	if off := (cross.Left + cross.Right - lane.Left - lane.Right) / 2; page.text(".axis text") == axis || off < -8 || off > 8 {
		t.Errorf("after a drag around the NAK it lies %v px off the middle", off)
	}
	page.click(".controls button", "All")
	if got := page.texts(".axis text"); got[0] != "0" || !strings.HasSuffix(got[len(got)-1], " ms") {
		t.Errorf("the whole connection spans %q", got)
	}
	page.photograph("plots-whole")
	page.fitsAPhone()
	page.click("article .plot", "Plots")
	page.photograph("plots-phone")
}

// keyboard goes from a search to a row's plots, through them, and back.
func keyboard(t *testing.T, r rig) {
	page := r.open(t, "demo", "loss")
	page.press("/0x11c")
	if got := page.column("#connections", "QPs"); !slices.Equal(got, []string{"0x106/0x11c"}) {
		t.Fatalf("the search left %q", got)
	}
	const onRow = `document.activeElement.matches("#connections td a")`
	for tabs := 0; !eval[bool](page, onRow); tabs++ {
		if page.press(kb.Tab); tabs == 100 {
			t.Fatal("Tab does not reach the row")
		}
	}
	page.press(kb.Enter)
	page.lanes("PSN of 10.1.0.11")
	seen := map[string]bool{}
	for _, key := range []string{kb.ArrowRight, kb.ArrowRight, kb.ArrowDown} {
		page.press(key)
		if got := page.text(".readout"); seen[got] || !strings.Contains(got, "frame ") {
			t.Errorf("a key left the cursor on %q", got)
		} else {
			seen[got] = true
		}
	}
	whole := page.text(".axis text")
	page.press("+")
	zoomed := page.text(".axis text")
	if page.press("0"); zoomed == whole || page.text(".axis text") != whole {
		t.Errorf("the axis went from %q to %q and %q", whole, zoomed, page.text(".axis text"))
	}
	page.click(".controls button", "Back")
	_, err := chromedp.Run(page.ctx, chromedp.Evaluate[bool](`new Promise(done => location.hash ? addEventListener("hashchange", () => done(true)) : done(true))`, chromedp.EvalAwaitPromise))
	if page.settle(); err != nil || !eval[bool](page, onRow) {
		t.Errorf("Back does not return to the row (%v)", err)
	}
}
