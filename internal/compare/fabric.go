package compare

import (
	"cmp"
	"time"

	"github.com/roce-pcap/roce-pcap/decode/bth"
)

// fabric is the plan for the second pass: the points as they were given, on one clock,
// and for each half connection the legs on which it can be judged.
type fabric struct {
	points []*survey
	links  []*link
	lanes  []*lane                     // two for each link
	laneOf [MaxPoints][MaxPoints]*lane // by upstream and downstream point; nil if they share no packet
	halves []half
	stops  []stop // of all halves in a row, so that a packet finds its own without its half
	// group and tied give each point a number, equal among points whose clocks
	// are related at all, and among those related by traffic both ways.
	group, tied []int
	// again counts the sightings of transmissions that another point saw too.
	again uint64
}

// half is the traffic from one host to one queue pair.
type half struct {
	requests, responses sequence
	acked               int64 // the highest request known to have been delivered
	movedOn             int64 // when it last sent a new request
	index               int32
	// unique says that the IP ID tells a resend from the first copy.
	unique bool
	// paired says that some point found its other half, and guessed that its acknowledgements may be another connection's.
	paired, guessed bool
	// retriedPSN is the READ data that it last asked for again, at the time retried.
	retriedPSN bth.PSN

	retried int64
	// notReady is the request that the latest RNR NAK refused.
	notReady int64
	// stops lists its path in order, and then the points that saw it and are not on that.
	stops []stop
	// answers holds the half whose requests this one's responses answer, or,
	// if the analysis could not pair it, the few that it may be.
	answers []*half
}

// stop is a half's business at one point: the leg that ends there, and the one that starts there.
type stop struct {
	in, out *leg
	half    int32
	// traits are those that it gives to each of its sightings.
	traits traits
	point  uint8
}

func newFabric(points []*survey) *fabric {
	p := &fabric{points: points, links: linksOf(points)}
	placeHosts(points, p.links)
	for _, l := range p.links {
		if l.fit = fitClock(l.anchors, l.directionOf, l.resolution); l.oneDevice && !l.fit.twoWay {
			l.fit = fit{origin: l.fit.origin, twoWay: true, causal: true}
		}
	}
	p.setClocks()
	for _, l := range p.links {
		there, back := p.newLane(l, l.a, l.b), p.newLane(l, l.b, l.a)
		p.lanes, p.laneOf[l.a][l.b], p.laneOf[l.b][l.a] = append(p.lanes, there, back), there, back
		l.anchors = nil
	}
	for _, s := range points {
		s.samples, s.opening = nil, nil
	}
	p.plan()
	for _, s := range points {
		s.halves, s.routes, s.pairs = nil, nil, nil
	}
	return p
}

// directionOf is +1 for an anchor that passes a first, and -1 for one that passes b first.
func (l *link) directionOf(x anchor) int {
	if l.course(x.a.route, x.b.route).forward {
		return 1
	}
	return -1
}

// setClocks ties each point to one that already has a clock, by traffic both
// ways if it can, and to the nearest. A point with nothing in common keeps its own.
func (p *fabric) setClocks() {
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

func (p *fabric) nextLink() (best *link) {
	for _, l := range p.links {
		frontier := (p.group[l.a] == 0) != (p.group[l.b] == 0)
		if frontier && (best == nil || l.fit.twoWay && !best.fit.twoWay) {
			best = l
		}
	}
	return best
}

// span returns the shared time of a point's first and last sightings.
func (s *survey) span() interval {
	end, _ := s.steady(s.sightings, s.end)
	return interval{s.clock.at(s.start), s.clock.at(end)}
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

// newLane measures one direction of a link on its anchors.
func (p *fabric) newLane(l *link, up, down int) *lane {
	a, b, sign := p.points[l.a], p.points[l.b], cmp.Compare(down, up)
	n := &lane{up: up, down: down, from: p.points[up], to: p.points[down], link: l, flows: map[hosts]*flow{}}
	n.relative = p.tied[l.a] != p.tied[l.b]
	n.upSpan, n.downSpan = n.from.span(), n.to.span()
	n.lastMark = never
	for _, s := range []*survey{a, b} {
		for _, step := range s.steps {
			n.doubts = append(n.doubts, interval{s.clock.at(step.doubt.from), s.clock.at(step.doubt.to)})
		}
	}

	var delays, inner []int64
	opening, firstSent, samePlace := 0, n.downSpan.from, false
	for _, x := range l.anchors {
		if l.directionOf(x) != sign {
			continue
		}
		sent, arrived := a.clock.at(x.a.time), b.clock.at(x.b.time)
		if sign < 0 {
			sent, arrived = arrived, sent
		}
		delays = append(delays, arrived-sent)
		// At the captures' edges, a packet at one point may be paired with its resend at the other.
		if x.a.once || sent >= n.downSpan.from && arrived <= n.upSpan.to {
			inner = append(inner, arrived-sent)
		}
		if sent < n.downSpan.from && arrived <= n.upSpan.to {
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
	if n.opens = n.downSpan.from - n.slow; opening >= leastRun || samePlace {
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
