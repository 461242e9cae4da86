package compare

import (
	"slices"
	"time"
)

// settleTime is how long proof of delivery may take to pass, for a packet that must be judged early.
const settleTime = int64(10 * time.Millisecond)

// finish judges all that still waits. Late pairs can widen the window, so they come first.
func (j *join) finish(interrupted bool) {
	for j.head < j.tail {
		j.release()
	}
	for at := j.backlog.oldest(); at != 0; {
		paired := j.matchLate(at)
		next := j.backlog.slots[at].newer
		if paired {
			j.backlog.remove(at)
		}
		at = next
	}
	for at := j.backlog.oldest(); at != 0; at = j.backlog.oldest() {
		j.judge(&j.backlog.slots[at], interrupted)
		j.backlog.remove(at)
	}
}

// evict makes room by settling the oldest unmatched packet before its time.
func (j *join) evict() {
	at := j.backlog.oldest()
	if !j.matchLate(at) {
		j.judge(&j.backlog.slots[at], true)
	}
	j.backlog.remove(at)
}

// matchLate looks for a sent packet among the unmatched arrivals, and reports whether its twin was there.
func (j *join) matchLate(at ref) (paired bool) {
	w := &j.backlog.slots[at]
	if w.has(onlyDownstream) {
		return false
	}
	h := &j.halves[w.half]
	l := j.stops[w.stop].out
	if w.time < l.lane.opens && !h.distinct(&w.sighting) {
		return false // an unmatched arrival could as well be its resend
	}
	found := j.arrivalFor(h, l, w)
	if found == 0 {
		return false
	}
	s := &j.backlog.slots[found]
	if int(s.point) != l.lane.down {
		w.state |= proven | seenLater
		j.again++
		j.backlog.unlist(s)
		return false
	}
	l.matched(w, &s.sighting, h.distinct(&w.sighting))
	if !h.distinct(&w.sighting) && w.class <= datagram && s.time-w.time > l.lane.slow {
		l.reordered(w, &s.sighting)
	}
	j.backlog.remove(found)
	return true
}

// judge says what became of a packet that has no twin. early says that the captures have not been read to their end.
func (j *join) judge(w *unmatched, early bool) {
	h := &j.halves[w.half]
	if w.has(onlyDownstream) {
		j.stops[w.stop].in.onlyDownstream(w)
		return
	}
	l := j.stops[w.stop].out
	n := l.lane
	switch {
	case l.cnps && n.Matched == 0 && !early && w.time > n.downSpan.from && w.time+n.late < n.downSpan.to:
		l.lost(w) // before any of the parallel points between, so no other packet takes this lane
	case w.has(echo), w.ordinal < n.first.up, n.Matched == 0 && (!early || w.time < n.downSpan.from):
		n.Unjudged++
	case w.ordinal > n.last.up && (!early || w.time > n.downSpan.to):
		n.Unjudged++
		if !early && w.time+n.late < n.downSpan.to && !w.has(proven) && !l.acknowledged(w) {
			l.stranded(w)
		}
	case w.ordinal > n.last.up:
		n.overLimit()
	case l.outOfStep(w):
		n.Unjudged++
	case w.has(proven), l.acknowledged(w), h.readPast(w, n):
		l.missed(w)
	case (w.is(unsure) || n.nearStep(w)) && !w.has(prompted), early && !j.settled(l, w):
		n.overLimit()
	default:
		l.lost(w)
	}
}

// settled reports whether an unmatched packet can no longer arrive or be acknowledged:
// its connection has gone past it, and long enough ago.
func (j *join) settled(l *leg, w *unmatched) bool {
	age := j.now - w.time
	return w.turn < l.order.arrived && age > 2*l.lane.late && (w.has(resent) || age > settleTime)
}

// nearStep reports whether an unmatched packet's twin may have been given a time on the wrong side of a clock step.
func (n *lane) nearStep(w *unmatched) bool {
	return slices.ContainsFunc(n.doubts, interval{w.time - n.late, w.time + n.late}.meets)
}
