package watch

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/roce-pcap/roce-pcap/internal/recorder"
	"github.com/roce-pcap/roce-pcap/internal/render"
	"github.com/roce-pcap/roce-pcap/internal/report"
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

// Display is where a watch is shown.
type Display struct {
	Out  io.Writer
	JSON bool
	// Redraws says that Out is a terminal, whose Style and Height may change.
	Redraws bool
	Style   func() render.Style
	Height  func() int
	// Warn writes one message, apart from Out.
	Warn func(format string, args ...any)
}

// view shows a watch as JSON Lines, as a screen that refreshes, or as a plain log.
type view struct {
	Display
	device string

	mutex sync.Mutex // notices come from any goroutine
	shown screen
}

func (v *view) open(name string) {
	v.shown.Device = name
	if v.Redraws {
		fmt.Fprint(v.Out, enterScreen)
		_ = v.draw([]string{"Watching " + name + "..."})
	} else {
		v.Warn("watching %s", name)
	}
}

// close gives the terminal back, with the notices that the screen took along.
func (v *view) close() {
	if v.Redraws && v.shown.Device != "" {
		fmt.Fprint(v.Out, leaveScreen)
		for _, notice := range v.shown.Notices {
			v.Warn("%s", notice)
		}
	}
}

func (v *view) notice(message string) {
	v.mutex.Lock()
	defer v.mutex.Unlock()
	if v.Redraws {
		v.shown.Notices = append(v.shown.Notices[max(len(v.shown.Notices)-keptNotices+1, 0):], message)
		return
	}
	v.Warn("%s", message)
	if v.JSON {
		_ = v.write(time.Now(), jsonLine{Type: "notice", Message: message}) // the next status meets the same error
	}
}

// write writes a line in one piece.
func (v *view) write(at time.Time, line jsonLine) error {
	line.Schema, line.Time, line.Device = report.Schema, at.UnixNano(), v.device
	encoder := json.NewEncoder(v.Out)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(line)
}

func (v *view) show(u *Update) error {
	v.mutex.Lock()
	defer v.mutex.Unlock()
	switch {
	case v.JSON:
		return cmp.Or(v.writeChanges(u), v.write(u.Time, jsonLine{Type: "status", Elapsed: u.Elapsed, Totals: &u.Result.Totals, Rates: &u.Rates}))
	case v.Redraws:
		v.shown.Style, v.shown.Height = v.Style(), cmp.Or(v.Height(), defaultHeight)
		return v.draw(v.shown.Draw(u))
	}
	return writeLog(v.Out, u, v.Style())
}

// draw writes over the old lines in one piece, which does not flicker as clearing first would.
func (v *view) draw(lines []string) error {
	_, err := fmt.Fprint(v.Out, cursorHome+clearLine+strings.Join(lines, "\n"+clearLine)+clearBelow)
	return err
}

func (v *view) writeChanges(u *Update) error {
	for _, c := range u.Changes {
		if err := v.write(u.Time, jsonLine{Type: "finding", State: c.State, Finding: &c.Finding}); err != nil {
			return err
		}
	}
	return nil
}

// end writes the last word, after close.
func (v *view) end(u *Update, saved recorder.Summary) error {
	if !v.JSON {
		return report.Text(v.Out, u.Report, v.Style())
	}
	err := v.writeChanges(u)
	if err == nil && saved.Frames > 0 {
		err = v.write(u.Time, jsonLine{Type: "saved", File: saved.Path, Frames: saved.Frames, Finding: u.Fired})
	}
	return cmp.Or(err, v.write(u.Time, jsonLine{Type: "end", Elapsed: u.Elapsed, Totals: &u.Result.Totals, Verdict: &u.Report.Verdict, Findings: u.Report.Findings}))
}
