package triage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/decode"
	"github.com/roce-pcap/roce-pcap/internal/compare"
	"github.com/roce-pcap/roce-pcap/internal/pipeline"
	"github.com/roce-pcap/roce-pcap/internal/rules"
	"github.com/roce-pcap/roce-pcap/internal/topology"
)

// Captures are a job's captures.
type Captures struct {
	// CaptureSets holds each capture's name, which may be empty, and its files. Those may be parts of one
	// point, points of one path, or unrelated, in any order. Unless a set has an Open, its files are read.
	CaptureSets []compare.Capture
	// CapturePaths gives, for some file names, the file to open in their place.
	CapturePaths map[string]string
	// PointChoice overrules the guess at a capture's points.
	PointChoice topology.Choice
	// CaptureProgress, if set, is told the bytes read and expected. The latter is 0 if unknown.
	CaptureProgress func(done, total int64)
}

// readCaptures analyses one point, or compares all the points that the captures hold.
func readCaptures(ctx context.Context, job *Job, facts *rules.Facts) error {
	sets := slices.Clone(job.CaptureSets)
	if len(sets) == 0 {
		return nil
	}
	files := newCaptureFiles(&job.Captures, sets)
	defer files.close()
	for i := range sets {
		if sets[i].Open == nil {
			sets[i].Open = files.open
		}
	}
	if len(sets) == 1 {
		result, layout, err := analyzeAsOne(ctx, sets[0], job, files)
		switch {
		case errors.Is(err, topology.ErrSeveral):
		case err != nil:
			return err
		case len(layout.Points) == 1 || ctx.Err() != nil || !files.holdOn():
			if facts.Captures = []rules.Point{{Result: result}}; len(layout.Points) > 1 {
				facts.Uncompared = len(layout.Points)
			}
			return nil
		}
		sets[0].Layout = layout
	}
	if err := files.beginComparison(ctx); err != nil {
		return err
	}
	result, err := compare.Follow(ctx, sets, compare.Options{Options: job.Analysis, Points: job.PointChoice})
	if err != nil {
		return err
	}
	if facts.SetPath(result); len(result.Points) == 1 { // the frames that followed outweighed the first
		facts.Path, facts.Captures[0].Name = nil, ""
	}
	return nil
}

// analyzeAsOne takes a capture for one point, which most are, and looks for others on the way.
// It stops early if a lone file shows several, and can still be read again.
func analyzeAsOne(ctx context.Context, set compare.Capture, job *Job, files *captureFiles) (*analyze.Result, *topology.Layout, error) {
	source, err := set.Open(ctx, set.Files)
	if err != nil {
		return nil, nil, err
	}
	defer source.Close()
	options, choice := job.Analysis, job.PointChoice
	if set.Layout != nil {
		choice = topology.Choice{One: true}
	}
	finder := topology.NewFinder(choice)
	options.Observe = func(packets []decode.Packet) error {
		if len(set.Files) > 1 || !files.canReadAgain() {
			finder.Add(packets)
			return nil
		}
		if err := finder.Watch(packets); err != nil && files.holdOn() {
			return err
		}
		return nil
	}
	result, err := analyze.Run(ctx, source, options)
	if err != nil {
		return nil, nil, err
	}
	layout := finder.Layout(result.Capture.Inputs, result.Capture.Mirrors)
	t := &result.Totals
	if len(layout.Points) > 1 || t.RoCEFrames == 0 {
		return result, layout, nil
	}
	twins := finder.Copies(float64(t.MirrorDuplicates) / float64(t.RoCEFrames+t.MirrorDuplicates))
	if twins == nil {
		return result, layout, nil
	}
	parted, err := partTwins(ctx, set, job, files, twins)
	return result, cmp.Or(parted, layout), err
}

// partTwins reads a capture again to part its first copies from its second. One that cannot be read again is judged by its sample.
func partTwins(ctx context.Context, set compare.Capture, job *Job, files *captureFiles, twins *topology.Twins) (*topology.Layout, error) {
	if ctx.Err() != nil || !files.holdOn() {
		return twins.Layout()
	}
	if err := files.beginComparison(ctx); err != nil {
		return nil, err
	}
	source, err := set.Open(ctx, set.Files)
	if err != nil {
		return nil, err
	}
	defer source.Close()
	err = pipeline.Run(ctx, source, decode.NewDecoder(decode.Options{Port: job.Analysis.Port}), pipeline.Stages{
		Order: func(b *pipeline.Batch) error { twins.Add(b.Packets); return nil },
	})
	if err != nil && ctx.Err() == nil {
		return nil, err
	}
	layout, err := twins.Layout()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", set.Files[0], err)
	}
	return layout, nil
}
