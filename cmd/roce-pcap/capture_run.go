package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/roce-pcap/roce-pcap/capture/live"
	"github.com/roce-pcap/roce-pcap/internal/human"
	"github.com/roce-pcap/roce-pcap/internal/recorder"
	"github.com/roce-pcap/roce-pcap/internal/report"
)

// capturePlan is one capture, on one device or on several at once.
type capturePlan struct {
	devices []string
	// job is the same for each device, but that {host} and {device} in its Path are filled in.
	job      recorder.Job
	startAt  time.Time     // zero to start at once
	duration time.Duration // 0 for no limit
	child    []string      // a command to capture for the length of
	quiet    bool
	// partial goes on without a device that cannot be opened, and gives it a summary with only a Fault.
	partial bool
}

// record returns a summary for each device, in order, or an error if nothing was captured.
func (p capturePlan) record(ctx context.Context) ([]recorder.Summary, error) {
	ctx, release := liveContext(ctx)
	defer release()
	child, err := findChild(p.child, p.job.Path == recorder.Stdout)
	if err != nil {
		return nil, err
	}
	// A child has the terminal, and a line that is redrawn would garble its output.
	status := newStatusLine(p.quiet, child == nil)
	summaries := make([]recorder.Summary, len(p.devices))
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
	if p.duration > 0 {
		defer time.AfterFunc(p.duration, func() { stop(fmt.Errorf("-d %v was reached", p.duration)) }).Stop()
	}
	var recorders sync.WaitGroup
	for i, r := range recordings {
		recorders.Go(func() { summaries[i] = r.Run(running) })
	}
	childErr := child.start(stop)
	endProgress := status.showProgress(func(elapsed time.Duration) string { return progressOf(recordings, elapsed) })
	recorders.Wait()
	endProgress()

	if !p.quiet {
		cause := ""
		if running.Err() != nil {
			cause = stopCause(running)
		}
		_ = report.Recorded(os.Stderr, summaries, cause, styleOf(os.Stderr)) // the files matter more than a closed terminal
	} else {
		warnOfDrops(summaries)
	}
	child.finish(ctx, status)
	return summaries, childErr
}

// open returns the recordings by their device's index. No file is touched until every device has opened.
func (p capturePlan) open(status *statusLine, summaries []recorder.Summary) (map[int]*recorder.Recording, error) {
	recordings := map[int]*recorder.Recording{}
	failed := func(i int, err error) bool {
		summaries[i] = recorder.Summary{Device: live.Device{Name: p.devices[i]}, Fault: err}
		return !p.partial
	}
	for i, device := range p.devices {
		job := p.job
		job.Device, job.Path, job.Siblings = device, recorder.Expand(job.Path, device), p.devices
		job.Application, job.Tell = program+" "+version(), status.warnOnce
		r, err := recorder.Open(job)
		if err == nil {
			recordings[i] = r
		} else if failed(i, err) {
			abandon(recordings)
			return nil, err
		}
	}
	for i, r := range recordings {
		if err := r.Create(); err != nil {
			r.Abandon()
			delete(recordings, i)
			if failed(i, err) {
				abandon(recordings)
				return nil, err
			}
		}
	}
	if len(recordings) == 0 {
		return nil, captureFaults(summaries)
	}
	return recordings, nil
}

func abandon(recordings map[int]*recorder.Recording) {
	for _, r := range recordings {
		r.Abandon()
	}
}

// start returns once every device is capturing.
func (p capturePlan) start(ctx context.Context, status *statusLine, recordings map[int]*recorder.Recording) error {
	if wait := time.Until(p.startAt); wait > 0 {
		status.say("waiting %v, until %s", wait.Round(100*time.Millisecond), p.startAt.Local().Format(time.DateTime))
	} else if !p.startAt.IsZero() {
		status.warnOnce(fmt.Sprintf("--start-at passed %v ago; starting now", -wait.Round(time.Millisecond)))
	}
	errs := make([]error, len(p.devices))
	var starters sync.WaitGroup
	for i, r := range recordings {
		starters.Go(func() { errs[i] = r.Start(ctx, p.startAt) })
	}
	starters.Wait()
	if err := errors.Join(errs...); err != nil && ctx.Err() != nil {
		return fmt.Errorf("%s before the start, so nothing was captured", stopCause(ctx))
	} else if err != nil {
		return err
	}
	var names []string
	for i := range p.devices {
		if r := recordings[i]; r != nil {
			names = append(names, captureName(r.Device()))
		}
	}
	status.say("capturing on %s, %s; %s", human.List(names, len(names)), snapText(p.job.Live.SnapLength), p.ending())
	return nil
}

// captureName names a device, and the way to it where that is not plain.
func captureName(d live.Device) string {
	switch {
	case d.Kind != "rdma":
		return d.Name
	case d.Backend == "libpcap":
		return d.Name + " (RDMA sniffer)"
	}
	return d.Name + " (through " + d.Netdev + ")"
}

func snapText(snap int) string {
	switch snap {
	case 0:
		return "headers only"
	case live.MaxSnapLength:
		return "whole frames with users' data"
	}
	return fmt.Sprintf("the first %d bytes of each frame", snap)
}

func (p capturePlan) ending() string {
	var ends []string
	if p.child != nil {
		ends = append(ends, "when "+p.child[0]+" ends")
	}
	if p.duration > 0 {
		ends = append(ends, "after "+p.duration.String())
	}
	if p.job.Count > 0 {
		ends = append(ends, "after "+human.Count(p.job.Count, "frame"))
	}
	return "stops " + strings.Join(append(ends, "at Ctrl-C"), " or ")
}

func progressOf(recordings map[int]*recorder.Recording, elapsed time.Duration) string {
	var frames, dropped uint64
	for _, r := range recordings {
		f, d := r.Progress()
		frames, dropped = frames+f, dropped+d
	}
	line := fmt.Sprintf("%v  %s", elapsed.Round(time.Second), human.Count(frames, "frame"))
	if dropped > 0 {
		line += ", " + human.Number(dropped) + " dropped"
	}
	return line
}

// warnOfDrops makes sure that --quiet hides no loss.
func warnOfDrops(summaries []recorder.Summary) {
	for _, s := range summaries {
		if dropped := s.Dropped(); dropped != nil && *dropped > 0 {
			warn("the capture on %s lost %s", s.Device.Name, human.Count(*dropped, "frame"))
		}
	}
}
