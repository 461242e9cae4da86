package compare

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/capture"
	"github.com/roce-pcap/roce-pcap/decode"
	"github.com/roce-pcap/roce-pcap/decode/bth"
	"github.com/roce-pcap/roce-pcap/internal/pipeline"
)

// input reads one capture, once for each pass.
type input struct {
	Point
	options  analyze.Options
	points   []*survey
	frames   uint64 // read by the first pass; later ones stop there
	omitAETH bool
}

// survey is the first pass. The end of ctx is not an error.
func (in *input) survey(ctx context.Context) error {
	source, err := in.Open(ctx)
	if err != nil {
		return err
	}
	defer source.Close()
	s, decoder := newSurvey(in.Name, in), in.newDecoder()
	in.points = []*survey{s}
	err = pipeline.Run(ctx, source, decoder, pipeline.Stages{
		Begin: func(inputs []capture.Input) { s.analyzer.Prepare(inputs) },
		Order: func(b *pipeline.Batch) error {
			in.frames += uint64(len(b.Packets))
			for i := range b.Packets {
				s.add(&b.Packets[i])
			}
			return nil
		},
	})
	if err := errors.Join(unlessEnded(ctx, err), decode.CheckLinks(source.Inputs())); err != nil {
		return err
	}
	s.finish(rowsOf(in.options))
	s.result.Describe(source.Inputs(), decoder)
	s.result.Capture.Interrupted = err != nil
	return nil
}

func (in *input) newDecoder() *decode.Decoder {
	return decode.NewDecoder(decode.Options{Port: in.options.Port})
}

// replay visits the frames of the first pass again.
func (in *input) replay(ctx context.Context, visit func([]decode.Packet)) error {
	source, err := in.Open(ctx)
	if err != nil {
		return unlessEnded(ctx, err)
	}
	defer source.Close()
	left := in.frames
	err = pipeline.Run(ctx, source, in.newDecoder(), pipeline.Stages{Order: func(b *pipeline.Batch) error {
		packets := b.Packets[:min(uint64(len(b.Packets)), left)]
		visit(packets)
		if left -= uint64(len(packets)); left == 0 {
			return pipeline.ErrStop
		}
		return nil
	}})
	if err == nil && left > 0 {
		return fmt.Errorf("%s: it has shrunk since it was first read; compare a copy", source.Inputs()[0].Name)
	}
	return unlessEnded(ctx, err)
}

func unlessEnded(ctx context.Context, err error) error {
	if errors.Is(err, ctx.Err()) {
		return nil
	}
	return err
}

// resample reads the points once more where the first samples cannot tie them:
// a short capture against a long one, windows that barely overlap, or a snap
// length that changes the identity of acknowledgements.
func resample(ctx context.Context, inputs []*input, surveys []*survey) error {
	needed := slices.ContainsFunc(surveys, func(s *survey) bool { return s.cutAETH })
	for _, in := range inputs {
		in.omitAETH = needed
	}
	for i, b := range surveys[1:] {
		a := surveys[i]
		thinned := min(a.threshold, b.threshold) < math.MaxUint64
		needed = needed || thinned && !sharesEnough(a, b)
	}
	if !needed {
		return nil
	}
	wanted, threshold := map[uint64]bool{}, uint64(math.MaxUint64)
	for _, s := range surveys {
		threshold = min(threshold, s.threshold)
		for key := range s.samples {
			wanted[key] = true
		}
		for _, key := range s.opening {
			wanted[key] = true
		}
	}
	return each(ctx, inputs, func(in *input, ctx context.Context) error {
		s := in.points[0]
		clear(s.samples)
		var frames, ordinal uint64
		return in.replay(ctx, func(packets []decode.Packet) {
			for i := range packets {
				p := &packets[i]
				if p.Kind != decode.RoCE {
					continue
				}
				mark := s.marks.at(frames)
				if frames++; mark == unselected {
					continue
				}
				ordinal++
				id := halfID(&p.Src, &p.Dst, p.DestQP)
				half, key := s.half(id), identity(id, p, !in.omitAETH)
				if half != nil && p.Opcode != bth.CNP && mark != copied && (key < threshold || wanted[key]) {
					s.sample(key, p, half, ordinal)
				}
			}
		})
	})
}
