//go:build browser

package browser

import (
	"context"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
)

const (
	pcaps = "../../testdata/pcaps/"
	// The first screen of a small laptop.
	screenWidth, screenHeight = 1280, 720
)

// rig is the program, built from this checkout, and a browser.
type rig struct {
	program string
	browser context.Context
}

func newRig(t *testing.T) rig {
	t.Helper()
	program := filepath.Join(t.TempDir(), "roce-pcap")
	if out, err := exec.Command("go", "build", "-o", program, "../../cmd/roce-pcap").CombinedOutput(); err != nil {
		t.Fatalf("go build: %v\n%s", err, out)
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	if path := os.Getenv("CHROMIUM"); path != "" {
		options = append(options, chromedp.ExecPath(path))
	}
	if os.Geteuid() == 0 {
		options = append(options, chromedp.NoSandbox) // it will not start as root otherwise
	}
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, options...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)
	if err := chromedp.Do(ctx); err != nil {
		t.Fatalf("starting Chromium (install it, or set CHROMIUM): %v", err)
	}
	return rig{program, ctx}
}

func (r rig) run(t *testing.T, args ...string) {
	t.Helper()
	if out, err := exec.Command(r.program, args...).CombinedOutput(); err != nil {
		t.Fatalf("roce-pcap %q: %v\n%s", args, err, out)
	}
}

// tab is one open report.
type tab struct {
	*testing.T
	ctx context.Context
}

// open runs the program and shows its report. Anything on the console, where a
// script error or a refused request would appear, fails the test.
func (r rig) open(t *testing.T, args ...string) tab {
	t.Helper()
	path := filepath.Join(t.TempDir(), "report.html")
	r.run(t, append(args, "-o", path)...)
	ctx, cancel := chromedp.NewContext(r.browser)
	t.Cleanup(cancel)
	page := tab{t, ctx}
	messages := chromedp.Console(ctx)
	page.do(chromedp.EmulateViewport(screenWidth, screenHeight), chromedp.Navigate((&url.URL{Scheme: "file", Path: path}).String()))
	const last = "loaded"
	eval[bool](page, `console.log(%q) ?? true`, last)
	for message, err := range messages {
		if err != nil {
			t.Fatal(err)
		} else if message.Text == last {
			break
		}
		t.Errorf("console: %v", message)
	}
	return page
}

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
