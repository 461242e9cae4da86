package topology

import (
	"cmp"
	"maps"
	"slices"

	"github.com/roce-pcap/roce-pcap/capture"
	"github.com/roce-pcap/roce-pcap/decode"
)

const (
	// MaxPoints is the most points that are compared.
	MaxPoints = 64
	// maxLinks is the most points that MACs alone may make. A mirror of a whole switch has a link for each host, and goes by TTL.
	maxLinks = 16
	// psnLap is how many packets it takes for a PSN to come round.
	psnLap = 1 << 24
)

// splitter builds a layout.
type splitter struct {
	*Layout
	choice  Choice
	inputs  []capture.Input
	mirrors []decode.Mirror
	lapped  bool
	devices int
}

// Layout returns the points that the frames so far show, given what the source and the decoder say of them.
func (f *Finder) Layout(inputs []capture.Input, mirrors []decode.Mirror) *Layout {
	sp := splitter{Layout: &Layout{}, choice: f.choice, inputs: inputs, mirrors: mirrors, lapped: f.frames >= psnLap}
	var samples []*sample
	if f.hasCopies() || len(f.choice.By) > 0 {
		samples = f.pointers()
	}
	sp.root = sp.split(samples, ByFile, Point{})
	return sp.Layout
}

// split divides samples by the first trait, from t on, that tells points apart. They all belong to point so far.
func (sp *splitter) split(samples []*sample, t Trait, point Point) *node {
	var groups []group
	for ; t < traits; t++ {
		if groups = sp.groupsOf(partsOf(samples, t), t); len(groups) > 1 {
			break
		}
	}
	if len(groups) < 2 {
		sp.Points = append(sp.Points, point)
		return &node{point: len(sp.Points) - 1}
	}
	if t == ByFile {
		return sp.splitFiles(groups)
	}
	n := &node{trait: t, children: map[value]*node{}}
	devices := map[string]int{}
	for i, label := range sp.labels(groups, t) {
		child := Point{Label: Join(point.Label, label), By: append(slices.Clip(point.By), t), Device: point.Device}
		if source := sp.source(groups[i][0], t); child.Device == 0 && (t == BySession || t == ByDirection) {
			if devices[source] == 0 {
				sp.devices++
				devices[source] = sp.devices
			}
			child.Device = devices[source]
		}
		below := sp.split(groups[i].samples(), t+1, child)
		for _, p := range groups[i] {
			n.children[p.value] = below
		}
		n.other = cmp.Or(n.other, below)
	}
	return n
}

// splitFiles makes a point of each group. A file with no sample goes with the one before it.
func (sp *splitter) splitFiles(groups []group) *node {
	pointOf := map[int]int{}
	for i, g := range groups {
		for _, p := range g {
			pointOf[int(p.value[0])] = i
		}
	}
	sp.Points = make([]Point, len(groups))
	at := 0
	for file, input := range sp.inputs {
		if i, sampled := pointOf[file]; sampled {
			at = i
		}
		sp.Points[at].Files = append(sp.Points[at].Files, input.Name)
	}
	return &node{}
}

// group is the parts of one point.
type group []*part

func (g group) samples() []*sample {
	var all []*sample
	for _, p := range g {
		all = append(all, p.samples...)
	}
	slices.SortStableFunc(all, func(a, b *sample) int { return cmp.Or(cmp.Compare(a.half, b.half), cmp.Compare(a.key, b.key)) })
	return all
}

// groupsOf returns the points that parts make, or none if the trait does not tell any apart.
func (sp *splitter) groupsOf(parts []*part, t Trait) []group {
	apart := func(p, q *part) bool { return p.sameTraffic(q, t, sp.lapped) }
	if len(sp.choice.By) > 0 {
		if !slices.Contains(sp.choice.By, t) {
			return nil
		}
		return gather(parts, func(*part, group) int { return 0 })
	}
	if !slices.ContainsFunc(parts, func(p *part) bool {
		return slices.ContainsFunc(slices.Collect(maps.Keys(p.common)), func(q *part) bool { return apart(p, q) })
	}) {
		return nil
	}
	groups := gather(parts, func(p *part, g group) int {
		if slices.ContainsFunc(g, func(q *part) bool { return apart(p, q) }) {
			return 0
		}
		return sp.kinship(p, g, t)
	})
	if t == ByMAC {
		groups = joinOpposites(groups)
	}
	switch {
	case t == ByMAC && len(groups) > maxLinks && len(partsOf(group(parts).samples(), ByTTL)) > 1:
		return nil
	case len(groups) > MaxPoints:
		return gather(parts, func(p *part, g group) int {
			return one(!slices.ContainsFunc(g, func(q *part) bool { return apart(p, q) }))
		})
	}
	return groups
}

// joinOpposites pairs the links that carry one direction only with those that carry the other, as where the answers
// take another spine, so that a connection is seen whole. The link nearest one end goes with that farthest from the other.
func joinOpposites(groups []group) []group {
	isOneWay := func(g group) bool { return len(g) == 1 && len(g[0].routes) == len(g[0].pairs) }
	ttl := func(g group) int { return int(g[0].samples[0].ttl) }
	slices.SortStableFunc(groups, func(a, b group) int { return ttl(b) - ttl(a) })
	for i := 0; i < len(groups); i++ {
		for k := len(groups) - 1; k > i && isOneWay(groups[i]); k-- {
			if p, q := groups[i][0], groups[k][0]; isOneWay(groups[k]) && meet(p.pairs, q.pairs) && !meet(p.routes, q.routes) {
				groups[i] = append(groups[i], q)
				groups = slices.Delete(groups, k, k+1)
			}
		}
	}
	return groups
}

// gather puts each part into the group that it fits best, or into a new one if it fits none.
func gather(parts []*part, fit func(*part, group) int) (groups []group) {
	for _, p := range parts {
		best, most := -1, 0
		for i, g := range groups {
			if n := fit(p, g); n > most {
				best, most = i, n
			}
		}
		if best < 0 {
			groups = append(groups, group{p})
		} else {
			groups[best] = append(groups[best], p)
		}
	}
	return groups
}

// kinship is above 0 if a part continues a group's view: on its links, it holds another time or the other
// direction. One that carries the same hosts' traffic at the same time lies on a parallel path, and stays apart.
func (sp *splitter) kinship(p *part, g group, t Trait) (likeness int) {
	for _, q := range g {
		inTurn := t == ByFile && !p.concurrent(q) && !p.sideBySide(q)
		if t == ByDirection || t == ByTTL || sp.source(p, t) != sp.source(q, t) || meet(p.routes, q.routes) && !inTurn {
			return 0
		}
		// A gateway may answer from another MAC than the one that it is sent to.
		if meet(p.pairs, q.pairs) && (meet(p.links, q.links) || t == ByMAC && meet(p.macs, q.macs)) {
			likeness = max(likeness, 1+sp.commonPrefix(p, q, t))
		}
	}
	return likeness
}

// commonPrefix is how far the names of two files agree.
func (sp *splitter) commonPrefix(p, q *part, t Trait) (n int) {
	if t != ByFile || len(sp.inputs) == 0 {
		return 0
	}
	a, b := sp.inputs[p.value[0]].Name, sp.inputs[q.value[0]].Name
	for n < min(len(a), len(b)) && a[n] == b[n] {
		n++
	}
	return n
}

// mirror returns the session that a part's first sample came by.
func (sp *splitter) mirror(p *part) (m decode.Mirror) {
	if n := int(p.samples[0].mirror); n > 0 && n <= len(sp.mirrors) {
		m = sp.mirrors[n-1]
	}
	return m
}

// source names the switch that mirrored a part, where the trait keeps switches apart.
func (sp *splitter) source(p *part, t Trait) string {
	if t != BySession {
		return ""
	}
	return sp.mirror(p).Source
}
