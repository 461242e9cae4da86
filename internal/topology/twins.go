package topology

import (
	"cmp"
	"errors"
	"math"
	"math/bits"
	"slices"
	"time"

	"github.com/roce-pcap/roce-pcap/decode"
	"github.com/roce-pcap/roce-pcap/decode/bth"
)

// maxOpen bounds the frames that wait for their second copy, at about 100 MB, and maxAlike those of one identity.
const maxOpen, maxAlike = 1 << 20, 256

// ErrEntangled says that a capture's two points cannot be told apart.
var ErrEntangled = errors.New("it holds most packets twice, and over a million frames apart, as two ends' captures do that are " +
	"merged onto one interface; give the two files themselves, or join them with mergecap -I none")

// Twins parts the frames of a capture that holds most packets twice, into first and second copies. The hard ones
// are those that come once. Each goes to the copies among which it is in order, and else to its sender's end.
type Twins struct {
	rewritten, unrecognised bool
	lags                    lagRange
	sampled                 map[uint64]lagRange // by route
	between                 int64               // unless 0, a time after all first copies and before all second ones

	seconds []uint64 // a bit for each RoCE frame
	frames  int
	open    []openFrame      // oldest first
	closed  int              // how many have left open
	waiting map[uint64][]int // by identity: places in open, plus closed
	trails  map[uint64]*trail
	routes  map[uint64]*twinRoute
	// early counts the answers whose first copy came before their request's second, which one clock cannot show.
	early, timely int
	crowded       bool
}

// openFrame is a first copy, or a frame that will have no other.
type openFrame struct {
	key     uint64
	time    int64
	ordinal int
	trail   *trail
	follows side
	paired  bool
}

// side is the copies from which a frame carries on.
type side uint8

const (
	eitherSide side = iota
	firstSide
	secondSide
)

// trail follows the requests, the responses or the CNPs of one half connection.
type trail struct {
	route         *twinRoute
	first, second position
	wasSecond     bool // of the latest closed frame that did not follow the second copies
}

// position is where a frame stands in its sender's order.
type position struct {
	psn   bth.PSN
	ipID  uint16
	known bool
}

// distance is least for the frame that comes next, and more for any that lies behind than for an unknown place.
func (at position) distance(p *decode.Packet) int {
	const unknown = math.MaxInt32 / 2
	switch ahead := cmp.Or(int(int16(p.IPID-at.ipID)), p.PSN.Sub(at.psn)); {
	case !at.known:
		return unknown
	case ahead < 0:
		return unknown - ahead
	default:
		return ahead
	}
}

type twinRoute struct {
	lagRange
	reverse  *twinRoute
	sum      float64 // of its lags
	pairs    int
	asked    openFrame // a request whose answer is looked for, unless its key is 0
	askedPSN bth.PSN
	answered bool
}

func newTwins() *Twins {
	return &Twins{sampled: map[uint64]lagRange{}, waiting: map[uint64][]int{}, trails: map[uint64]*trail{}, routes: map[uint64]*twinRoute{}}
}

// Add takes the next frames. It must see all, in order.
func (t *Twins) Add(packets []decode.Packet) {
	for i := range packets {
		if p := &packets[i]; p.Kind == decode.RoCE {
			if t.frames%64 == 0 {
				t.seconds = append(t.seconds, 0)
			}
			if t.between == 0 {
				t.closeUpTo(p.Time)
				t.add(p)
			} else if p.Time > t.between {
				t.setSecond(t.frames)
			}
			t.frames++
		}
	}
}

func (t *Twins) add(p *decode.Packet) {
	half := HalfID(&p.Src, &p.Dst, p.DestQP)
	f := openFrame{key: Identity(half, p, true), time: p.Time, ordinal: t.frames, trail: t.trailOf(half, p)}
	here, route := position{p.PSN, p.IPID, true}, f.trail.route
	first, second := f.trail.first.distance(p), f.trail.second.distance(p)
	// Without an IP ID, resent data lies behind the first copies too.
	isSecond := second < first && (p.IPID != 0 || p.Payload == 0 || second <= 1)
	if twin := t.takeTwin(&f, p.IPID != 0); twin != nil {
		twin.paired, f.trail.second = true, here
		route.sum, route.pairs = route.sum+float64(f.time-twin.time), route.pairs+1
		if route.asked.key == f.key && !route.asked.paired {
			t.early, route.asked.paired = t.early+one(route.answered), true
		}
		t.setSecond(f.ordinal)
		return
	}
	switch {
	case isSecond:
		f.follows, f.trail.second = secondSide, here
	case first != second:
		f.follows = firstSide
		fallthrough
	default:
		f.trail.first = here
	}
	if back := route.reverse; p.Has(decode.HasAETH) && p.PSN == back.askedPSN && !back.answered {
		t.timely, back.answered = t.timely+one(back.asked.paired), true
	} else if p.Has(decode.AckRequest) && (route.asked.paired && route.answered || f.time-route.asked.time > t.patience() || route.asked.key == 0) {
		route.asked, route.askedPSN, route.answered = f, p.PSN, false
	}
	if len(t.waiting[f.key]) == maxAlike {
		t.stopWaiting(f.key, 0)
	}
	t.waiting[f.key], t.open = append(t.waiting[f.key], t.closed+len(t.open)), append(t.open, f)
}

// takeTwin returns the first copy of which f is the second, or nil. Without an IP ID, only their lag tells it from a resend.
func (t *Twins) takeTwin(f *openFrame, numbered bool) (twin *openFrame) {
	route, best := f.trail.route, 0
	off := func(first *openFrame) float64 { return math.Abs(float64(f.time - first.time - route.usual)) }
	for i, at := range t.waiting[f.key] {
		first := &t.open[at-t.closed]
		if lag := f.time - first.time; (numbered || lag >= route.least && lag <= route.most) && (twin == nil || off(first) < off(twin)) {
			twin, best = first, i
		}
	}
	if twin != nil {
		route.usual = f.time - twin.time
		t.stopWaiting(f.key, best)
	}
	return twin
}

// stopWaiting ends the wait of an identity's first copies, up to and with that one.
func (t *Twins) stopWaiting(key uint64, last int) {
	if t.waiting[key] = t.waiting[key][last+1:]; len(t.waiting[key]) == 0 {
		delete(t.waiting, key)
	}
}

func (t *Twins) trailOf(half uint64, p *decode.Packet) *trail {
	key := half + uint64(one(p.Opcode.IsResponse())+2*one(p.Opcode == bth.CNP))
	if t.trails[key] == nil {
		if len(t.trails) == maxOpen {
			clear(t.trails)
			clear(t.routes)
		}
		out, back := t.routeOf(&p.Src, &p.Dst), t.routeOf(&p.Dst, &p.Src)
		out.reverse, back.reverse, t.trails[key] = back, out, &trail{route: out}
	}
	return t.trails[key]
}

func (t *Twins) routeOf(src, dst *decode.Addr) *twinRoute {
	id := HalfID(src, dst, 0)
	if t.routes[id] == nil {
		t.routes[id] = &twinRoute{lagRange: cmp.Or(t.sampled[id], t.lags)}
	}
	return t.routes[id]
}

// patience is how long a first copy waits for its second.
func (t *Twins) patience() int64 { return 2*t.lags.most + int64(time.Millisecond) }

// closeUpTo places the frames whose second copy would have come by then, and those that there is no room for.
func (t *Twins) closeUpTo(now int64) {
	for len(t.open) > 0 && (t.open[0].paired || now-t.open[0].time > t.patience() || len(t.open) >= maxOpen) {
		f := &t.open[0]
		if waiting := t.waiting[f.key]; len(waiting) > 0 && waiting[0] == t.closed {
			t.stopWaiting(f.key, 0)
		}
		t.crowded = t.crowded || !f.paired && now-f.time < t.lags.usual
		second := !f.paired && t.isLoneSecond(f)
		if second {
			t.setSecond(f.ordinal)
		}
		if f.follows != secondSide {
			f.trail.wasSecond = second
		}
		t.open, t.closed = t.open[1:], t.closed+1
	}
}

func (t *Twins) isLoneSecond(f *openFrame) bool {
	if out, back := f.trail.route, f.trail.route.reverse; f.follows == eitherSide { // what leaves the end with the later clock lags by less
		return t.twoClocks() && out.sum*float64(back.pairs) < back.sum*float64(out.pairs)
	}
	return f.follows == secondSide || f.trail.wasSecond
}

// twoClocks allows for a few answers that were taken for another request's.
func (t *Twins) twoClocks() bool { return 8*t.early > t.timely || t.between != 0 }

func (t *Twins) setSecond(ordinal int) { t.seconds[ordinal/64] |= 1 << (ordinal % 64) }

// Layout returns the two points once all frames have been added, or nil if the copies are a mirror's duplicates after all.
func (t *Twins) Layout() (*Layout, error) {
	if t.closeUpTo(math.MaxInt64); t.crowded {
		return nil, ErrEntangled
	}
	if !t.rewritten && !t.unrecognised && !t.twoClocks() {
		return nil, nil
	}
	by, device := []Trait{ByOrder}, one(!t.twoClocks() && (t.timely > 0 || !t.unrecognised))
	points := []Point{{Label: "first copy", By: by, Device: device}, {Label: "second copy", By: by, Device: device}}
	seconds := 0
	for _, word := range t.seconds {
		seconds += bits.OnesCount64(word)
	}
	if 2*seconds > t.frames { // where nothing else shows the way, traffic runs from the point that saw more of it
		slices.Reverse(points)
		for i := range t.seconds {
			t.seconds[i] = ^t.seconds[i]
		}
	}
	return &Layout{Points: points, seconds: t.seconds}, nil
}

// secondsSorter gives each RoCE frame its bit.
func secondsSorter(seconds []uint64) func(*decode.Packet) int {
	next := 0
	return func(p *decode.Packet) int {
		if p.Kind != decode.RoCE || next/64 >= len(seconds) {
			return 0
		}
		next++
		return int(seconds[(next-1)/64] >> ((next - 1) % 64) & 1)
	}
}
