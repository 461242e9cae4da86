package compare

import (
	"cmp"
	"slices"
	"time"

	"github.com/roce-pcap/roce-pcap/analyze"
)

const (
	managementQP = 1
	// fewPackets may all have been missed by a point that they passed. More must have gone around it.
	fewPackets = 4
	// answerTime is how long the captures must go on for the lack of an answer to mean anything.
	answerTime = int64(time.Millisecond)
	// maxCandidates bounds the unpaired halves that one unpaired half's responses are held against.
	maxCandidates = 16
)

// itinerary is the points that saw one half. The first onPath are its path, in order.
type itinerary struct {
	id     uint64
	points []uint8
	onPath int
}

// plan finds each half's path, and gives it a leg from each point of that to the next.
func (p *fabric) plan() {
	all, index := p.itineraries()
	for i := range all {
		p.order(&all[i])
	}
	p.restoreSkipped(all)
	stops := 0
	for i := range all {
		if seen := p.seen(&all[i], 0); seen.cnps || seen.qp == managementQP {
			p.extend(&all[i])
		}
		stops += len(all[i].points)
	}
	p.halves, p.stops = make([]half, len(all)), make([]stop, 0, stops)
	for i := range all {
		p.addHalf(int32(i), &all[i])
	}
	p.pairHalves(all, &index)
	for _, n := range p.lanes {
		for _, s := range []*survey{n.from, n.to} {
			if n.planned > 0 && (s.lane == nil || n.planned > s.lane.planned) {
				s.lane = n
			}
		}
	}
	for i := range all {
		p.countUnjudged(&p.halves[i], &all[i])
		p.markAside(&p.halves[i], &all[i])
	}
	for at, stop := range p.stops {
		if s, id := p.points[stop.point], all[stop.half].id; s.half(id) != nil {
			s.index.locate(id).index = int32(at)
		}
	}
}

// itineraries lists every half that any point saw, in no order of points yet, and a table of them.
func (p *fabric) itineraries() (all []itinerary, index table) {
	for at, s := range p.points {
		for i := range s.halves {
			id := s.halves[i].id
			known, ok := index.find(id)
			if !ok {
				known, all = int32(len(all)), append(all, itinerary{id: id})
				index.set(id, known)
			}
			all[known].points = append(all[known].points, uint8(at))
		}
	}
	return all, index
}

// seen returns what the itinerary's point number i saw of its half. It is nil if that point missed it all.
func (p *fabric) seen(t *itinerary, i int) *seenHalf { return p.points[t.points[i]].half(t.id) }

// course says whether a host pair's traffic passes point x before y. The two must be linked, and have seen it.
func (p *fabric) course(x, y uint8, a, b *seenRoute) course {
	if x < y {
		return p.laneOf[x][y].link.course(a, b)
	}
	c := p.laneOf[x][y].link.course(b, a)
	return course{!c.forward, c.by}
}

// order sorts a half's points by how many it passes before each. It sets aside those that see only a share of
// its packets, as parallel ones do where packets are sprayed, so that it is judged between the points that see all.
func (p *fabric) order(t *itinerary) {
	if t.onPath = len(t.points); t.onPath == 1 {
		return
	}
	var seen [MaxPoints]*seenHalf
	var rank [MaxPoints]int
	var aside [MaxPoints]bool
	for i, at := range t.points {
		seen[at] = p.seen(t, i)
	}
	for i, x := range t.points {
		for _, y := range t.points[:i] {
			switch {
			case p.laneOf[x][y] == nil && p.points[x].life(seen[x]).meets(p.points[y].life(seen[y])) && p.group[x] == p.group[y]:
				aside[x], aside[y] = true, true
			case p.laneOf[x][y] == nil:
				aside[x], aside[y] = aside[x] || seen[x].packets <= seen[y].packets, aside[y] || seen[x].packets > seen[y].packets
			case p.course(x, y, seen[x].route, seen[y].route).forward:
				rank[y]++
			default:
				rank[x]++
			}
		}
	}
	slices.SortStableFunc(t.points, func(x, y uint8) int { return cmp.Compare(rank[x], rank[y]) })
	first, last := t.points[0], t.points[len(t.points)-1]
	for _, at := range t.points[1 : len(t.points)-1] {
		const leastPackets, share = 32, 0.75
		passed := min(seen[first].packets, seen[last].packets)
		aside[at] = aside[at] || passed >= leastPackets &&
			float64(seen[at].packets) < share*float64(passed)*p.points[at].covers(p.points[first].life(seen[first]))
	}
	slices.SortStableFunc(t.points, func(x, y uint8) int { return cmp.Compare(one(aside[x]), one(aside[y])) })
	for _, at := range t.points {
		t.onPath -= int(one(aside[at]))
	}
}

func one(condition bool) uint64 {
	if condition {
		return 1
	}
	return 0
}

// life is the shared time of a half's first and last sightings. A clock step blurs it, so then it is the point's span.
func (s *survey) life(seen *seenHalf) interval {
	if len(s.steps) > 0 {
		return s.span()
	}
	return interval{s.clock.at(seen.first), s.clock.at(seen.last)}
}

func (i interval) meets(o interval) bool { return i.from <= o.to && o.from <= i.to }

// covers returns the least share of a time's packets that the point was capturing for, if they come at up to three times their mean rate.
func (s *survey) covers(life interval) float64 {
	const peak = 3
	span := s.span()
	return 1 - peak*float64(max(span.from-life.from, 0)+max(life.to-span.to, 0))/float64(max(life.to-life.from, 1))
}

func (s *survey) overlaps(life interval) bool { return life.meets(s.span()) }

// restoreSkipped puts back the points that a half seems to skip although all other traffic passes them: because
// they were not capturing at the time, or missed its few packets. So no hop is made up that runs around them.
func (p *fabric) restoreSkipped(all []itinerary) {
	eachLeg := func(visit func(t *itinerary, i int, ends [2]uint8)) {
		for k := range all {
			for t, i := &all[k], all[k].onPath-1; i > 0; i-- {
				visit(t, i, [2]uint8{t.points[i-1], t.points[i]})
			}
		}
	}
	used, detours, around := map[[2]uint8]bool{}, map[[2]uint8][]uint8{}, map[[2]uint8]uint64{}
	eachLeg(func(_ *itinerary, _ int, ends [2]uint8) { used[ends] = true })
	for ends := range used {
		detours[ends] = p.detour(used, ends[0], ends[1])
	}
	eachLeg(func(t *itinerary, i int, ends [2]uint8) {
		between := detours[ends]
		if len(between) == 0 {
			return
		}
		seen := p.seen(t, i)
		life := p.points[ends[1]].life(seen)
		if seen.qp != managementQP && !slices.ContainsFunc(between, func(at uint8) bool { return !p.points[at].overlaps(life) }) {
			around[ends] += seen.packets
		}
	})
	eachLeg(func(t *itinerary, i int, ends [2]uint8) {
		between := detours[ends]
		if around[ends] <= fewPackets && !slices.ContainsFunc(between, func(at uint8) bool { return slices.Contains(t.points, at) }) {
			t.points, t.onPath = slices.Insert(t.points, i, between...), t.onPath+len(between)
		}
	})
}

// detour returns the fewest points by which other legs lead from one point to another, or none.
func (p *fabric) detour(used map[[2]uint8]bool, from, to uint8) []uint8 {
	ways, reached := [][]uint8{{from}}, uint64(1)<<from
	for ; len(ways) > 0; ways = ways[1:] {
		way := ways[0]
		for next := range uint8(len(p.points)) {
			switch {
			case reached&(1<<next) != 0 || !used[[2]uint8{way[len(way)-1], next}]:
			case next != to:
				ways, reached = append(ways, append(slices.Clone(way), next)), reached|1<<next
			case len(way) > 1:
				return way[1:]
			}
		}
	}
	return nil
}

// extend leads CNPs or management datagrams on from the last point that saw them, to the next that all their hosts' connections pass.
// Unlike a connection, they may all be lost without anything showing it.
func (p *fabric) extend(t *itinerary) {
	if t.onPath == 0 {
		return
	}
	last := t.points[t.onPath-1]
	own, next := p.seen(t, t.onPath-1).route, -1
	for i, s := range p.points {
		at, there := uint8(i), s.routes[own.hosts]
		if there == nil || there.halves < max(own.halves, 1) || p.laneOf[last][at] == nil || slices.Contains(t.points, at) || !p.course(last, at, own, there).forward {
			continue
		}
		if next < 0 || p.laneOf[at][next] != nil && p.course(at, uint8(next), there, p.points[next].routes[own.hosts]).forward {
			next = i
		}
	}
	if next >= 0 {
		t.points, t.onPath = slices.Insert(t.points, t.onPath, uint8(next)), t.onPath+1
	}
}

func (p *fabric) addHalf(index int32, t *itinerary) {
	h, first := &p.halves[index], p.seen(t, 0)
	h.index = index
	p.stops = p.stops[:len(p.stops)+len(t.points)]
	h.stops = p.stops[len(p.stops)-len(t.points):]
	legs := make([]leg, max(t.onPath-1, 0))
	var before *seenHalf
	for i, at := range t.points {
		seen := p.seen(t, i)
		h.stops[i] = stop{half: index, point: at, traits: when(p.points[at].dropsCopies(seen), mirrored)}
		h.unique = h.unique || seen != nil && seen.variesID
		if i > 0 && i < t.onPath {
			l, by := &legs[i-1], byOrder
			if a, b := p.points[t.points[i-1]].routes[first.route.hosts], p.points[at].routes[first.route.hosts]; a != nil && b != nil {
				by = p.course(t.points[i-1], at, a, b).by
			}
			p.laneOf[t.points[i-1]][at].addLeg(l, first, p.points[t.points[0]].life(first), by)
			h.stops[i-1].out, h.stops[i].in = l, l
			l.first, l.balanced = i == 1, before != nil && seen != nil && before.packets == seen.packets
			if i > 1 {
				legs[i-2].next, legs[i-2].lane.through = l, true
			}
		}
		before = seen
	}
}

// countUnjudged books the packets of a half that no leg will judge: where it ends or begins though its hosts'
// other connections go on, and where it passed while the point's main partner was not capturing.
func (p *fabric) countUnjudged(h *half, t *itinerary) {
	var aside uint64
	for i, at := range t.points {
		s, seen := p.points[at], p.seen(t, i)
		if seen == nil {
			continue
		}
		if i >= t.onPath {
			aside += seen.packets
			continue
		}
		var n *lane
		var other *survey
		for k := range p.points {
			if out := p.laneOf[at][k]; i == t.onPath-1 && out != nil && out.flows[seen.route.hosts] != nil {
				n, other = out, out.to
			} else if in := p.laneOf[k][at]; i == 0 && in != nil && in.flows[seen.route.hosts] != nil {
				n, other = in, in.from
			}
		}
		if n != nil {
			n.Unjudged += seen.packets
			n.OtherPath += seen.packets * one(other.overlaps(s.life(seen)) && !seen.cnps)
			overdue := s.life(seen).to+answerTime < min(n.upSpan.to, n.downSpan.to)
			n.Unanswered += seen.packets * one(other == n.to && seen.requests && !h.paired && overdue && s.routes[seen.route.reverse()] != nil && len(h.answers) == 0)
		} else if n = s.lane; t.onPath == 1 && n != nil && (!n.from.overlaps(s.life(seen)) || !n.to.overlaps(s.life(seen))) {
			n.Unjudged += seen.packets
		}
	}
	if t.onPath > 0 { // parallel points alone saw different packets
		p.again += aside
	}
}

// markAside notes the points that see a connection only in part, where another sees it whole.
func (p *fabric) markAside(h *half, t *itinerary) {
	first := p.seen(t, 0)
	sees := func(h *half, point uint8) bool {
		return slices.ContainsFunc(h.stops, func(s stop) bool { return s.point == point })
	}
	for i, at := range t.points {
		if s := p.points[at]; !first.cnps && (i >= t.onPath && t.onPath > 0 || h.paired && !sees(h.answers[0], at) && first.packets > fewPackets) {
			if s.aside == nil {
				s.aside = map[analyze.Route]bool{}
			}
			s.aside[first.route.route()], s.aside[first.route.reverse().route()] = true, true
		}
	}
}

func (p *fabric) pairHalves(all []itinerary, index *table) {
	// Connections that begin at one PSN look alike, so a pairing holds only if no point has another.
	partners, disputed := make([]*half, len(p.halves)), make([]bool, len(p.halves))
	for _, s := range p.points {
		for _, pair := range s.pairs {
			i, known := index.find(pair[0])
			j, alsoKnown := index.find(pair[1])
			for range 2 * one(known && alsoKnown) {
				disputed[i], partners[i] = disputed[i] || partners[i] != nil && partners[i] != &p.halves[j], &p.halves[j]
				i, j = j, i
			}
		}
	}
	for i, partner := range partners {
		if partner != nil && !disputed[i] && !disputed[partner.index] {
			p.halves[i].answers, p.halves[i].paired = partners[i:i+1], true
		}
	}
	unpaired := map[hosts][]*half{}
	for i := range all {
		if h, seen := &p.halves[i], p.seen(&all[i], 0); !h.paired && seen.qp != managementQP && !seen.cnps {
			unpaired[seen.route.hosts] = append(unpaired[seen.route.hosts], h)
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
