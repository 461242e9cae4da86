package sequence

import "math/bits"

// The path MTU is a power of two in this range (IBA volume 1, 7.7.8).
const (
	minPathMTU = 256
	maxPathMTU = 4096
)

// IsPathMTU reports whether n is one of the five path MTUs.
func IsPathMTU(n uint16) bool { return n >= minPathMTU && n <= maxPathMTU && n&(n-1) == 0 }

// learnMTU takes what a packet's payload shows of its connection's path MTU.
func (d *Direction) learnMTU(point *Point, payload uint16, exact bool) {
	if payload > maxPathMTU || exact && !IsPathMTU(payload) {
		return
	}
	floor := max(d.mtuFloor, uint16(1)<<bits.Len16(payload-1))
	d.setMTU(point, floor, exact || floor == maxPathMTU)
	if d.peer != nil {
		d.peer.setMTU(point, floor, d.pathMTU != 0)
	}
}

// setMTU settles the spans that were waiting for it.
func (d *Direction) setMTU(point *Point, floor uint16, exact bool) {
	d.mtuFloor = max(d.mtuFloor, floor)
	if exact || d.pathMTU != 0 {
		d.pathMTU = d.mtuFloor
	}
	if d.reads == nil {
		return
	}
	s := &d.requests
	if r := d.reads.newest; d.spanUnsure && r.isSure(d) {
		if s.cursor == s.next {
			s.cursor = r.end(d.mtuFloor)
		}
		s.next, d.spanUnsure = r.end(d.mtuFloor), false
	}
	if s.recovery != nil {
		point.track(d, s).dropGaps(func(g *gap) bool {
			if r := (read{g.from, g.readLength}); g.kind == provisional && r.isSure(d) {
				g.kind, g.from = unseen, r.end(d.mtuFloor)
			}
			return !g.from.Before(g.to)
		})
	}
}
