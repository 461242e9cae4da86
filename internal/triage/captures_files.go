package triage

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

	"github.com/roce-pcap/roce-pcap/capture"
	"github.com/roce-pcap/roce-pcap/internal/compare"
)

// captureFiles opens a job's capture files, as often as they must be read.
type captureFiles struct {
	*Captures
	// streams holds the pipes among them, by name.
	streams map[string]*captureStream
	passes  int64 // that the progress stands for

	mutex       sync.Mutex // guards the progress
	sized       map[string]bool
	done, total int64
}

func newCaptureFiles(c *Captures, sets []compare.Capture) *captureFiles {
	files := &captureFiles{Captures: c, streams: map[string]*captureStream{}, passes: 1, sized: map[string]bool{}}
	for _, set := range sets {
		for _, name := range set.Files {
			if set.Open != nil || files.streams[name] != nil {
				continue
			}
			if s := streamOf(name, c.CapturePaths); s != nil {
				files.streams[name] = s
			}
		}
	}
	return files
}

func (c *captureFiles) open(ctx context.Context, names []string) (capture.Source, error) {
	options := capture.Options{Paths: map[string]string{}, Progress: c.progress(names)}
	for _, name := range names {
		options.Paths[name] = c.CapturePaths[name]
		switch s := c.streams[name]; {
		case s == nil:
		case s.saved:
			options.Paths[name] = s.copy.Name()
		case len(c.streams) == 1:
			options.Paths[name], options.Stdin = "-", s
		}
	}
	return capture.Open(ctx, names, options)
}

// canReadAgain is false once a stream has gone past what is kept of it. Of several streams read as one, nothing is kept.
func (c *captureFiles) canReadAgain() bool {
	for _, s := range c.streams {
		return len(c.streams) == 1 && s.fate.Load() != letGo
	}
	return true
}

// holdOn makes sure that no more of a stream is let go, and reports whether it can be read again.
func (c *captureFiles) holdOn() bool {
	for _, s := range c.streams {
		s.fate.CompareAndSwap(keeping, holding)
	}
	return c.canReadAgain()
}

// beginComparison copies the streams, since a comparison reads everything twice.
func (c *captureFiles) beginComparison(ctx context.Context) error {
	c.passes, c.sized, c.done, c.total = 2, map[string]bool{}, 0, 0
	var copies sync.WaitGroup
	errs := make([]error, len(c.streams))
	for i, s := range slices.Collect(maps.Values(c.streams)) {
		copies.Go(func() { errs[i] = s.save(ctx) }) // side by side, as they may be live
	}
	copies.Wait()
	return errors.Join(errs...)
}

func (c *captureFiles) close() {
	for _, s := range c.streams {
		s.close()
	}
}

// progress returns the callback for one reading of some files, which adds to that of all readings.
func (c *captureFiles) progress(names []string) func(done, total int64) {
	if c.CaptureProgress == nil || len(names) == 0 {
		return nil
	}
	var before int64
	return func(done, total int64) {
		c.mutex.Lock()
		defer c.mutex.Unlock()
		if !c.sized[names[0]] {
			c.sized[names[0]], c.total = true, c.total+c.passes*total
		}
		if c.done, before = c.done+done-before, done; c.total > 0 {
			c.done = min(c.done, c.total)
		}
		c.CaptureProgress(c.done, c.total)
	}
}
