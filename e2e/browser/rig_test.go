//go:build browser

package browser

import (
	"context"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
)

const (
	pcaps = "../../testdata/pcaps/"
	// The first screen of a small laptop.
	screenWidth, screenHeight = 1280, 720
	phoneWidth, phoneHeight   = 390, 800
)

// rig is the program, built from this checkout, and a browser.
type rig struct {
	program string
	browser context.Context
}

func newRig(t testing.TB) rig {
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
	ctx, cancel := context.WithTimeout(context.Background(), 15*time.Minute)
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

func (r rig) run(t testing.TB, args ...string) {
	t.Helper()
	if out, err := exec.Command(r.program, args...).CombinedOutput(); err != nil {
		t.Fatalf("roce-pcap %q: %v\n%s", args, err, out)
	}
}

// tab is one open report.
type tab struct {
	testing.TB
	ctx context.Context
}

// report runs the program, and returns the address of its page.
func (r rig) report(t testing.TB, args ...string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "report.html")
	r.run(t, append(args, "-o", path)...)
	info, err := os.Stat(path)
	if must(t, err); info.Size() >= 5e6 {
		t.Errorf("the page has %d bytes", info.Size())
	}
	return (&url.URL{Scheme: "file", Path: path}).String()
}

func (r rig) open(t testing.TB, args ...string) tab { return r.show(t, r.report(t, args...)) }

// show opens a page. Anything on the console, where a script error or a refused request would appear, fails the test.
func (r rig) show(t testing.TB, address string) tab {
	t.Helper()
	ctx, cancel := chromedp.NewContext(r.browser)
	t.Cleanup(cancel)
	page := tab{t, ctx}
	messages := chromedp.Console(ctx)
	page.do(chromedp.EmulateViewport(screenWidth, screenHeight), chromedp.Navigate(address))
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
	eval[bool](page, `window.failures = []; addEventListener("error", e => failures.push(e.message)) ?? true`)
	t.Cleanup(func() {
		if failures := eval[[]string](page, `window.failures ?? []`); len(failures) > 0 {
			t.Errorf("the script failed: %q", failures)
		}
	})
	return page
}
