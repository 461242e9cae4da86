package main

import (
	"cmp"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"golang.org/x/term"

	"github.com/roce-pcap/roce-pcap/internal/recorder"
	"github.com/roce-pcap/roce-pcap/internal/report"
	"github.com/roce-pcap/roce-pcap/internal/watch"
)

// The view takes the terminal's second screen, without line wrap or a cursor, and gives it back as it was.
const (
	enterScreen = "\x1b[?1049h\x1b[?7l\x1b[?25l"
	leaveScreen = "\x1b[?25h\x1b[?7h\x1b[?1049l"
	cursorHome  = "\x1b[H"
	clearLine   = "\x1b[2K"
	clearBelow  = "\x1b[J"
)

const (
	defaultHeight = 24
	// keptNotices bounds those on the screen, since a link can flap for days.
	keptNotices = 3
)

// watchView shows a watch as JSON Lines, as a screen that refreshes, or as a plain log.
type watchView struct {
	device       string
	json, screen bool

	mutex sync.Mutex // notices come from any goroutine
	shown report.WatchScreen
}

func newWatchView(format, device string, triggers []string) *watchView {
	terminal := isTerminal(os.Stdout)
	v := &watchView{device: device, json: format == "json" || format == "" && !terminal, shown: report.WatchScreen{Trigger: triggers}}
	v.screen = !v.json && terminal && os.Getenv("TERM") != "dumb"
	return v
}

func (v *watchView) open(name string) {
	v.shown.Device = name
	if v.screen {
		fmt.Print(enterScreen)
		_ = v.draw([]string{"Watching " + name + "..."})
	} else {
		warn("watching %s", name)
	}
}

// close gives the terminal back, with the notices that the screen took along.
func (v *watchView) close() {
	if v.screen && v.shown.Device != "" {
		fmt.Print(leaveScreen)
		for _, notice := range v.shown.Notices {
			warn("%s", notice)
		}
	}
}

func (v *watchView) notice(message string) {
	v.mutex.Lock()
	defer v.mutex.Unlock()
	if v.screen {
		v.shown.Notices = append(v.shown.Notices[max(len(v.shown.Notices)-keptNotices+1, 0):], message)
		return
	}
	warn("%s", message)
	if v.json {
		_ = v.write(time.Now(), report.WatchLine{Type: "notice", Message: message}) // the next status meets the same error
	}
}

func (v *watchView) write(at time.Time, line report.WatchLine) error {
	line.Time, line.Device = at.UnixNano(), v.device
	return line.Write(os.Stdout)
}

func (v *watchView) show(u *watch.Update) error {
	v.mutex.Lock()
	defer v.mutex.Unlock()
	switch {
	case v.json:
		return cmp.Or(v.writeChanges(u), v.write(u.Time, report.WatchLine{Type: "status", Elapsed: u.Elapsed, Totals: &u.Result.Totals, Rates: &u.Rates}))
	case v.screen:
		_, height, _ := term.GetSize(int(os.Stdout.Fd()))
		v.shown.Style, v.shown.Height = styleOf(os.Stdout), cmp.Or(height, defaultHeight)
		return v.draw(v.shown.Draw(u))
	}
	return report.WatchLog(os.Stdout, u, styleOf(os.Stdout))
}

// draw writes over the old lines in one piece, which does not flicker as clearing first would.
func (v *watchView) draw(lines []string) error {
	_, err := fmt.Print(cursorHome + clearLine + strings.Join(lines, "\n"+clearLine) + clearBelow)
	return err
}

func (v *watchView) writeChanges(u *watch.Update) error {
	for _, c := range u.Changes {
		if err := v.write(u.Time, report.WatchLine{Type: "finding", State: c.State, Finding: &c.Finding}); err != nil {
			return err
		}
	}
	return nil
}

// end writes the last word, after close.
func (v *watchView) end(u *watch.Update, r *report.Report, saved recorder.Summary) error {
	if !v.json {
		return report.Text(os.Stdout, r, styleOf(os.Stdout))
	}
	err := v.writeChanges(u)
	if err == nil && saved.Frames > 0 {
		err = v.write(u.Time, report.WatchLine{Type: "saved", File: saved.Path, Frames: saved.Frames, Finding: u.Fired})
	}
	return cmp.Or(err, v.write(u.Time, report.WatchLine{Type: "end", Elapsed: u.Elapsed, Totals: &u.Result.Totals, Verdict: &r.Verdict, Findings: r.Findings}))
}
