package compare

import (
	"context"
	"errors"
	"fmt"
	"math"
	"runtime"
	"slices"

	"github.com/roce-pcap/roce-pcap/capture"
	"github.com/roce-pcap/roce-pcap/decode"
	"github.com/roce-pcap/roce-pcap/decode/bth"
	"github.com/roce-pcap/roce-pcap/internal/pipeline"
	"github.com/roce-pcap/roce-pcap/internal/topology"
)

// input reads one capture, once for each pass.
type input struct {
	Capture
	given    int
	by       []topology.Trait // what told it from the rest of the capture that was given
	options  Options
	points   []*survey
	frames   uint64 // read by the first pass; later ones stop there
	disorder int64  // how far its stamps run back, if it holds several points
	origin   int64  // the stamp of its first frame
	omitAETH bool
}

// surveyAll is the first pass. A capture whose files turn out to be different points becomes an input for each.
func surveyAll(ctx context.Context, captures []Capture, options Options) ([]*input, error) {
	var inputs []*input
	for i, c := range captures {
		inputs = append(inputs, &input{Capture: c, given: i, options: options})
	}
	for len(inputs) <= MaxPoints {
		if err := each(ctx, inputs, (*input).findPoints); err != nil {
			return nil, err
		}
		var parted []*input
		for _, in := range inputs {
			parted = append(parted, in.parts()...)
		}
		if len(parted) == len(inputs) {
			nameAll(inputs)
			return inputs, nil
		}
		inputs = parted
	}
	return nil, tooMany(len(inputs))
}

func (in *input) parts() []*input {
	if in.points != nil {
		return []*input{in}
	}
	var parts []*input
	var files []string
	for _, point := range in.Layout.Points {
		part := &input{Capture: Capture{Files: point.Files, Open: in.Open}, given: in.given, by: []topology.Trait{topology.ByFile}, options: in.options}
		parts, files = append(parts, part), append(files, point.Files[0])
	}
	for i, name := range topology.NameCaptures(make([]string, len(parts)), files) {
		if in.Name != "" {
			parts[i].Name = topology.Join(in.Name, name)
		}
	}
	return parts
}

// nameAll names the points. Those of a lone file need not bear its name.
func nameAll(inputs []*input) {
	var names, files []string
	for _, in := range inputs {
		names, files = append(names, in.Name), append(files, in.Files[0])
	}
	if len(inputs) > 1 || len(inputs[0].points) == 1 {
		names = topology.NameCaptures(names, files)
	}
	for i, in := range inputs {
		for _, s := range in.points {
			s.name = topology.Join(names[i], s.Label)
		}
	}
}

// findPoints surveys the input by the points that it is thought to hold, and again if its frames show others.
// The first guess is one point. A lone file that holds more soon shows it, so little is read twice.
func (in *input) findPoints(ctx context.Context) error {
	settled, early := in.Layout != nil, len(in.Files) == 1
	if !settled {
		in.Layout = topology.Single()
	}
	for in.points == nil && in.Layout.Points[0].Files == nil {
		finder := topology.NewFinder(topology.Choice{One: settled || in.options.Points.One, By: in.options.Points.By})
		found, stopped, err := in.survey(ctx, finder, early)
		if err != nil {
			return err
		}
		if stopped || !settled && ctx.Err() == nil && !finder.Agrees(in.Layout, found) {
			in.Layout, in.points, settled, early = found, nil, !stopped, false
		}
		if len(in.Layout.Points) > MaxPoints {
			return tooMany(len(in.Layout.Points))
		}
	}
	return nil
}

// survey reads the input once, or if early only until it shows several points. The end of ctx is not an error.
func (in *input) survey(ctx context.Context, finder *topology.Finder, early bool) (found *topology.Layout, stopped bool, err error) {
	source, err := in.Open(ctx, in.Files)
	if err != nil {
		return nil, false, err
	}
	defer source.Close()
	in.frames, in.disorder = 0, 0
	var described []capture.Input
	start := func() {
		for _, point := range in.Layout.Points {
			s := newSurvey(point, in)
			s.analyzer.Prepare(described)
			in.points = append(in.points, s)
		}
	}
	decoder, pointOf, latest := in.newDecoder(), in.Layout.Sorter(), int64(never)
	err = pipeline.Run(ctx, source, decoder, pipeline.Stages{
		Workers: workersFor(len(in.Layout.Points)),
		Begin:   func(inputs []capture.Input) { described = inputs },
		Order: func(b *pipeline.Batch) error {
			if in.frames == 0 {
				in.origin = b.Packets[0].Time
				start()
			}
			in.frames += uint64(len(b.Packets))
			for i := range b.Packets {
				point := 0
				if p := &b.Packets[i]; len(in.points) > 1 {
					point, in.disorder, latest = pointOf(p), min(max(in.disorder, latest-p.Time), maxSkew), p.Time
				}
				b.Shares[point] = append(b.Shares[point], int32(i))
			}
			if !early {
				finder.Add(b.Packets)
				return nil
			}
			return finder.Watch(b.Packets)
		},
		Shards: len(in.Layout.Points),
		Shard: func(point int, b *pipeline.Batch) {
			for _, i := range b.Shares[point] {
				in.points[point].add(&b.Packets[i])
			}
		},
	})
	found = finder.Layout(source.Inputs(), decoder.Mirrors())
	if errors.Is(err, topology.ErrSeveral) {
		return found, true, nil
	}
	if err := errors.Join(unlessEnded(ctx, err), decode.CheckLinks(source.Inputs())); err != nil {
		return nil, false, err
	}
	if in.frames == 0 {
		start()
	}
	for _, s := range in.points {
		s.finish(source.Inputs(), decoder)
		s.result.Capture.Interrupted = err != nil
	}
	return found, false, nil
}

// workersFor gives a reading as many goroutines as its points would have in files of their own.
func workersFor(points int) int { return min(points, runtime.GOMAXPROCS(0), mostAtOnce) }

func (in *input) newDecoder() *decode.Decoder {
	return decode.NewDecoder(decode.Options{Port: in.options.Port})
}

// replay visits the frames of the first pass again.
func (in *input) replay(ctx context.Context, points int, visit func([]decode.Packet)) error {
	source, err := in.Open(ctx, in.Files)
	if err != nil {
		return unlessEnded(ctx, err)
	}
	defer source.Close()
	left := in.frames
	err = pipeline.Run(ctx, source, in.newDecoder(), pipeline.Stages{Workers: workersFor(points), Order: func(b *pipeline.Batch) error {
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
	for i, a := range surveys {
		for _, b := range surveys[:i] {
			thinned := min(a.threshold, b.threshold) < math.MaxUint64
			needed = needed || thinned && a.sharesHalves(b) && !sharesEnough(a, b)
		}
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
		for _, s := range in.points {
			clear(s.samples)
		}
		frames, ordinals, pointOf := make([]uint64, len(in.points)), make([]uint64, len(in.points)), in.Layout.Sorter()
		return in.replay(ctx, len(in.points), func(packets []decode.Packet) {
			for i := range packets {
				p := &packets[i]
				if p.Kind != decode.RoCE {
					continue
				}
				at := pointOf(p)
				s := in.points[at]
				mark := s.marks.at(frames[at])
				if frames[at]++; mark == unselected {
					continue
				}
				ordinals[at]++
				id := halfOf(p)
				half, key := s.half(id), topology.Identity(id, p, !in.omitAETH)
				if half != nil && p.Opcode != bth.CNP && mark != copied && (key < threshold || wanted[key]) {
					s.sample(key, p, half, ordinals[at])
				}
			}
		})
	})
}
