package compare

import (
	"context"
	"fmt"
	"runtime"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/capture"
)

// MaxPoints is the most points in one comparison. Every pair of them is fitted.
const MaxPoints = 16

// minFlows is how many flows a direction lists even where fewer rows are asked for, since the rules judge flows.
const minFlows = 8192

// interruptGrace is how long the second pass may run on what an interrupted first pass read.
const interruptGrace = 2 * time.Second

// Point is one capture point.
type Point struct {
	Name string
	// Open is called once for each pass, and must yield the same frames each time.
	Open func(context.Context) (capture.Source, error)
}

// Run compares from two to [MaxPoints] points, given in path order. If ctx ends
// first, the result covers what was read, and says that it was interrupted.
func Run(ctx context.Context, points []Point, options analyze.Options) (*Result, error) {
	return run(ctx, points, options, maxUnmatched)
}

func run(ctx context.Context, points []Point, options analyze.Options, unmatchedLimit int) (*Result, error) {
	if len(points) < 2 || len(points) > MaxPoints {
		return nil, fmt.Errorf("%d capture points: a comparison takes 2 to %d", len(points), MaxPoints)
	}
	inputs := make([]*input, len(points))
	for i, point := range points {
		inputs[i] = &input{Point: point, options: options}
	}
	if err := each(ctx, inputs, (*input).survey); err != nil {
		return nil, err
	}
	var surveys []*survey
	for _, in := range inputs {
		surveys = append(surveys, in.points...)
	}
	result := &Result{Interrupted: ctx.Err() != nil}
	if result.Interrupted {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(context.WithoutCancel(ctx), interruptGrace)
		defer cancel()
	} else if err := resample(ctx, inputs, surveys); err != nil {
		return nil, err
	}

	path := newPath(surveys)
	join := newJoin(path, unmatchedLimit)
	if err := join.run(ctx); err != nil {
		return nil, err
	}
	result.Interrupted = result.Interrupted || ctx.Err() != nil
	result.Reordered = path.reordered
	result.Hops, result.Bypasses = path.hops(max(rowsOf(options), minFlows))
	for _, s := range path.points {
		result.Names = append(result.Names, s.name)
		result.Points = append(result.Points, s.result)
	}
	return result, nil
}

func rowsOf(options analyze.Options) int {
	if options.Rows > 0 {
		return options.Rows
	}
	return analyze.DefaultRows
}

// mostAtOnce bounds the inputs that are analysed side by side, since each holds an analyzer's memory.
const mostAtOnce = 4

// each runs do on all the inputs, a few at a time.
func each(ctx context.Context, inputs []*input, do func(*input, context.Context) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(min(runtime.GOMAXPROCS(0), mostAtOnce))
	for _, in := range inputs {
		group.Go(func() error { return do(in, ctx) })
	}
	return group.Wait()
}
