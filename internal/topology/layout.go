package topology

import "github.com/roce-pcap/roce-pcap/decode"

// Layout says which frames of a capture belong to which point.
type Layout struct {
	// Points has at least one.
	Points []Point
	// One of these says which is a frame's.
	root    *node
	seconds []uint64 // see [Twins]
}

// Point is one of a capture's points.
type Point struct {
	// Label names it by what told it apart, and By lists that. Both are empty for a capture's only point.
	Label string
	By    []Trait
	// Device, unless 0, is equal among the points that one device copied, whose frames are in their true order.
	Device int
	// Files is set if the capture's files are different points. Each such point is a capture of its own, and may hold further ones.
	Files []string
}

// Single returns the layout of a capture that is one point.
func Single() *Layout { return &Layout{Points: []Point{{}}, root: &node{}} }

// node is a point, or else it chooses among its children by a trait.
type node struct {
	point    int
	trait    Trait
	children map[value]*node
	other    *node // takes the values that were not sampled
}

func (n *node) find(at place) int {
	for n.children != nil {
		child := n.children[at.value(n.trait)]
		if child == nil {
			child = n.nearest(at)
		}
		n = child
	}
	return n.point
}

// nearest places a frame of a value that was not sampled. A pause frame goes to a link of its sender.
func (n *node) nearest(at place) *node {
	var best *node
	var least value
	for link, child := range n.children {
		if src := number(at.src); n.trait == ByMAC && (link[0] == src || link[1] == src) &&
			(best == nil || link[0] < least[0] || link[0] == least[0] && link[1] < least[1]) {
			best, least = child, link
		}
	}
	if best == nil {
		return n.other
	}
	return best
}

func (n *node) uses(t Trait) bool {
	for _, child := range n.children {
		if n.trait == t || child.uses(t) {
			return true
		}
	}
	return false
}

// Sorter returns a function that gives the index of a frame's point. It is for one goroutine, and one reading in order.
func (l *Layout) Sorter() func(*decode.Packet) int {
	if l.seconds != nil {
		return secondsSorter(l.seconds)
	} else if l.root.children == nil {
		return func(*decode.Packet) int { return 0 }
	}
	var recent [256]struct {
		place
		point int // from 1
	}
	byPath := l.root.uses(ByMAC) || l.root.uses(ByTTL)
	return func(p *decode.Packet) int {
		at := place{iface: p.Interface, direction: p.Flags & (decode.Ingress | decode.Egress), mirror: p.Mirror}
		if byPath {
			at.ttl, at.src, at.dst = p.TTL, p.SrcMAC, p.DstMAC
		}
		slot := &recent[uint8(at.iface)*37+uint8(at.direction>>8)+at.mirror+at.ttl*11+at.src[5]*3+at.dst[5]*5]
		if slot.point == 0 || slot.place != at {
			slot.place, slot.point = at, l.root.find(at)+1
		}
		return slot.point - 1
	}
}

// Agrees reports whether two layouts divide the finder's samples alike.
func (f *Finder) Agrees(a, b *Layout) bool {
	if len(a.Points) != len(b.Points) {
		return false
	}
	inB := map[int]int{}
	for i := range f.samples {
		x, y := a.root.find(f.samples[i].place), b.root.find(f.samples[i].place)
		if known, ok := inB[x]; ok && known != y {
			return false
		}
		inB[x] = y
	}
	return true
}
