package compare

import (
	"bytes"
	"cmp"
	"maps"
	"slices"

	"github.com/roce-pcap/roce-pcap/decode"
)

// What showed the way that a flow runs, strongest first.
const (
	byTTL    = "ttl"
	byTiming = "timing"
	byHosts  = "hosts"
	byOrder  = "order"
)

// maxAnchors bounds the anchors of all links together, at about 100 MB.
const maxAnchors = 1 << 20

// link is what two points have in common.
type link struct {
	a, b       int // indexes of the points, a < b
	anchors    []anchor
	resolution int64
	// coarse is how far apart two lags can lie through bunched stamps alone.
	coarse int64
	// oneDevice says that the order of the two points' frames in their file is that of the events.
	oneDevice bool
	votes     map[hosts]vote
	// near says of each host whether it lies on a's side.
	near map[decode.Addr]course
	fit  fit
}

// vote is the evidence on which way a host pair's traffic runs. Positive is from a to b.
type vote struct {
	ttl int
	// sure holds the comparisons of times that neither drift nor the stamps' resolution could have made.
	sure, faint ballot
}

type ballot struct{ ayes, noes int }

func (b *ballot) cast(sign int) { b.ayes, b.noes = b.ayes+max(sign, 0), b.noes+max(-sign, 0) }

// outcome is 0 unless nearly all agree. True times never contradict each other.
func (b ballot) outcome() int {
	const margin = 9
	if min(b.ayes, b.noes)*margin > max(b.ayes, b.noes) {
		return 0
	}
	return cmp.Compare(b.ayes, b.noes)
}

func (v vote) direction() int {
	if v.ttl == 0 && v.sure == (ballot{}) {
		return v.faint.outcome()
	}
	return cmp.Or(cmp.Compare(v.ttl, 0), v.sure.outcome())
}

// linksOf returns a link for every two points that share a packet, those given nearest together first.
func linksOf(points []*survey) []*link {
	var links []*link
	for distance := 1; distance < len(points); distance++ {
		for i, a := range points[:len(points)-distance] {
			if b := points[i+distance]; a.sharesHalves(b) {
				links = append(links, &link{a: i, b: i + distance, resolution: max(a.tick(), b.tick()), oneDevice: a.input == b.input && a.Device == b.Device && a.Device != 0})
			}
		}
	}
	for _, l := range links {
		a, b := points[l.a], points[l.b]
		if l.resolution > max(a.result.Capture.Resolution, b.result.Capture.Resolution, 1) {
			l.coarse = 2 * l.resolution
		}
		if l.anchors = thinned(anchorsOf(a, b), maxAnchors/len(links)); !l.oneDevice {
			l.anchors = findSteps(a, b, l.anchors, l.resolution)
		}
	}
	for _, l := range links {
		l.anchors = steadyAnchors(points[l.a], points[l.b], l.anchors)
		l.vote()
	}
	return slices.DeleteFunc(links, func(l *link) bool { return len(l.anchors) == 0 })
}

// sharesHalves reports whether two points saw any one half connection. CNPs, which are not sampled, do not count.
func (s *survey) sharesHalves(other *survey) bool {
	return slices.ContainsFunc(s.halves, func(h seenHalf) bool { return !h.cnps && other.half(h.id) != nil })
}

// vote weighs each anchor's TTLs, and its lag against that of the latest
// anchor going the other way. The lag's own sign says nothing, but of two
// opposite packets the one that passes the first point first has the larger.
func (l *link) vote() {
	l.votes = map[hosts]vote{}
	latest := map[hosts]anchor{}
	for _, x := range l.anchors {
		pair := x.a.route.hosts
		v := l.votes[pair]
		v.ttl += cmp.Compare(x.a.ttl, x.b.ttl)
		if l.oneDevice { // both directions may well run from its ingress to its egress
			v.sure.cast(cmp.Or(cmp.Compare(x.lag(), 0), cmp.Compare(x.b.frame, x.a.frame)))
		} else if back, ok := latest[pair.reverse()]; ok && pair != pair.reverse() {
			opposite, lead := l.votes[pair.reverse()], x.lag()-back.lag()
			mine, theirs := &v.faint, &opposite.faint
			if abs(lead) > l.resolution+driftBetween(x, back) {
				mine, theirs = &v.sure, &opposite.sure
			}
			if abs(lead) > l.coarse {
				mine.cast(cmp.Compare(lead, 0))
				theirs.cast(cmp.Compare(0, lead))
			}
			l.votes[pair.reverse()] = opposite
		}
		l.votes[pair], latest[pair] = v, x
	}
	l.voteByClock()
}

// voteByClock places the one-way flows on either side of the clock that the others tie.
func (l *link) voteByClock() {
	direction := func(x anchor) int { return l.votes[x.a.route.hosts].direction() }
	if !slices.ContainsFunc(l.anchors, func(x anchor) bool { return direction(x) == 0 }) {
		return
	}
	f := fitClock(l.anchors, direction, l.resolution)
	if !f.twoWay {
		return
	}
	sides := map[hosts]ballot{}
	for _, x := range l.anchors {
		if side, off := sides[x.a.route.hosts], x.lag()-f.at(x.a.time); direction(x) == 0 && abs(off) > l.coarse {
			side.cast(cmp.Compare(off, 0))
			sides[x.a.route.hosts] = side
		}
	}
	for pair, side := range sides {
		l.votes[pair] = vote{sure: side}
	}
}

// course is the direction of a host pair's traffic on a link.
type course struct {
	forward bool
	by      string
}

// shown returns a course if the link's own packets show one.
func (l *link) shown(a, b *seenRoute) (course, bool) {
	v := l.votes[a.hosts]
	if ttl := cmp.Or(v.ttl, cmp.Compare(a.ttl, b.ttl)); ttl != 0 {
		return course{ttl > 0, byTTL}, true
	}
	return course{v.direction() > 0, byTiming}, v.direction() != 0
}

// course falls back on the side of the link on which the sender lies.
func (l *link) course(a, b *seenRoute) course {
	if c, ok := l.shown(a, b); ok {
		return c
	}
	return l.near[a.src]
}

// placeHosts puts every host on one side of each link: by its traffic's course, else opposite a host that
// is placed, else as its traffic runs on the other links, and else so that it runs in the order given.
func placeHosts(points []*survey, links []*link) {
	pairs, leaning := busiestFirst(points), map[hosts]int{}
	for _, l := range links {
		for pair, v := range l.votes {
			leaning[pair] += v.direction()
		}
	}
	for _, l := range links {
		l.near = map[decode.Addr]course{}
		place := func(pair hosts, c course) {
			if _, placed := l.near[pair.src]; !placed {
				l.near[pair.src] = c
			}
			if _, placed := l.near[pair.dst]; !placed {
				l.near[pair.dst] = course{!c.forward, c.by}
			}
		}
		var open []hosts
		for _, pair := range pairs {
			a, b := points[l.a].routes[pair], points[l.b].routes[pair]
			if a == nil || b == nil {
				continue
			}
			if c, ok := l.shown(a, b); ok {
				place(pair, course{c.forward, byHosts})
			} else {
				open = append(open, pair)
			}
		}
		for _, pair := range open {
			if src, ok := l.near[pair.src]; ok {
				place(pair, src)
			} else if dst, ok := l.near[pair.dst]; ok {
				place(pair, course{!dst.forward, dst.by})
			} else {
				place(pair, course{leaning[pair] >= 0, byOrder})
			}
		}
	}
}

func busiestFirst(points []*survey) []hosts {
	sizes := map[hosts]uint64{}
	for _, s := range points {
		for pair, route := range s.routes {
			sizes[pair] += route.bytes
		}
	}
	return slices.SortedFunc(maps.Keys(sizes), func(x, y hosts) int {
		return cmp.Or(cmp.Compare(sizes[y], sizes[x]), bytes.Compare(x.src[:], y.src[:]), bytes.Compare(x.dst[:], y.dst[:]))
	})
}
