package compare

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/capture"
	"github.com/roce-pcap/roce-pcap/decode"
	"github.com/roce-pcap/roce-pcap/decode/bth"
	"github.com/roce-pcap/roce-pcap/internal/topology"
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
	topology.Point
	name     string
	input    *input
	analyzer *analyze.Analyzer // until the first pass ends
	result   *analyze.Result
	// pairs holds the halves that the analysis found to be one connection.
	pairs [][2]uint64

	marks      marks
	sightings  uint64    // selected RoCE frames, mirror copies included
	cutAETH    bool      // some acknowledgement was captured without its AETH
	start, end int64     // the stamps of the first and last frames
	backJumps  int       // times that the stamps ran backwards
	backJump   int64     // the furthest
	ties       uint64    // frames with the stamp of the one before
	leastJump  int64     // forwards
	mirrors    [256]bool // by decode.Packet.Mirror

	halves []seenHalf
	index  table // into halves, and in the second pass into fabric.stops
	routes map[hosts]*seenRoute

	samples   map[uint64]sample
	threshold uint64 // identities below it are sampled
	opening   []uint64

	// lane is its busiest, which takes the packets that have none.
	lane *lane
	// aside holds the host pairs of which it sees only one direction or a share, where another point sees all.
	aside map[analyze.Route]bool
	steps []step
	clock clock
}

// seenHalf is what one point saw of one half connection.
type seenHalf struct {
	id                       uint64
	route                    *seenRoute
	packets, copies          uint64
	first, last              int64 // stamps
	qp                       uint32
	ipID                     uint16
	variesID, cnps, requests bool
}

type seenRoute struct {
	hosts
	threshold uint64
	kept      int
	bytes     uint64
	ttl       uint8 // of its first packet
	halves    int   // but for CNPs and management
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

func newSurvey(point topology.Point, in *input) *survey {
	options := in.options.Options
	options.Rows = max(options.Rows, pairedRows)
	for _, m := range []*analyze.Moment{&options.From, &options.To} {
		if m.Offset != 0 && len(in.Layout.Points) > 1 { // from the file's first frame, and not the point's
			*m = analyze.Moment{At: time.Unix(0, in.origin).Add(m.Offset)}
		}
	}
	return &survey{
		Point: point, input: in, analyzer: analyze.New(options), routes: map[hosts]*seenRoute{},
		samples: map[uint64]sample{}, threshold: math.MaxUint64, leastJump: math.MaxInt64,
	}
}

// tick is how coarse the point's stamps are: their resolution, or the time between bunches that have one stamp.
func (s *survey) tick() int64 {
	const bunched = 3 // one frame in this many
	if s.ties*bunched >= s.sightings && s.leastJump < math.MaxInt64 {
		return max(s.leastJump, s.result.Capture.Resolution)
	}
	return max(s.result.Capture.Resolution, 1)
}

// refOf names a sighting's frame, with the stamp that it has there.
func (s *survey) refOf(seen *sighting) analyze.FrameRef {
	stamp := s.clock.own(seen.time)
	for _, step := range s.steps {
		if seen.ordinal >= step.until {
			stamp += step.size
		}
	}
	return analyze.FrameRef{Input: seen.frame.Input(), Number: seen.frame.Number(), Time: stamp}
}

// dropsCopies reports whether the packets that the analysis took for a half's mirror
// copies are to be left out. A mirror copies most packets. A few copies may be the
// network's duplicates or identical resends, which the other points can tell.
func (s *survey) dropsCopies(h *seenHalf) bool {
	const leastShare = 4 // one copy in this many packets
	if h != nil && h.cnps {
		h = cmp.Or(s.half(h.id^cnpHalf), h)
	}
	return h != nil && h.copies*leastShare >= h.packets
}

// add analyses the point's next frame, and samples it.
func (s *survey) add(p *decode.Packet) {
	mark := markOf(s.analyzer.Add(p))
	if s.mirrors[p.Mirror] = true; p.Kind != decode.RoCE {
		return
	}
	if s.marks.add(mark); mark == unselected {
		return
	}
	switch s.sightings++; {
	case s.sightings == 1:
		s.start = p.Time
	case p.Time > s.end:
		s.leastJump = min(s.leastJump, p.Time-s.end)
	case p.Time < s.end:
		s.backJumps++
		s.backJump = max(s.backJump, s.end-p.Time)
	case mark != copied:
		s.ties++
	}
	s.end = p.Time

	id := halfOf(p)
	half := s.half(id)
	if half == nil {
		if half = s.addHalf(id, p); half == nil {
			return
		}
	}
	if mark == copied {
		half.copies++
		return
	}
	half.last, half.packets = p.Time, half.packets+1
	half.route.bytes += uint64(p.Size)
	if p.Opcode == bth.CNP { // they repeat, and may number their IP IDs apart
		return
	}
	half.variesID, half.ipID = half.variesID || p.IPID != half.ipID && half.ipID != 0, p.IPID
	s.cutAETH = s.cutAETH || aethFlags[p.Opcode]&^p.Flags != 0

	key := topology.Identity(id, p, true)
	if len(s.opening) < openingKeys {
		s.opening = append(s.opening, key)
	}
	if key < s.threshold || key < half.route.threshold {
		s.sample(key, p, half, s.sightings)
		s.thin()
	}
}

// aethFlags has HasAETH for the opcodes of the responses that carry one, and is never written.
var aethFlags = func() (table [256]decode.Flags) {
	for i, c := range opcodeClasses {
		if opcode := bth.Opcode(i); (c == acknowledgement || c == readData) && opcode.Transport() != bth.RD && opcode.Extensions()&bth.AETH != 0 {
			table[i] = decode.HasAETH
		}
	}
	return table
}()

// half returns nil if the point has not seen it. The pointer lasts until the next is added.
func (s *survey) half(id uint64) *seenHalf {
	if at, ok := s.index.find(id); ok {
		return &s.halves[at]
	}
	return nil
}

func (s *survey) addHalf(id uint64, p *decode.Packet) *seenHalf {
	pair := hosts{p.Src, p.Dst}
	route := s.routes[pair]
	if len(s.halves) >= maxHalves || route == nil && len(s.routes) >= maxRoutes {
		return nil
	}
	if route == nil {
		route = &seenRoute{hosts: pair, ttl: p.TTL}
		if len(s.routes) < sampledRoutes {
			route.threshold = math.MaxUint64
		}
		s.routes[pair] = route
	}
	s.index.set(id, int32(len(s.halves)))
	s.halves = append(s.halves, seenHalf{id: id, route: route, qp: p.DestQP, first: p.Time, cnps: p.Opcode == bth.CNP, requests: classOf(p) == request})
	if p.Opcode != bth.CNP && p.DestQP != managementQP {
		route.halves++
	}
	return &s.halves[len(s.halves)-1]
}

func (s *survey) sample(key uint64, p *decode.Packet, half *seenHalf, ordinal uint64) {
	first, known := s.samples[key]
	route := half.route
	if !known {
		first = sample{time: p.Time, ordinal: ordinal, frame: p.Frame, route: route, ttl: p.TTL, hasMSN: p.Has(decode.HasAETH)}
		first.once = half.variesID || classOf(p) == datagram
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

// finish takes the pairing from the analysis, and cuts its rows to those asked for.
func (s *survey) finish(inputs []capture.Input, decoder *decode.Decoder) {
	r, rows := s.analyzer.Result(), s.input.options.Rows
	r.Describe(inputs, decoder)
	sessions := r.Capture.Mirrors
	r.Capture.Mirrors = nil
	for i, m := range sessions {
		if i+1 >= len(s.mirrors) || s.mirrors[i+1] {
			r.Capture.Mirrors = append(r.Capture.Mirrors, m)
		}
	}
	for _, c := range r.Connections {
		if c.PairedBy != "" && c.SrcQP.Known {
			src, dst := decode.Addr(c.Src.As16()), decode.Addr(c.Dst.As16())
			s.pairs = append(s.pairs, [2]uint64{topology.HalfID(&src, &dst, c.DstQP), topology.HalfID(&dst, &src, c.SrcQP.Value)})
		}
	}
	r.Connections = cut(r.Connections, rows, &r.Omitted.Connections)
	r.Events = cut(r.Events, rows, &r.Omitted.Events)
	s.result, s.analyzer = r, nil
}

func cut[T any](rows []T, limit int, omitted *uint64) []T {
	if len(rows) <= limit {
		return rows
	}
	*omitted += uint64(len(rows) - limit)
	return slices.Clone(rows[:limit])
}
