package recorder

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/roce-pcap/roce-pcap/capture/live"
	"github.com/roce-pcap/roce-pcap/internal/human"
)

// Plan is one capture, on one device or on several at once.
type Plan struct {
	Devices []string
	// Job is the same for each device, but that {host} and {device} in its Path are filled in.
	Job      Job
	StartAt  time.Time     // zero to start at once
	Duration time.Duration // 0 for no limit
	Command  []string      // a command to capture for the length of
	Quiet    bool
	// Partial goes on without a device that cannot be opened, and gives it a summary with only a Fault.
	Partial bool
}

// Record returns a summary for each device, in order, or an error if nothing was captured.
func (p Plan) Record(ctx context.Context, console Console) ([]Summary, error) {
	child, err := findChild(p.Command, p.Job.Path == Stdout)
	if err != nil {
		return nil, err
	}
	// A child has the terminal, and a line that is redrawn would garble its output.
	console.Redraws = console.Redraws && child == nil
	status := &statusLine{Console: console, quiet: p.Quiet}
	summaries := make([]Summary, len(p.Devices))
	recordings, err := p.open(status, summaries)
	if err != nil {
		return nil, err
	}
	if err := p.start(ctx, status, recordings); err != nil {
		abandon(recordings)
		return nil, err
	}

	running, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	if p.Duration > 0 {
		defer time.AfterFunc(p.Duration, func() { stop(fmt.Errorf("-d %v was reached", p.Duration)) }).Stop()
	}
	var recorders sync.WaitGroup
	for i, r := range recordings {
		recorders.Go(func() { summaries[i] = r.Run(running) })
	}
	childErr := child.start(stop)
	done := make(chan struct{})
	go func() {
		recorders.Wait()
		close(done)
	}()
	status.showProgress(done, func(elapsed time.Duration) string { return progressOf(recordings, elapsed) })

	if !p.Quiet {
		cause := ""
		if running.Err() != nil {
			cause = StopCause(running)
		}
		_ = writeAccount(console.Out, summaries, cause, console.Style) // the files matter more than a closed terminal
	} else {
		warnOfDrops(console, summaries)
	}
	child.finish(ctx, status)
	return summaries, childErr
}

// open returns the recordings by their device's index. No file is touched until every device has opened.
func (p Plan) open(status *statusLine, summaries []Summary) (map[int]*Recording, error) {
	recordings := map[int]*Recording{}
	failed := func(i int, err error) bool {
		summaries[i] = Summary{Device: live.Device{Name: p.Devices[i]}, Fault: err}
		return !p.Partial
	}
	for i, device := range p.Devices {
		job := p.Job
		job.Device, job.Path, job.Siblings = device, Expand(job.Path, device), p.Devices
		job.Tell = status.warnOnce
		r, err := Open(job)
		if err == nil {
			recordings[i] = r
		} else if failed(i, err) {
			abandon(recordings)
			return nil, err
		}
	}
	for i, r := range recordings {
		if err := r.series.open(); err != nil {
			r.Abandon()
			delete(recordings, i)
			if failed(i, err) {
				abandon(recordings)
				return nil, err
			}
		}
	}
	if len(recordings) == 0 {
		return nil, Faults(summaries)
	}
	return recordings, nil
}

func abandon(recordings map[int]*Recording) {
	for _, r := range recordings {
		r.Abandon()
	}
}

// start returns once every device is capturing.
func (p Plan) start(ctx context.Context, status *statusLine, recordings map[int]*Recording) error {
	if wait := time.Until(p.StartAt); wait > 0 {
		status.say("waiting %v, until %s", wait.Round(100*time.Millisecond), p.StartAt.Local().Format(time.DateTime))
	} else if !p.StartAt.IsZero() {
		status.warnOnce(fmt.Sprintf("--start-at passed %v ago; starting now", -wait.Round(time.Millisecond)))
	}
	errs := make([]error, len(p.Devices))
	var starters sync.WaitGroup
	for i, r := range recordings {
		starters.Go(func() { errs[i] = r.Start(ctx, p.StartAt) })
	}
	starters.Wait()
	if err := errors.Join(errs...); err != nil && ctx.Err() != nil {
		return fmt.Errorf("%s before the start, so nothing was captured", StopCause(ctx))
	} else if err != nil {
		return err
	}
	var names []string
	for i := range p.Devices {
		if r := recordings[i]; r != nil {
			names = append(names, Describe(r.source.Device()))
		}
	}
	status.say("capturing on %s, %s; %s", human.List(names, len(names)), snapText(p.Job.Live), p.ending())
	return nil
}

// Describe names a device, and the way to it where that is not plain.
func Describe(d live.Device) string {
	switch {
	case d.Kind != "rdma":
		return d.Name
	case d.Backend != live.RingBackend:
		return d.Name + " (" + d.Backend + " sniffer)"
	}
	return d.Name + " (through " + d.Netdev + ")"
}

func snapText(options live.Options) string {
	snap := options.SnapLength
	switch {
	case snap == 0 && options.StorageHeaders:
		return "headers only, with those of storage commands"
	case snap == 0:
		return "headers only"
	case snap == live.MaxSnapLength:
		return "whole frames with users' data"
	}
	return fmt.Sprintf("the first %d bytes of each frame", snap)
}

func (p Plan) ending() string {
	var ends []string
	if p.Command != nil {
		ends = append(ends, "when "+p.Command[0]+" ends")
	}
	if p.Duration > 0 {
		ends = append(ends, "after "+p.Duration.String())
	}
	if p.Job.Count > 0 {
		ends = append(ends, "after "+human.Count(p.Job.Count, "frame"))
	}
	return "stops " + strings.Join(append(ends, "at Ctrl-C"), " or ")
}

func progressOf(recordings map[int]*Recording, elapsed time.Duration) string {
	var frames, dropped uint64
	for _, r := range recordings {
		frames, dropped = frames+r.progressFrames.Load(), dropped+r.progressDrops.Load()
	}
	line := fmt.Sprintf("%v  %s", elapsed.Round(time.Second), human.Count(frames, "frame"))
	if dropped > 0 {
		line += ", " + human.Number(dropped) + " dropped"
	}
	return line
}

// warnOfDrops makes sure that --quiet hides no loss.
func warnOfDrops(console Console, summaries []Summary) {
	for _, s := range summaries {
		if dropped := s.Dropped(); dropped != nil && *dropped > 0 {
			console.Warn("the capture on %s lost %s", s.Device.Name, human.Count(*dropped, "frame"))
		}
	}
}

// Faults returns what went wrong on each device, as one line.
func Faults(summaries []Summary) error {
	var faults []string
	for _, s := range summaries {
		if s.Fault != nil {
			faults = append(faults, s.Fault.Error())
		}
	}
	if len(faults) == 0 {
		return nil
	}
	return errors.New(strings.Join(faults, "; "))
}

// StopCause names what ended ctx.
func StopCause(ctx context.Context) string {
	cause := context.Cause(ctx).Error()
	for name, s := range map[string]os.Signal{"SIGINT": os.Interrupt, "SIGTERM": syscall.SIGTERM, "SIGHUP": syscall.SIGHUP} {
		if strings.HasPrefix(cause, s.String()+" signal") {
			return "got " + name
		}
	}
	return cause
}
