//go:build browser

package browser

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
)

func (page tab) do(steps ...chromedp.Action[chromedp.Void]) {
	page.Helper()
	if err := chromedp.Do(page.ctx, steps...); err != nil {
		page.Fatal(err)
	}
}

func eval[T any](page tab, format string, args ...any) T {
	page.Helper()
	value, err := chromedp.Run(page.ctx, chromedp.Evaluate[T](fmt.Sprintf(format, args...)))
	if err != nil {
		page.Fatal(err)
	}
	return value
}

// texts returns the text of the elements that match and are shown.
func (page tab) texts(selector string) []string {
	page.Helper()
	return eval[[]string](page, `[...document.querySelectorAll(%q)].filter(e => e.checkVisibility()).map(e => e.textContent)`, selector)
}

func (page tab) emulate(media, scheme string) {
	page.Helper()
	features := []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}
	if _, err := chromedp.Call(page.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Media: media, Features: features}); err != nil {
		page.Fatal(err)
	}
}

// text is the text of all that matches and is shown.
func (page tab) text(selector string) string { return strings.Join(page.texts(selector), "\n") }

// settle waits until the page has been drawn, and its pending events have run.
func (page tab) settle() {
	page.Helper()
	_, err := chromedp.Run(page.ctx, chromedp.Evaluate[bool](`new Promise(done => requestAnimationFrame(() => setTimeout(done, 0, true)))`, chromedp.EvalAwaitPromise))
	must(page, err)
}

// box is where an element lies in the window.
type box struct{ Left, Top, Right, Bottom float64 }

const boxOf = `(e => (b => ({Left: b.left, Top: b.top, Right: b.right, Bottom: b.bottom}))(e.getBoundingClientRect()))`

func (page tab) box(selector string) box {
	page.Helper()
	return eval[box](page, boxOf+`(document.querySelector(%q))`, selector)
}

func (page tab) mouse(kind input.DispatchMouseEventType, x, y float64, buttons int64) {
	page.Helper()
	event := input.DispatchMouseEventParams{Type: kind, X: x, Y: y, Buttons: buttons}
	if buttons > 0 || kind == "mouseReleased" {
		event.Button, event.ClickCount = "left", 1
	}
	_, err := chromedp.Call(page.ctx, input.DispatchMouseEvent, event)
	must(page, err)
}

// click presses the first element that matches and holds the text, with the mouse.
func (page tab) click(selector, text string) {
	page.Helper()
	b := eval[box](page, `(e => (e.scrollIntoView({block: "center", inline: "nearest"}), `+boxOf+`(e)))(
		[...document.querySelectorAll(%q)].find(e => e.textContent.includes(%q)))`, selector, text)
	x, y := (b.Left+b.Right)/2, (b.Top+b.Bottom)/2
	page.mouse("mousePressed", x, y, 1)
	page.mouse("mouseReleased", x, y, 0)
	page.settle()
}

func (page tab) press(keys string) {
	page.Helper()
	page.do(chromedp.KeyEvent(keys))
	page.settle()
}

func (page tab) search(query string) {
	page.Helper()
	eval[bool](page, `(box => (box.value = %q, box.dispatchEvent(new Event("input"))))(document.querySelector("#search"))`, query)
}

// column returns the shown cells under a heading.
func (page tab) column(section, heading string) []string {
	page.Helper()
	at := slices.Index(page.texts(section+" th"), heading)
	if at < 0 {
		page.Fatalf("%s has no column %s", section, heading)
	}
	cells := page.texts(fmt.Sprintf("%s td:nth-child(%d)", section, at+1))
	for i := range cells {
		cells[i] = strings.TrimSpace(cells[i])
	}
	return cells
}

// photograph saves the window as NAME.png in the folder that $SCREENSHOTS names, if it is set.
func (page tab) photograph(name string) {
	page.Helper()
	if dir := os.Getenv("SCREENSHOTS"); dir != "" {
		picture, err := chromedp.Run(page.ctx, chromedp.CaptureScreenshot())
		must(page, err)
		must(page, os.WriteFile(filepath.Join(dir, name+".png"), picture, 0o600))
	}
}
