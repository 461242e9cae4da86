package compare

import (
	"time"

	"github.com/roce-pcap/roce-pcap/capture"
)

// pairing remembers a recent match, to tell a duplicate from a packet that the upstream capture missed.
type pairing struct {
	key      uint64
	time     int64
	upstream capture.FrameID
}

const recentPairings = 1 << 11

func (j *join) recentOf(s *sighting) (slot *pairing, key uint64) {
	key = s.key + uint64(s.point)
	return &j.recent[key%recentPairings], key
}

// arrive pairs a packet that came out of a leg with the one that went in.
func (j *join) arrive(h *half, l *leg, s *sighting) {
	n := l.lane
	recent, key := j.recentOf(s)
	at := j.backlog.bucket(slotOf(s, n.up)).first
	if at != 0 && !l.isInTurn(&j.backlog.slots[at], s) {
		at = j.twinOf(h, l, s, at)
	}
	if at != 0 {
		w := &j.backlog.slots[at]
		if !h.unique && w.class.sequenced() {
			l.keepStep(w)
		}
		l.arrived(w, s)
		*recent = pairing{key, s.time, w.frame}
		j.backlog.remove(at)
		return
	}
	// Identical resends are at least a round trip apart, and identical ACKs and CNPs need not be.
	soon := s.class <= datagram && s.time-recent.time <= n.usual/2+n.early && s.time <= n.upSpan.to
	switch {
	case recent.key == key && (h.distinct(s) || soon):
		l.duplicated(recent.upstream, s)
	case l.first && (s.time < n.upSpan.from-n.early-edgeMargin || s.time > n.upSpan.to+n.late+edgeMargin):
		n.Unjudged++
	default:
		j.admit(s, arrivalSlot(s), onlyDownstream)
	}
}

// isInTurn reports whether w is s's twin beyond doubt, as nearly all are: the next of its leg, and in the usual time.
func (l *leg) isInTurn(w *unmatched, s *sighting) bool {
	n := l.lane
	return w.isCopyOf(s, n) && s.class != notification && w.turn == l.order.arrived+1 && w.turn > 1 &&
		s.time-w.time >= -n.early && s.time-w.time <= min(n.slow, n.late)
}

// copies are the unmatched packets that an arrival could be, by where they stand in the leg's order.
type copies struct {
	// next is the first one after the last match, and behind the last one before it.
	next, behind ref
}

// twinOf chooses among the unmatched packets with s's identity, from the first of their bucket.
// Identical copies are paired by order, since delay can exceed the time between them.
// Time only sets aside a copy that is far too old when a fresh one waits too.
func (j *join) twinOf(h *half, l *leg, s *sighting, first ref) ref {
	n, order := l.lane, &l.order
	late := max(n.late, 2*order.delay)
	var fresh, stale copies
	found := 0
	for at, steps := first, 0; at != 0 && steps < maxSearch; at, steps = j.backlog.slots[at].next, steps+1 {
		w := &j.backlog.slots[at]
		if !w.isCopyOf(s, n) {
			if w.has(resent) && w.turn < order.arrived && s.time-w.time > longestHold {
				j.backlog.unlist(w) // keeps the search short where one PSN is sent for ever
			}
			continue
		}
		delay := s.time - w.time
		if delay < -n.early && !h.distinct(s) {
			break
		}
		found++
		group := &fresh
		if delay > late && !l.mayHaveStalled(w, order, delay/late) || order.arrived == 0 && w.time < n.opens {
			group = &stale
		}
		if w.turn < order.arrived {
			group.behind = at
		} else if group.next == 0 || s.class == notification && j.nearer(at, group.next, s, order.delay) {
			group.next = at
		}
		if fresh.next != 0 && (s.class != notification || delay <= order.delay) {
			break
		}
	}
	chosen := j.choose(fresh, s, order)
	if chosen == 0 {
		chosen = j.choose(stale, s, order)
	}
	if chosen == 0 || !h.distinct(s) && n.isUnseenCopy(&j.backlog.slots[chosen], s, order) {
		return 0
	}
	if found > 1 {
		j.skip(first, chosen, s, n)
	}
	return chosen
}

// mayHaveStalled reports whether an unmatched packet that is overdue by some factor is more
// likely held up than lost: it is next in turn, and nothing has overtaken it.
// Taking a lost copy for its resend seldom changes a count, but the reverse invents faults.
func (l *leg) mayHaveStalled(w *unmatched, order *order, overdue int64) bool {
	const stallFactor = 16
	return w.turn == order.arrived+1 && w.class != notification && (l.balanced || overdue < stallFactor && w.ordinal > l.lane.last.up)
}

// longestHold is longer than a switch keeps a packet, watchdog or not.
const longestHold = int64(2 * time.Second)

func (w *unmatched) isCopyOf(s *sighting, n *lane) bool {
	return w.key == s.key && int(w.point) == n.up && !w.has(onlyDownstream)
}

// nearer reports whether x's delay would be nearer to the usual one than y's.
func (j *join) nearer(x, y ref, s *sighting, usual int64) bool {
	return abs(s.time-j.backlog.slots[x].time-usual) < abs(s.time-j.backlog.slots[y].time-usual)
}

// choose takes the copy whose turn it is, or nearly. If about as many would be passed
// over either way, it takes the one that was under way about as long as the packet before.
func (j *join) choose(c copies, s *sighting, order *order) ref {
	const clearMargin = 8
	switch {
	case c.next == 0:
		return c.behind
	case c.behind == 0 || clearMargin*(j.backlog.slots[c.next].turn-order.arrived-1) <= order.arrived-j.backlog.slots[c.behind].turn:
		return c.next
	case j.nearer(c.behind, c.next, s, order.delay):
		return c.behind
	}
	return c.next
}

// isUnseenCopy reports whether s, rather than being w arriving late, is more
// likely an identical copy that the upstream capture does not hold.
func (n *lane) isUnseenCopy(w *unmatched, s *sighting, order *order) bool {
	overtaken := w.turn < order.arrived
	slow := s.time-w.time > max(n.slow, order.delay+n.slow-n.usual)
	switch {
	case !slow, w.ordinal == s.ordinal && !overtaken:
		return false
	case s.time > n.upSpan.to, order.arrived == 0 && w.time < n.opens:
		return true
	case w.class.sequenced():
		return overtaken && w.has(prompted) && !w.has(resent) && s.time-w.time > n.late
	}
	return overtaken && w.class != datagram
}

// skip passes over the copies before the chosen one. If that was wrong, an unmatched
// arrival will turn up for each of them, and they are paired when they are judged.
func (j *join) skip(first, chosen ref, s *sighting, n *lane) {
	for at := first; at != chosen; at = j.backlog.slots[at].next {
		if w := &j.backlog.slots[at]; w.isCopyOf(s, n) && w.has(listed) {
			w.state |= skipped
			j.backlog.unlist(w)
		}
	}
}

// arrivalFor looks among the unmatched arrivals for a packet that found no twin in its turn.
// One at the leg's end is its twin after all. One further on shows that it was delivered.
func (j *join) arrivalFor(h *half, l *leg, w *unmatched) ref {
	n := l.lane
	earliest, latest := w.time-n.early-n.late, w.time+n.late
	if h.distinct(&w.sighting) {
		earliest, latest = w.time-longestHold/4, w.time+longestHold/4
	}
	at := j.backlog.bucket(arrivalSlot(&w.sighting)).first
	for steps := 0; at != 0 && steps < maxSearch; at, steps = j.backlog.slots[at].next, steps+1 {
		s := &j.backlog.slots[at]
		if s.key != w.key || !s.has(onlyDownstream) {
			continue
		}
		if s.time < earliest {
			j.backlog.unlist(s) // unmatched packets are judged in order of time, so no other wants it
			continue
		}
		if s.time > max(latest, w.time+longestHold) {
			break
		}
		if int(s.point) == n.down {
			inside := s.time >= n.upSpan.from-n.early && s.time <= n.upSpan.to+n.early
			if h.distinct(&w.sighting) || inside && (s.time <= w.time+n.slow || w.has(skipped|resent) && w.class != notification) {
				return at
			}
		} else if further, ok := l.lateAt(int(s.point)); ok {
			if s.time >= w.time-n.early && s.time <= w.time+n.slow+further || s.time <= latest && h.distinct(&w.sighting) {
				return at
			}
		}
	}
	return 0
}

// lateAt returns how long a packet may take from the leg's end to a point, if that lies further on.
func (l *leg) lateAt(point int) (late int64, further bool) {
	for l = l.next; l != nil; l = l.next {
		if late += l.lane.slow; l.lane.down == point {
			return late, true
		}
	}
	return 0, false
}
