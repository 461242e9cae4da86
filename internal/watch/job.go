package watch

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/roce-pcap/roce-pcap/capture/live"
	"github.com/roce-pcap/roce-pcap/internal/human"
	"github.com/roce-pcap/roce-pcap/internal/recorder"
	"github.com/roce-pcap/roce-pcap/internal/report"
)

// Job is one run of the watch command.
type Job struct {
	Config
	Device   string
	Live     live.Options
	Duration time.Duration // 0 for no limit
	// File is where the trigger saves its frames.
	File    recorder.Output
	Display Display
}

// Watch shows the device's traffic until ctx or the job ends it, and returns the last report.
func (j Job) Watch(ctx context.Context) (*report.Report, error) {
	source, err := live.Open(j.Device, j.Live)
	if err != nil {
		return nil, err
	}
	defer source.Close()
	var file *recorder.Reserved
	if j.Trigger != nil {
		j.File.Path = recorder.Expand(cmp.Or(j.File.Path, "{host}-{device}-"+j.Trigger.ids[0]+".pcapng"), j.Device)
		if file, err = recorder.Reserve(j.File, source); err != nil {
			return nil, err
		}
	}

	view := newView(j.Display, j.Device, j.Trigger.names())
	last, fault := j.follow(ctx, source, view)
	// The frames are saved before anything more is written to a reader that may have gone.
	saved := saveTriggered(file, j.Trigger, last)
	view.close()
	if last == nil {
		return nil, fault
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
func (j Job) follow(ctx context.Context, source *live.Source, view *view) (*Update, error) {
	ctx, stop := context.WithCancel(ctx)
	var helpers sync.WaitGroup
	defer helpers.Wait()
	defer stop()
	lookout := recorder.NewLookout(j.Live.Sysfs, source.Device(), nil)
	lookout.Start()
	if err := source.Start(); err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, source.Stop)
	if j.Duration > 0 {
		defer time.AfterFunc(j.Duration, source.Stop).Stop()
	}
	view.open(recorder.Describe(source.Device()))
	helpers.Go(func() { lookout.Run(ctx, view.notice) })
	passOnNotices := func() {
		for _, notice := range source.Notices() {
			view.notice(notice)
		}
	}
	passOnNotices()
	j.SawRoCE = lookout.SawRoCE
	last, err := Run(source, j.Config, func(u *Update) error {
		passOnNotices()
		return view.show(u)
	})
	passOnNotices()
	lookout.Finish(view.notice)
	return last, err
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
