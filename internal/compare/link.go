package compare

import (
	"cmp"
	"slices"
)

// What showed the way that a flow runs, strongest first.
const (
	byTTL    = "ttl"
	byTiming = "timing"
	byHosts  = "hosts"
	byOrder  = "order"
)

// link is what two points have in common.
type link struct {
	a, b       int // indexes of the points, a < b
	anchors    []anchor
	resolution int64
	votes      map[hosts]vote
	fit        fit
	// lanes are forward and reverse.
	lanes [2]*lane
}

// vote is the evidence on which way a host pair's traffic runs. Positive is from the first point to the last.
type vote struct{ ttl, timing int }

func (v vote) direction() int { return cmp.Compare(cmp.Or(v.ttl, v.timing), 0) }

// linksOf returns a link for every two points, nearest neighbours first.
func linksOf(points []*survey) []*link {
	var links []*link
	for _, s := range points {
		s.steps = nil
	}
	for distance := 1; distance < len(points); distance++ {
		for i, a := range points[:len(points)-distance] {
			b := points[i+distance]
			resolution := max(a.result.Capture.Resolution, b.result.Capture.Resolution, 1)
			links = append(links, &link{a: i, b: i + distance, anchors: findSteps(a, b, anchorsOf(a, b), resolution), resolution: resolution})
		}
	}
	for _, l := range links {
		l.anchors = steadyAnchors(points[l.a], points[l.b], l.anchors)
		l.vote()
	}
	return links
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
		if back, ok := latest[pair.reverse()]; ok && pair != pair.reverse() {
			// A difference that drift or coarse stamps could have made only breaks ties.
			const decisive = 1 << 10
			weight := cmp.Compare(x.lag(), back.lag())
			if abs(x.lag()-back.lag()) > l.resolution+driftBetween(x, back) {
				weight *= decisive
			}
			opposite := l.votes[pair.reverse()]
			v.timing, opposite.timing = v.timing+weight, opposite.timing-weight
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
	sides := map[hosts]int{}
	for _, x := range l.anchors {
		if direction(x) == 0 {
			sides[x.a.route.hosts] += cmp.Compare(x.lag(), f.at(x.a.time))
		}
	}
	for pair, side := range sides {
		l.votes[pair] = vote{timing: side}
	}
}

// course is the way that a host pair's traffic runs along the path.
type course struct {
	forward bool
	by      string
}

// coursesOf settles every host pair's direction: by the votes, else by the end
// of the path at which one of its hosts is known to be, else as the points were given.
func coursesOf(pairs []hosts, links []*link) map[hosts]course {
	total := map[hosts]vote{}
	for _, l := range links {
		for pair, v := range l.votes {
			total[pair] = vote{total[pair].ttl + v.ttl, total[pair].timing + v.timing}
		}
	}
	courses := map[hosts]course{}
	near := map[[16]byte]bool{}
	settle := func(pair hosts, c course) {
		courses[pair] = c
		near[pair.src], near[pair.dst] = c.forward, !c.forward
	}
	for _, pair := range pairs {
		if v := total[pair]; v.ttl != 0 {
			settle(pair, course{v.ttl > 0, byTTL})
		} else if v.timing != 0 {
			settle(pair, course{v.timing > 0, byTiming})
		}
	}
	for _, pair := range pairs {
		if _, settled := courses[pair]; settled {
			continue
		}
		if srcNear, ok := near[pair.src]; ok {
			settle(pair, course{srcNear, byHosts})
		} else if dstNear, ok := near[pair.dst]; ok {
			settle(pair, course{!dstNear, byHosts})
		} else {
			settle(pair, course{true, byOrder})
		}
	}
	return courses
}

// orderOf returns the points as the busiest flow that places them all passes
// them, or nil if that is the order given, its reverse, or cannot be told.
func orderOf(points []*survey, pairs []hosts, links []*link) []*survey {
	for _, pair := range pairs {
		rank := make([]int, len(points)) // how many points the flow passes before each
		placed := true
		for _, l := range links {
			switch l.votes[pair].direction() {
			case 1:
				rank[l.b]++
			case -1:
				rank[l.a]++
			default:
				placed = false
			}
		}
		ordered := make([]*survey, len(points))
		for i, s := range points {
			ordered[rank[i]] = s
		}
		if !placed || slices.Contains(ordered, nil) {
			continue
		}
		if rank[0] > rank[len(rank)-1] {
			slices.Reverse(ordered)
		}
		if slices.Equal(ordered, points) {
			return nil
		}
		return ordered
	}
	return nil
}
