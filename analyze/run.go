package analyze

import (
	"context"
	"errors"

	"github.com/roce-pcap/roce-pcap/capture"
	"github.com/roce-pcap/roce-pcap/decode"
	"github.com/roce-pcap/roce-pcap/internal/pipeline"
	"github.com/roce-pcap/roce-pcap/internal/stats"
)

// excerptAttachment is stored in a capture from which frames were left out on purpose.
const excerptAttachment = "excerpt"

// Run analyses a source to its end, decoding on one core and following on
// another. If ctx ends first, it returns what was read, marked as interrupted.
func Run(ctx context.Context, source capture.Source, options Options) (*Result, error) {
	decoder := decode.NewDecoder(decode.Options{Port: options.Port})
	a := New(options)
	err := pipeline.Run(ctx, source, decoder, pipeline.Stages{Begin: a.Prepare, Order: func(b *pipeline.Batch) error {
		if options.Observe != nil {
			if err := options.Observe(b.Packets); err != nil {
				return err
			}
		}
		a.AddAll(b.Packets, nil)
		return nil
	}})
	interrupted := err != nil && errors.Is(err, ctx.Err())
	if err != nil && !interrupted {
		return nil, err
	}
	inputs := source.Inputs()
	if err := decode.CheckLinks(inputs); err != nil {
		return nil, err
	}
	r := a.Result()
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
		a.excerpt = a.excerpt || excerpt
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
}
