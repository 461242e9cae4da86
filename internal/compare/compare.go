package compare

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/capture"
	"github.com/roce-pcap/roce-pcap/internal/topology"
)

// MaxPoints is the most points in one comparison.
const MaxPoints = topology.MaxPoints

// minFlows is how many flows a direction lists even where fewer rows are asked for, since the rules judge flows.
const minFlows = 8192

// interruptGrace is how long the second pass may run on what an interrupted first pass read.
const interruptGrace = 2 * time.Second

// Capture is what was given as one capture: some files, which may hold several points.
type Capture struct {
	// Name may be empty. The capture is then named after its files, and its points by what tells them apart.
	Name  string
	Files []string
	// Open reads some of the files. It is called for each pass, and must yield the same frames each time.
	Open func(ctx context.Context, files []string) (capture.Source, error)
	// Layout, unless nil, is known from a reading of all the frames.
	Layout *topology.Layout
}

// Options adjusts a comparison.
type Options struct {
	analyze.Options
	Points topology.Choice
	// unmatched, unless 0, replaces maxUnmatched.
	unmatched int
}

// Follow finds the points of the captures, up to [MaxPoints], and follows each packet across them. With one point there is no hop.
// If ctx ends first, the result covers what was read, and says that it was interrupted.
func Follow(ctx context.Context, captures []Capture, options Options) (*Result, error) {
	options.Rows = cmp.Or(options.Rows, analyze.DefaultRows)
	inputs, err := surveyAll(ctx, captures, options)
	if err != nil {
		return nil, err
	}
	var surveys []*survey
	for _, in := range inputs {
		surveys = append(surveys, in.points...)
	}
	if len(surveys) > MaxPoints {
		return nil, tooMany(len(surveys))
	}
	result := &Result{Interrupted: ctx.Err() != nil}
	if result.Interrupted {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(context.WithoutCancel(ctx), interruptGrace)
		defer cancel()
	} else if err := resample(ctx, inputs, surveys); err != nil {
		return nil, err
	}

	fabric := newFabric(surveys)
	if len(fabric.links) > 0 {
		if err := newJoin(fabric, cmp.Or(options.unmatched, maxUnmatched)).run(ctx); err != nil {
			return nil, err
		}
	}
	result.Interrupted = result.Interrupted || ctx.Err() != nil
	fabric.unplace()
	surveys = fabric.describe(result, len(inputs) == len(surveys), max(options.Rows, minFlows))
	result.Whole = fabric.whole(surveys, inputs, options.Rows)
	return result, nil
}

// Point is a capture that is known to be one point, and is not read from files.
type Point struct {
	Name string
	// Open is called once for each pass, and must yield the same frames each time.
	Open func(context.Context) (capture.Source, error)
}

// Capture returns the point as [Follow] takes it.
func (p Point) Capture() Capture {
	return Capture{
		Name: p.Name, Files: []string{p.Name}, Layout: topology.Single(),
		Open: func(ctx context.Context, _ []string) (capture.Source, error) { return p.Open(ctx) },
	}
}

// Run is [Follow] for points that need not be found.
func Run(ctx context.Context, points []Point, options analyze.Options) (*Result, error) {
	var captures []Capture
	for _, p := range points {
		captures = append(captures, p.Capture())
	}
	return Follow(ctx, captures, Options{Options: options})
}

func tooMany(points int) error {
	return fmt.Errorf("%d capture points, and the most that can be compared is %d; give fewer, or choose them with --points", points, MaxPoints)
}

// mostAtOnce bounds the inputs that are analysed side by side, since each holds an analyzer's memory.
const mostAtOnce = 4

// each runs do on all the inputs, a few at a time.
func each(ctx context.Context, inputs []*input, do func(*input, context.Context) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(mostAtOnce)
	for _, in := range inputs {
		group.Go(func() error { return do(in, ctx) })
	}
	return group.Wait()
}
