package watch

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/roce-pcap/roce-pcap/capture/live"
	"github.com/roce-pcap/roce-pcap/internal/human"
	"github.com/roce-pcap/roce-pcap/internal/recorder"
	"github.com/roce-pcap/roce-pcap/internal/report"
	"github.com/roce-pcap/roce-pcap/internal/rules"
	"github.com/roce-pcap/roce-pcap/internal/triage"
)

// Pipe is the device name for a capture that arrives on standard input.
const Pipe = "-"

// Job is one run of the watch command.
type Job struct {
	Config
	Device   string
	Live     live.Options
	Duration time.Duration // 0 for no limit
	// File is where the trigger saves its frames.
	File recorder.Output
	// Listen, if set, is the address at which to serve metrics.
	Listen  string
	Display Display
}

// Watch shows the device's traffic until ctx or the job ends it, and returns the last report.
func (j Job) Watch(ctx context.Context) (*report.Report, error) {
	var latest atomic.Pointer[report.Report]
	if j.Listen != "" {
		url, stop, err := serveMetrics(j.Listen, latest.Load)
		if err != nil {
			return nil, err
		}
		defer stop()
		j.Display.Warn("serving %s", url)
	}
	source, err := j.open(ctx)
	if err != nil {
		return nil, err
	}
	defer source.Close()
	view := &view{Display: j.Display, device: j.Device}
	view.Redraws = view.Redraws && !view.JSON
	var file *recorder.Reserved
	if j.Trigger != nil {
		view.shown.Trigger = j.Trigger.ids
		j.File.Path = recorder.Expand(cmp.Or(j.File.Path, "{host}-{device}-"+j.Trigger.ids[0]+".pcapng"), source.shortName())
		if file, err = recorder.Reserve(j.File, source); err != nil {
			return nil, err
		}
	}

	last, fault := j.follow(ctx, source, view, &latest)
	// The frames are saved before anything more is written to a reader that may have gone.
	saved := saveTriggered(file, j.Trigger, last)
	view.close()
	if last == nil {
		return nil, fault
	}
	if err := triage.CheckSelection(j.Analysis, rules.OfCapture(last.Result, j.Expect)); err != nil && fault == nil {
		return nil, err
	}
	err = cmp.Or(saved.Fault, fault, view.end(last, saved))
	switch {
	case saved.Frames > 0:
		view.Warn("%s: saved %s to %s; next: roce-pcap analyze %s",
			last.Fired.ID, human.Count(saved.Frames, "frame"), saved.Path, human.ShellWord(saved.Path))
	case file != nil && last.Fired == nil:
		view.Warn("no %s was seen, so nothing was saved", strings.Join(j.Trigger.ids, " or "))
	}
	if err != nil && !errors.Is(err, syscall.EPIPE) { // a reader may stop when it has seen enough
		return nil, err
	}
	return last.Report, nil
}

// follow runs the watch. Its update is nil only if the capture could not start.
func (j Job) follow(ctx context.Context, source input, view *view, latest *atomic.Pointer[report.Report]) (*Update, error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	if err := source.start(ctx, view); err != nil {
		return nil, err
	}
	defer source.finish(view)
	context.AfterFunc(ctx, source.Stop)
	if j.Duration > 0 {
		defer time.AfterFunc(j.Duration, source.Stop).Stop()
	}
	j.SawRoCE = source.sawRoCE
	return Run(source, j.Config, func(u *Update) error {
		source.passOnNotices(view)
		latest.Store(u.standing())
		return view.show(u)
	})
}

// saveTriggered fills the file if the trigger fired, and otherwise removes it.
func saveTriggered(file *recorder.Reserved, trigger *Trigger, last *Update) recorder.Summary {
	switch {
	case file == nil:
	case last == nil || last.Fired == nil:
		file.Discard()
	default:
		return file.Fill(trigger.Frames(), trigger.DroppedBefore())
	}
	return recorder.Summary{}
}
