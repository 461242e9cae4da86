package analyze

import (
	"context"
	"errors"
	"runtime"

	"github.com/roce-pcap/roce-pcap/capture"
	"github.com/roce-pcap/roce-pcap/decode"
	"github.com/roce-pcap/roce-pcap/internal/pipeline"
	"github.com/roce-pcap/roce-pcap/internal/stats"
)

// excerptAttachment is stored in a capture from which frames were left out on purpose.
const excerptAttachment = "excerpt"

// mostCores is where more stop helping: reading the file, which one core does, is a fifth of the work.
const mostCores = 8

// Run analyses a source to its end, on up to eight cores; the result is the same on any number.
// If ctx ends first, it returns what was read, marked as interrupted.
func Run(ctx context.Context, source capture.Source, options Options) (*Result, error) {
	return run(ctx, source, options, min(runtime.GOMAXPROCS(0), mostCores))
}

func run(ctx context.Context, source capture.Source, options Options, cores int) (*Result, error) {
	decoder, s := decode.NewDecoder(decode.Options{Port: options.Port}), newShards(options, cores)
	err := pipeline.Run(ctx, source, decoder, pipeline.Stages{
		Workers: cores, Begin: s.prepare, Alone: s.mustTakeTurns, Order: s.deal, Shards: cores, Shard: s.follow,
	})
	interrupted := err != nil && errors.Is(err, ctx.Err())
	if err != nil && !interrupted {
		return nil, err
	}
	inputs := source.Inputs()
	if err := decode.CheckLinks(inputs); err != nil {
		return nil, err
	}
	for _, a := range s.all {
		a.spent = true
	}
	r := summarise(s.all)
	r.Describe(inputs, decoder)
	r.Capture.Interrupted = interrupted
	return r, nil
}

// Prepare takes what the inputs' headers say, before the first frame: the link
// speed, if all their interfaces agree on one and the options give none.
func (a *Analyzer) Prepare(inputs []capture.Input) {
	speeds := map[uint64]bool{}
	for _, input := range inputs {
		_, excerpt := input.Attachments[excerptAttachment]
		a.point.Excerpt = a.point.Excerpt || excerpt
		for _, link := range input.Interfaces {
			speeds[link.Speed] = true
		}
	}
	for speed := range speeds {
		if len(speeds) == 1 && a.options.LinkSpeed == 0 {
			a.options.LinkSpeed = speed
		}
	}
}

// Describe adds what the source and the decoder know about the capture.
func (r *Result) Describe(inputs []capture.Input, decoder *decode.Decoder) {
	r.Capture.Inputs, r.Capture.Mirrors, r.Capture.Hints = inputs, decoder.Mirrors(), decoder.Hints()
	r.Totals.CaptureDropped = stats.Maybe[uint64]{}
	for _, input := range inputs {
		if input.Dropped != nil {
			r.Totals.CaptureDropped = stats.Some(r.Totals.CaptureDropped.Value + *input.Dropped)
		}
	}
	r.namePorts()
}
