package compare

import (
	"bytes"
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/roce-pcap/roce-pcap/decode/bth"
)

// path is the plan for the second pass: the points in order, on one clock, and
// for each half connection the legs on which it can be judged.
type path struct {
	points    []*survey
	reordered bool
	links     []*link
	halves    []half
	stops     []stop // of all halves in a row, so that a packet finds its own without its half
	legs      []leg
	index     table // into halves, by halfID
	// group and tied give each point a number, equal among points whose clocks
	// are related at all, and among those related by traffic both ways.
	group, tied []int
}

// half is the traffic from one host to one queue pair.
type half struct {
	requests, responses sequence
	acked               int64 // the highest request known to have been delivered
	movedOn             int64 // when it last sent a new request
	index               int32
	qp                  uint32
	// unique says that the IP ID tells a resend from the first copy.
	unique  bool
	forward bool
	// guessed says that its acknowledgements may be another connection's.
	guessed bool
	// retriedPSN is the READ data that it last asked for again, at the time retried.
	retriedPSN bth.PSN

	retried int64
	// notReady is the request that the latest RNR NAK refused.
	notReady int64
	// stops has an entry for each point.
	stops []stop
	// answers holds the half whose requests this one's responses answer, or,
	// if the analysis could not pair it, the few that it may be.
	answers []*half
}

// stop is a half's business at one point: the leg that ends there, and the one that starts there.
type stop struct {
	in, out *leg
	// leg indexes path.legs for out, or else for in.
	leg int32
	// traits are those that it gives to each of its sightings.
	traits traits
}

func newPath(points []*survey) *path {
	p := &path{points: points, links: linksOf(points)}
	pairs := busiestFirst(points)
	if ordered := orderOf(points, pairs, p.links); ordered != nil {
		p.points, p.links, p.reordered = ordered, linksOf(ordered), true
	}
	courses := coursesOf(pairs, p.links)
	direction := func(x anchor) int {
		if courses[x.a.route.hosts].forward {
			return 1
		}
		return -1
	}
	for _, l := range p.links {
		l.fit = fitClock(l.anchors, direction, l.resolution)
	}
	p.setClocks()
	for _, l := range p.links {
		l.lanes = [2]*lane{p.newLane(l, 1, direction), p.newLane(l, -1, direction)}
		l.anchors, l.votes = nil, nil
	}
	p.planHalves(courses)
	for _, s := range points {
		s.samples, s.halves, s.index, s.routes, s.pairs = nil, nil, table{}, nil, nil
	}
	return p
}

func busiestFirst(points []*survey) []hosts {
	sizes := map[hosts]uint64{}
	for _, s := range points {
		for _, half := range s.halves {
			sizes[half.route.hosts] += half.bytes
		}
	}
	return slices.SortedFunc(maps.Keys(sizes), func(x, y hosts) int {
		return cmp.Or(cmp.Compare(sizes[y], sizes[x]), bytes.Compare(x.src[:], y.src[:]), bytes.Compare(x.dst[:], y.dst[:]))
	})
}

// setClocks ties each point to one that already has a clock, by traffic both
// ways if it can, and to the nearest. A point with nothing in common keeps its own.
func (p *path) setClocks() {
	p.group, p.tied = make([]int, len(p.points)), make([]int, len(p.points))
	for root := range p.points {
		if p.group[root] != 0 {
			continue
		}
		p.group[root], p.tied[root] = root+1, root+1
		for l := p.nextLink(); l != nil; l = p.nextLink() {
			known, added := l.a, l.b
			if p.group[known] != 0 {
				p.points[added].clock = l.fit.second(p.points[known].clock)
			} else {
				known, added = added, known
				p.points[added].clock = l.fit.first(p.points[known].clock)
			}
			p.group[added], p.tied[added] = root+1, added+1
			if l.fit.twoWay {
				p.tied[added] = p.tied[known]
			}
		}
	}
}

func (p *path) nextLink() (best *link) {
	for _, l := range p.links {
		frontier := (p.group[l.a] == 0) != (p.group[l.b] == 0)
		if frontier && len(l.anchors) > 0 && (best == nil || l.fit.twoWay && !best.fit.twoWay) {
			best = l
		}
	}
	return best
}

// span returns the shared time of a point's first and last sightings.
func (s *survey) span() (start, end int64) {
	end, _ = s.steady(s.sightings, s.end)
	return s.clock.at(s.start), s.clock.at(end)
}

// disorder is how far a point's stamps stray from the order of its frames.
// A rare long jump backwards is a step; frequent ones are interfaces written in turns.
func (s *survey) disorder() int64 {
	if s.backJumps <= len(s.steps) {
		return 0
	}
	if s.backJumps > maxSteps/8 {
		return min(s.backJump, int64(time.Second))
	}
	return min(s.backJump, leastStep)
}

// newLane measures one direction of a link on its anchors. sign is +1 for forward.
func (p *path) newLane(l *link, sign int, direction func(anchor) int) *lane {
	a, b := p.points[l.a], p.points[l.b]
	n := &lane{up: l.a, down: l.b, flows: map[hosts]*flow{}}
	if sign < 0 {
		n.up, n.down = l.b, l.a
	}
	n.relative = p.tied[l.a] != p.tied[l.b]
	n.upStart, n.upEnd = p.points[n.up].span()
	n.downStart, n.downEnd = p.points[n.down].span()
	n.lastMark = never
	for _, s := range []*survey{a, b} {
		for _, step := range s.steps {
			n.doubts = append(n.doubts, interval{s.clock.at(step.doubt.from), s.clock.at(step.doubt.to)})
		}
	}

	var delays, inner []int64
	opening, firstSent, samePlace := 0, n.downStart, false
	for _, x := range l.anchors {
		if direction(x) != sign {
			continue
		}
		sent, arrived := a.clock.at(x.a.time), b.clock.at(x.b.time)
		if sign < 0 {
			sent, arrived = arrived, sent
		}
		delays = append(delays, arrived-sent)
		// At the captures' edges, a packet at one point may be paired with its resend at the other.
		if x.a.once || sent >= n.downStart && arrived <= n.upEnd {
			inner = append(inner, arrived-sent)
		}
		if sent < n.downStart && arrived <= n.upEnd {
			opening, firstSent = opening+1, min(firstSent, sent)
			samePlace = samePlace || x.a.ordinal == x.b.ordinal
		}
	}
	if len(inner) > len(delays)/2 {
		delays = inner
	}
	n.expect(delays, l)
	// A slow first packet could be a resend that the upstream capture missed,
	// but not several, nor one that has the same place in both captures.
	if n.opens = n.downStart - n.slow; opening >= leastRun || samePlace {
		n.opens = min(n.opens, firstSent)
	}
	return n
}

// expect sets the delays that the lane takes to be normal.
func (n *lane) expect(delays []int64, l *link) {
	n.early = 2 * l.resolution
	if len(delays) < driftAnchors {
		n.early += l.fit.uncertainty
	}
	if len(delays) == 0 {
		delays = []int64{l.fit.uncertainty}
	}
	// The sample may have missed the quickest packets, and may hold a few wrong pairs.
	const wrongShare = 0.005
	n.usual = max(quantile(delays, 0.5), 0)
	n.early += 2 * max(-quantile(delays, wrongShare), 0)
	if n.relative {
		n.early += n.usual
	}
	long := max(quantile(delays, 1-wrongShare), 0)
	n.slow, n.late = long+long/4+n.early, 2*long+n.early+l.resolution
}

func (p *path) laneBetween(up, down int) *lane {
	for _, l := range p.links {
		if l.a == up && l.b == down {
			return l.lanes[0]
		} else if l.a == down && l.b == up {
			return l.lanes[1]
		}
	}
	return nil
}

// planHalves gives each half a leg between every two points that saw it and
// have no such point between them.
func (p *path) planHalves(courses map[hosts]course) {
	var ids []uint64
	for _, s := range p.points {
		for _, seen := range s.halves {
			ids = append(ids, seen.id)
		}
	}
	stopsMade := len(ids)
	slices.Sort(ids)
	ids = slices.Compact(ids)
	p.legs = make([]leg, 0, stopsMade-len(ids)) // never grows, so pointers into it last
	p.halves, p.stops = make([]half, len(ids)), make([]stop, len(ids)*len(p.points))
	routes := make([]hosts, len(ids))
	for i, id := range ids {
		p.index.set(id, int32(i))
		h := &p.halves[i]
		h.index = int32(i)
		h.stops = p.stops[i*len(p.points):][:len(p.points)]
		previous := -1
		for at, s := range p.points {
			seen := s.half(id)
			if seen == nil {
				continue
			}
			course := courses[seen.route.hosts]
			routes[i], h.qp, h.forward, h.unique = seen.route.hosts, seen.qp, course.forward, h.unique || seen.variesID
			h.stops[at].traits = when(seen.mirrored(), mirrored)
			if previous >= 0 && p.group[previous] == p.group[at] && p.passesOver(previous, at, seen) {
				up, down := previous, at
				if !h.forward {
					up, down = down, up
				}
				l := p.addLeg(&h.stops[up], &h.stops[down])
				p.laneBetween(up, down).addLeg(l, h, routes[i], course.by)
				l.balanced = seen.bytes == p.points[previous].half(id).bytes
			}
			previous = at
		}
		for at := range h.stops {
			in, out := p.unshared(h, at)
			h.stops[at].traits |= when(in != nil || out != nil, strange)
		}
	}
	p.pairHalves(routes)
}

// addLeg puts a blank leg between two stops.
func (p *path) addLeg(up, down *stop) *leg {
	at := int32(len(p.legs))
	p.legs = p.legs[:at+1]
	up.out, up.leg, up.traits = &p.legs[at], at, up.traits|leaves
	down.in, down.traits = up.out, down.traits|arrives
	if down.out == nil {
		down.leg = at
	}
	return up.out
}

// passesOver reports whether a half that the points between two others never
// saw went around them. It need not have, if one was not capturing at the time.
func (p *path) passesOver(from, to int, seen *seenHalf) bool {
	at := p.points[to]
	for _, between := range p.points[from+1 : to] {
		if seen.qp == managementQP && between.routes[seen.route.hosts] != nil {
			return false // a handshake and a farewell may lie on either side of its window
		}
		start, end := between.span()
		related := p.group[slices.Index(p.points, between)] == p.group[to]
		if related && len(at.steps) == 0 && (at.clock.at(seen.last) < start || at.clock.at(seen.first) > end) {
			return false
		}
	}
	return true
}

const managementQP = 1

// maxCandidates bounds the unpaired halves that one unpaired half's responses are held against.
const maxCandidates = 16

func (p *path) pairHalves(routes []hosts) {
	for _, s := range p.points {
		for _, pair := range s.pairs {
			i, known := p.index.find(pair[0])
			if j, alsoKnown := p.index.find(pair[1]); known && alsoKnown {
				one, other := &p.halves[i], &p.halves[j]
				one.answers, other.answers = []*half{other}, []*half{one}
			}
		}
	}
	unpaired := map[hosts][]*half{}
	for i, route := range routes {
		if h := &p.halves[i]; h.answers == nil && h.qp != managementQP {
			unpaired[route] = append(unpaired[route], h)
		}
	}
	for route, halves := range unpaired {
		if candidates := unpaired[route.reverse()]; len(candidates) <= maxCandidates {
			for _, h := range halves {
				h.answers, h.guessed = candidates, len(halves) > 1
			}
		}
	}
}
