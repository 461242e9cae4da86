package compare

import (
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/roce-pcap/roce-pcap/decode/bth"
	"github.com/roce-pcap/roce-pcap/internal/hashing"
	"github.com/roce-pcap/roce-pcap/internal/prefetch"
)

const (
	// maxHeld bounds the arrivals that are held back. Past it they are paired at once.
	maxHeld = 1 << 16
	// edgeMargin is how far outside the other point's capture a packet may lie and still wait for a partner.
	edgeMargin = int64(10 * time.Millisecond)
	// congestionMemory is how long a CE mark or a pause frame is taken to show congestion.
	congestionMemory = int64(100 * time.Microsecond)
	// maxSearch bounds the waiters looked at in one search, against inputs that repeat one PSN for ever.
	maxSearch = 4096
)

// join pairs each point's sightings with those of the point before.
//
// A sighting is first sent into the leg that starts at its point, where it
// waits. Once the shared clock has moved on by the clocks' error, it arrives
// from the leg that ends there, and claims its upstream twin. What still waits
// at the end, or when there is no more room, is judged.
type join struct {
	*path
	room *room
	now  int64

	held       []sighting // a ring
	head, tail int
	hold       int64

	paused []int64 // when each point last saw a pause frame
	recent []pairing
}

func newJoin(p *path, limit int) *join {
	j := &join{path: p, paused: make([]int64, len(p.points)), recent: make([]pairing, recentPairings)}
	var disorder int64
	for i, s := range p.points {
		disorder = max(disorder, s.disorder())
		j.paused[i] = never
	}
	for _, l := range p.links {
		for _, n := range l.lanes {
			if len(n.flows) > 0 {
				j.hold = max(j.hold, n.early+disorder)
			}
		}
	}
	j.room = newRoom(limit)
	j.held = make([]sighting, firstBuckets)
	return j
}

// never is a time before all others, from which any other can still be subtracted.
const never = math.MinInt64 / 4

func (j *join) run(ctx context.Context) error {
	streams := make([]*stream, len(j.points))
	for i := range streams {
		streams[i] = j.startStream(ctx, i)
	}
	var runs [][]sighting // the next few sightings of each point that has any left
	for _, st := range streams {
		if run := j.fetch(st); len(run) > 0 {
			runs = append(runs, run)
		}
	}
	for len(runs) > 0 {
		spent, point := j.takeInOrder(runs)
		if runs[spent] = j.fetch(streams[point]); len(runs[spent]) > 0 {
			continue
		}
		// An interrupt ends the streams at different times. What one holds past another's end is left out.
		if runs = slices.Delete(runs, spent, spent+1); ctx.Err() != nil {
			break
		}
	}
	var errs []error
	for _, st := range streams {
		for st.refill() { // lets its goroutine end
		}
		errs = append(errs, st.err)
	}
	j.finish(ctx.Err() != nil)
	return errors.Join(errs...)
}

// fetchLength is how many sightings' state is asked for at a time.
const fetchLength = 16

// fetch returns a stream's next few sightings, or none at its end. It asks for what the next ones will need.
func (j *join) fetch(st *stream) []sighting {
	if len(st.rest) == 0 && !st.refill() {
		return nil
	}
	prefetch.Slice(runOf(st.rest, 4))
	var halves [fetchLength]*half
	var legs [fetchLength]*leg
	ahead := runOf(st.rest, 1)
	for i := range ahead[:min(len(ahead), fetchLength)] {
		if s := &ahead[i]; s.is(leaves | arrives) {
			halves[i], legs[i] = &j.halves[s.half], &j.legs[s.leg]
		}
	}
	prefetch.Each(halves[:], 0)
	prefetch.Each(legs[:], 0)
	prefetch.Each(legs[:], prefetch.LineSize)
	run := runOf(st.rest, 0)
	st.rest = st.rest[len(run):]
	return run
}

// runOf returns the nth fetchLength sightings, or as many as there are.
func runOf(all []sighting, n int) []sighting {
	return all[min(n*fetchLength, len(all)):min((n+1)*fetchLength, len(all))]
}

// takeInOrder takes sightings by time until one of the runs is used up. It returns that run's index and its point.
func (j *join) takeInOrder(runs [][]sighting) (spent int, point uint8) {
	if len(runs) == 2 {
		return j.takeFromTwo((*[2][]sighting)(runs))
	}
	var at [MaxPoints]int
	for {
		next, s := 0, &runs[0][at[0]]
		for i := 1; i < len(runs); i++ {
			if other := &runs[i][at[i]]; other.time < s.time {
				next, s = i, other
			}
		}
		j.take(s)
		if at[next]++; at[next] == len(runs[next]) {
			for i := range runs {
				runs[i] = runs[i][at[i]:]
			}
			return next, s.point
		}
	}
}

// takeFromTwo is takeInOrder with half the work.
func (j *join) takeFromTwo(runs *[2][]sighting) (spent int, point uint8) {
	for x, y := 0, 0; ; {
		if a, b := &runs[0][x], &runs[1][y]; b.time < a.time {
			j.take(b)
			if y++; y == len(runs[1]) {
				runs[0] = runs[0][x:]
				return 1, b.point
			}
		} else {
			j.take(a)
			if x++; x == len(runs[0]) {
				runs[1] = runs[1][y:]
				return 0, a.point
			}
		}
	}
}

func (j *join) take(s *sighting) {
	j.now = s.time
	for j.head < j.tail && (j.oldestHeld().time < s.time-j.hold || j.tail-j.head == maxHeld) {
		j.release()
	}
	switch s.half {
	case pauseFrame:
		j.paused[s.point] = s.time
		return
	case untracked:
		j.untracked(int(s.point))
		return
	}
	h := &j.halves[s.half]
	if s.is(mirrorCopy) && s.is(mirrored) {
		return
	}
	if s.is(leaves) {
		j.send(h, &j.legs[s.leg], s)
	}
	if s.is(strange) {
		j.elsewhere(h, int(s.point))
	}
	if s.is(arrives) || s.class == acknowledgement || s.class == readData {
		j.holdBack(s)
	}
}

func (p *path) stopOf(s *sighting) *stop { return &p.stops[int(s.half)*len(p.points)+int(s.point)] }

func (j *join) oldestHeld() *sighting { return &j.held[j.head&(len(j.held)-1)] }

func (j *join) holdBack(s *sighting) {
	if j.tail-j.head == len(j.held) {
		// Both halves of the doubled ring hold everything, so no index changes.
		j.held = append(j.held[:len(j.held):len(j.held)], j.held...)[:2*len(j.held)]
	}
	j.held[j.tail&(len(j.held)-1)] = *s
	j.tail++
}

func (j *join) release() {
	s := j.oldestHeld()
	j.head++
	h := &j.halves[s.half]
	switch s.traits & (arrives | leaves) {
	case arrives:
		j.arrive(h, &j.legs[s.leg], s)
	case arrives | leaves:
		j.arrive(h, j.stopOf(s).in, s)
	}
	if s.class == acknowledgement || s.class == readData {
		for _, requester := range h.answers {
			j.answered(requester, s)
		}
	}
}

// neighbours returns the lanes that end and start at a point, for traffic that runs that way. Either may be nil.
func (p *path) neighbours(point int, forward bool) (in, out *lane) {
	// The first links are those between neighbours, in order.
	way := 1
	if forward {
		way = 0
	}
	if point > 0 {
		in = p.links[point-1].lanes[way]
	}
	if point < len(p.points)-1 {
		out = p.links[point].lanes[way]
	}
	if forward {
		return in, out
	}
	return out, in
}

// unshared returns those of a point's neighbouring lanes on which a half has no leg.
func (p *path) unshared(h *half, point int) (in, out *lane) {
	in, out = p.neighbours(point, h.forward)
	if l := h.stops[point].in; l != nil && l.lane == in {
		in = nil
	}
	if l := h.stops[point].out; l != nil && l.lane == out {
		out = nil
	}
	return in, out
}

// elsewhere counts a packet on the neighbouring hops whose other point never saw its connection.
func (j *join) elsewhere(h *half, point int) {
	in, out := j.unshared(h, point)
	for _, n := range [...]*lane{in, out} {
		if n != nil {
			n.elsewhere()
		}
	}
}

// untracked counts a packet whose direction is unknown on the hop after its point, or at the last on the one before.
func (j *join) untracked(point int) {
	in, out := j.neighbours(point, true)
	if out == nil {
		out = in
	}
	out.overLimit()
}

// slotOf hashes the copies of one PSN alike, so that a resend finds those before it.
func slotOf(s *sighting, upstream int) uint32 {
	if s.class.sequenced() {
		return slotOfPSN(s.half, s.psn, upstream)
	}
	return uint32(s.key) + uint32(upstream)
}

func slotOfPSN(half int32, psn bth.PSN, upstream int) uint32 {
	return uint32(hashing.Mix((uint64(half)<<32|uint64(psn)<<8|uint64(upstream))^salt0, salt1))
}

// strayOf hashes a stray alike at all points.
func strayOf(s *sighting) uint32 { return uint32(s.key >> 16) }

// send lets a packet wait for its downstream twin.
func (j *join) send(h *half, l *leg, s *sighting) {
	n := l.lane
	var state state
	var number int64
	hash := slotOf(s, n.up)
	if h.isEcho(l, s) {
		state = echo
	} else if s.class.sequenced() {
		number, state = j.follow(h, l, s)
	}
	if s.time+n.late+edgeMargin < n.opens || s.time-n.early-edgeMargin > n.downEnd {
		n.Unjudged++
		return
	}
	if s.time-max(n.lastMark, j.paused[n.up], j.paused[n.down]) < congestionMemory+n.usual {
		state |= congested
	}
	order := l.orderOf(s)
	order.sent++
	l.lastKey = s.key
	w := j.admit(s, hash, state)
	w.turn, w.number = order.sent, number
}

// isEcho reports whether a packet may be the upstream capture's own copy of an earlier one.
func (h *half) isEcho(l *leg, s *sighting) bool {
	if s.is(mirrorCopy) {
		return h.distinct(s) || s.key == l.lastKey && s.class != notification
	}
	return s.key == l.lastKey && s.class != notification && s.is(mirrored)
}

// distinct reports whether no other transmission has s's identity.
func (h *half) distinct(s *sighting) bool { return h.unique && s.class != notification }

func (j *join) admit(s *sighting, hash uint32, state state) *waiter {
	if j.room.full() {
		j.evict()
	}
	return j.room.add(s, hash, state)
}
