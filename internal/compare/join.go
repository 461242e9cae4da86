package compare

import (
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/roce-pcap/roce-pcap/decode/bth"
	"github.com/roce-pcap/roce-pcap/internal/hashing"
)

const (
	// maxHeld bounds the arrivals that are held back. Past it they are paired at once.
	maxHeld = 1 << 16
	// edgeMargin is how far outside the other point's capture a packet may lie and still wait for a partner.
	edgeMargin = int64(10 * time.Millisecond)
	// congestionMemory is how long a CE mark or a pause frame is taken to show congestion.
	congestionMemory = int64(100 * time.Microsecond)
	// maxSearch bounds the unmatched packets looked at in one search, against inputs that repeat one PSN for ever.
	maxSearch = 4096
)

// join pairs each point's sightings with those of the point before.
//
// A sighting is first sent into the leg that starts at its point, where it
// waits. Once the shared clock has moved on by the clocks' error, it arrives
// from the leg that ends there, and claims its upstream twin. What still waits
// at the end, or when there is no more room, is judged.
type join struct {
	*fabric
	backlog *backlog
	now     int64

	held       []sighting // a ring
	head, tail int
	hold       int64

	paused []int64 // when each point last saw a pause frame
	recent []pairing
}

func newJoin(p *fabric, limit int) *join {
	j := &join{fabric: p, paused: make([]int64, len(p.points)), recent: make([]pairing, recentPairings)}
	var disorder int64
	for i, s := range p.points {
		disorder = max(disorder, s.disorder())
		j.paused[i] = never
	}
	for _, n := range p.lanes {
		if len(n.flows) > 0 {
			j.hold = max(j.hold, n.early+disorder)
		}
	}
	j.backlog = newBacklog(limit)
	j.held = make([]sighting, firstBuckets)
	return j
}

// never is a time before all others, from which any other can still be subtracted.
const never = math.MinInt64 / 4

// run takes the points' sightings in order of time.
func (j *join) run(ctx context.Context) error {
	var all []*stream
	streams, skew := j.streamsOf()
	j.hold += skew
	for _, points := range streams {
		all = append(all, j.startStream(ctx, points))
	}
	open := slices.DeleteFunc(slices.Clone(all), func(st *stream) bool { return !st.refill() })
	for len(open) > 0 {
		next := open[0]
		for _, st := range open[1:] {
			if st.batch[st.at].time < next.batch[next.at].time {
				next = st
			}
		}
		j.take(&next.batch[next.at])
		if next.at++; next.at < len(next.batch) || next.refill() {
			continue
		}
		// An interrupt ends the streams at different times. What one holds past another's end is left out.
		if open = slices.DeleteFunc(open, func(st *stream) bool { return st == next }); ctx.Err() != nil {
			break
		}
	}
	var errs []error
	for _, st := range all {
		for st.refill() { // lets its goroutine end
		}
		errs = append(errs, st.err)
	}
	j.finish(ctx.Err() != nil)
	return errors.Join(errs...)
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
	stop := &j.stops[s.stop]
	if stop.out != nil {
		j.send(h, stop.out, s)
	}
	if stop.in != nil || s.class == acknowledgement || s.class == readData {
		j.holdBack(s)
	}
}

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
	if l := j.stops[s.stop].in; l != nil {
		j.arrive(h, l, s)
	}
	if s.class == acknowledgement || s.class == readData {
		for _, requester := range h.answers {
			j.answered(requester, s)
		}
	}
}

// untracked counts a packet whose path is unknown on the first of its point's hops.
func (j *join) untracked(point int) {
	if n := j.points[point].lane; n != nil {
		n.overLimit()
	}
}

// scramble is odd, with evenly spread bits: the fraction of the square root of 3.
const scramble = 0xbb67ae8584caa73b

// slotOf hashes the copies of one PSN alike, so that a resend finds those before it.
func slotOf(s *sighting, upstream int) uint32 {
	if s.class.sequenced() {
		return slotOfPSN(s.half, s.psn, upstream)
	}
	return uint32(s.key) + uint32(upstream)
}

func slotOfPSN(half int32, psn bth.PSN, upstream int) uint32 {
	return uint32(hashing.Mix((uint64(half)<<32|uint64(psn)<<8|uint64(upstream))^scramble, scramble))
}

// arrivalSlot hashes an unmatched arrival alike at all points.
func arrivalSlot(s *sighting) uint32 { return uint32(s.key >> 16) }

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
	if s.time+n.late+edgeMargin < n.opens || s.time-n.early-edgeMargin > n.downSpan.to {
		n.Unjudged++
		return
	}
	if s.time-max(n.lastMark, j.paused[n.up], j.paused[n.down]) < congestionMemory+n.usual {
		state |= congested
	}
	l.order.sent++
	l.flow.sent++
	l.lastKey = s.key
	w := j.admit(s, hash, state)
	w.turn, w.number, w.inFlow = l.order.sent, number, l.flow.sent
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

func (j *join) admit(s *sighting, hash uint32, state state) *unmatched {
	if j.backlog.full() {
		j.evict()
	}
	return j.backlog.add(s, hash, state)
}
