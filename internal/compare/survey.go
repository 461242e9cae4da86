package compare

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/capture"
	"github.com/roce-pcap/roce-pcap/decode"
	"github.com/roce-pcap/roce-pcap/decode/bth"
	"github.com/roce-pcap/roce-pcap/internal/brief"
)

// Bounds on one point's survey. Packets of halves and host pairs past them are unjudged.
const (
	maxHalves = 1 << 18
	maxRoutes = 1 << 16
	// maxSamples leaves about one packet in 300 of a file of 5 million.
	maxSamples = 1 << 14
	// The first sampledRoutes host pairs each keep up to routeSamples more, so
	// that a small flow in a large capture still shows which way it runs.
	sampledRoutes = 1024
	routeSamples  = 16
	// openingKeys is how many of a point's first identities are kept. Two
	// windows that overlap at all share the opening of one of them.
	openingKeys = 1024
	// pairedRows is how many connections, worst first, take their pairing from the analysis.
	pairedRows = 1 << 14
)

// survey is what the first pass learns of one point.
type survey struct {
	point   Point
	options analyze.Options
	result  *analyze.Result
	// pairs holds the halves that the analysis found to be one connection.
	pairs [][2]uint64

	frames     uint64 // records read; later passes stop there
	sightings  uint64 // selected RoCE frames, mirror copies included
	marked     bool   // later passes need the analyzer's marks
	cutAETH    bool   // some acknowledgement was captured without its AETH
	omitAETH   bool
	start, end int64 // the stamps of the first and last frames
	backJumps  int   // times that the stamps ran backwards
	backJump   int64 // the furthest

	halves table[seenHalf]
	routes map[hosts]*seenRoute

	samples   map[uint64]sample
	threshold uint64 // identities below it are sampled
	opening   []uint64

	steps []step
	clock clock
}

// seenHalf fills one cache line, with its id.
type seenHalf struct {
	route    *seenRoute
	qp       uint32
	ipID     uint16
	variesID bool

	bytes, copiedBytes uint64
	first, last        int64  // stamps
	threshold          uint64 // its route's, when last looked at
}

type seenRoute struct {
	hosts
	threshold uint64
	kept      int
}

// sample is the first sighting of an identity at one point.
type sample struct {
	time    int64
	ordinal uint64 // among the point's sightings, from 1
	frame   capture.FrameID
	route   *seenRoute
	copies  uint32
	ttl     uint8
	hasMSN  bool
	once    bool // no resend can have its identity
}

// read analyses the point and samples its packets.
func (s *survey) read(ctx context.Context) error {
	s.routes = map[hosts]*seenRoute{}
	s.samples, s.threshold = map[uint64]sample{}, math.MaxUint64
	source, err := s.point.Open(ctx)
	if err != nil {
		return err
	}
	defer source.Close()

	options := s.options
	options.Rows = max(rowsOf(options), pairedRows)
	analyzer, decoder := analyze.New(options), decode.NewDecoder(decode.Options{Port: options.Port})
	ended, err := scan(ctx, source, decoder, math.MaxUint64, analyzer, s.note)
	if err := errors.Join(err, decode.CheckLinks(source.Inputs())); err != nil {
		return err
	}
	s.keep(analyzer.Result())
	s.result.Describe(source.Inputs(), decoder)
	s.result.Capture.Interrupted = !ended
	return nil
}

// replay reads the frames of the first pass again, with the marks that they had.
func (s *survey) replay(ctx context.Context, visit func(*frameRun)) error {
	source, err := s.point.Open(ctx)
	if err != nil {
		return unlessEnded(ctx, err)
	}
	defer source.Close()
	var analyzer *analyze.Analyzer
	if s.marked {
		analyzer = analyze.New(s.options)
	}
	ended, err := scan(ctx, source, decode.NewDecoder(decode.Options{Port: s.options.Port}), s.frames, analyzer, func(r *frameRun) {
		r.identify(!s.omitAETH, nil)
		visit(r)
	})
	if ended {
		return fmt.Errorf("%s: it has shrunk since it was first read; compare a copy", source.Inputs()[0].Name)
	}
	return err
}

// mirrored reports whether the packets that the analysis took for this half's
// mirror copies are to be left out. A mirror copies most packets. A few copies may be
// the network's duplicates or identical resends, which the other points can tell.
func (h *seenHalf) mirrored() bool {
	const leastShare = 4 // one copy in this many packets
	return h.copiedBytes*leastShare >= h.bytes
}

func (s *survey) note(r *frameRun) {
	s.frames += uint64(len(r.Frames))
	r.identify(true, &s.halves)
	for i := s.noteUsual(r, 0); i < len(r.Frames); i = s.noteUsual(r, i+1) {
		if r.marks[i]&(analyze.MarkCopy|analyze.MarkUnselected|analyze.MarkTrimmed) != 0 {
			s.marked = true
		}
		if r.compared(i) {
			s.noteSighting(r, i)
		}
	}
}

// noteUsual is noteSighting for the frames from first on that only add to a known half. It returns the index of the next.
func (s *survey) noteUsual(r *frameRun, first int) (next int) {
	if len(s.opening) < openingKeys {
		return first
	}
	frames, end := r.frames(), s.end
	for next = first; next < len(frames); next++ {
		f, key := &frames[next], r.keys[next]
		slot := s.halves.locate(r.halves[next])
		half := &slot.value
		if slot.id == 0 || r.marks[next] != 0 || f.Time < end || key < s.threshold || key < half.threshold || f.Opcode == bth.CNP || lacksAETH(f) {
			break
		}
		end = f.Time
		half.last, half.bytes = end, half.bytes+uint64(f.Size)
		half.noteID(f.IPID)
	}
	s.sightings, s.end = s.sightings+uint64(next-first), end
	return next
}

func (h *seenHalf) noteID(id uint16) {
	h.variesID, h.ipID = h.variesID || id != h.ipID && h.ipID != 0, id
}

// lacksAETH reports whether f is a response that was captured without the AETH that it had.
func lacksAETH(f *brief.Frame) bool { return aethFlags[f.Opcode]&^f.Flags != 0 }

// aethFlags has HasAETH for the opcodes of such responses, and is never written.
var aethFlags = func() (table [256]decode.Flags) {
	for i, c := range opcodeClasses {
		if opcode := bth.Opcode(i); (c == acknowledgement || c == readData) && opcode.Transport() != bth.RD && opcode.Extensions()&bth.AETH != 0 {
			table[i] = decode.HasAETH
		}
	}
	return table
}()

func (s *survey) noteSighting(r *frameRun, i int) {
	p := &r.Frames[i]
	if s.sightings++; s.sightings == 1 {
		s.start = p.Time
	} else if p.Time < s.end {
		s.backJumps++
		s.backJump = max(s.backJump, s.end-p.Time)
	}
	s.end = p.Time

	half := s.halves.find(r.halves[i])
	if half == nil {
		if half = s.addHalf(r.halves[i], r.packet(i)); half == nil {
			return
		}
	}
	if r.marks[i]&analyze.MarkCopy != 0 {
		half.copiedBytes += uint64(p.Size)
		return
	}
	half.last = p.Time
	half.bytes += uint64(p.Size)
	if p.Opcode == bth.CNP { // they repeat, and may number their IP IDs apart
		return
	}
	half.noteID(p.IPID)
	s.cutAETH = s.cutAETH || lacksAETH(p)

	key := r.keys[i]
	if len(s.opening) < openingKeys {
		s.opening = append(s.opening, key)
	}
	if key >= s.threshold && key >= half.threshold {
		return
	}
	if half.threshold = half.route.threshold; key < s.threshold || key < half.threshold {
		s.sample(r, i, half, s.sightings)
		s.thin()
	}
}

func (s *survey) addHalf(id uint64, p *decode.Packet) *seenHalf {
	pair := hosts{p.Src, p.Dst}
	route := s.routes[pair]
	if s.halves.count >= maxHalves || route == nil && len(s.routes) >= maxRoutes {
		return nil
	}
	if route == nil {
		route = &seenRoute{hosts: pair}
		if len(s.routes) < sampledRoutes {
			route.threshold = math.MaxUint64
		}
		s.routes[pair] = route
	}
	half := seenHalf{route: route, qp: p.DestQP, first: p.Time, threshold: route.threshold}
	return s.halves.add(id, half)
}

func (s *survey) sample(r *frameRun, i int, half *seenHalf, ordinal uint64) {
	key := r.keys[i]
	first, known := s.samples[key]
	route := half.route
	if !known {
		p := r.packet(i)
		first = sample{time: p.Time, ordinal: ordinal, frame: p.Frame, route: route, ttl: p.TTL, hasMSN: p.Has(decode.HasAETH)}
		first.once = half.variesID || classOf(&r.Frames[i]) == datagram
		if key < route.threshold {
			if route.kept++; route.kept > routeSamples {
				route.threshold, route.kept = route.threshold/2, route.kept/2
			}
		}
	}
	first.copies++
	s.samples[key] = first
}

// thin halves the sample when it is full. Thresholds only fall, so an identity
// that is kept has had all its copies counted.
func (s *survey) thin() {
	if len(s.samples) <= maxSamples+min(len(s.routes), sampledRoutes)*routeSamples*2 {
		return
	}
	s.threshold /= 2
	maps.DeleteFunc(s.samples, func(key uint64, first sample) bool {
		return key >= s.threshold && key >= first.route.threshold
	})
}

// keep takes the pairing from the result, and cuts its rows to those asked for.
func (s *survey) keep(r *analyze.Result) {
	for _, c := range r.Connections {
		if c.PairedBy != "" && c.SrcQP.Known {
			src, dst := decode.Addr(c.Src.As16()), decode.Addr(c.Dst.As16())
			s.pairs = append(s.pairs, [2]uint64{halfID(&src, &dst, c.DstQP), halfID(&dst, &src, c.SrcQP.Value)})
		}
	}
	rows := rowsOf(s.options)
	r.Connections = cut(r.Connections, rows, &r.Omitted.Connections)
	r.Events = cut(r.Events, rows, &r.Omitted.Events)
	s.result = r
}

func cut[T any](rows []T, limit int, omitted *uint64) []T {
	if len(rows) <= limit {
		return rows
	}
	*omitted += uint64(len(rows) - limit)
	return slices.Clone(rows[:limit])
}

// resample reads the points once more where the first samples cannot tie them:
// a short capture against a long one, windows that barely overlap, or a snap
// length that changes the identity of acknowledgements.
func resample(ctx context.Context, surveys []*survey) error {
	needed := slices.ContainsFunc(surveys, func(s *survey) bool { return s.cutAETH })
	for _, s := range surveys {
		s.omitAETH = needed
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
	return each(ctx, surveys, func(s *survey, ctx context.Context) error {
		clear(s.samples)
		var ordinal uint64
		return s.replay(ctx, func(r *frameRun) {
			for i, id := range r.halves[:len(r.Frames)] {
				if !r.compared(i) {
					continue
				}
				ordinal++
				half, key := s.halves.find(id), r.keys[i]
				if half != nil && r.Frames[i].Opcode != bth.CNP && r.marks[i]&analyze.MarkCopy == 0 && (key < threshold || wanted[key]) {
					s.sample(r, i, half, ordinal)
				}
			}
		})
	})
}
