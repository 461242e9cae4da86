package compare

import (
	"cmp"
	"math"
	"slices"
)

const (
	// usualDrift is the most that two working clocks drift apart, slewing included.
	usualDrift = 500e-6
	// maxDrift bounds the search where no constant offset fits.
	maxDrift = 5000e-6
	// driftAnchors is how many anchors it takes to fit a drift that the order of events does not force.
	driftAnchors = 32
	// maxOutliers bounds the rounds in which anchors that contradict the rest are dropped.
	maxOutliers = 8
)

// clock turns one point's steady time into the time that all points share.
type clock struct {
	origin, base int64
	rate         float64 // the shared clock gains this much on each of the point's nanoseconds
}

func (c clock) at(t int64) int64 {
	return c.base + t - c.origin + int64(c.rate*float64(t-c.origin))
}

// own is the inverse of at.
func (c clock) own(shared int64) int64 {
	return c.origin + shared - c.base - int64(c.rate/(1+c.rate)*float64(shared-c.base))
}

// fit is the line lag = offset + drift * (t - origin), with t on the first point's clock.
type fit struct {
	origin, offset int64
	drift          float64
	// twoWay says that both directions bracket the line. If not, it runs through the least-delayed packets.
	twoWay      bool
	uncertainty int64
	// causal says that no packet arrives before it was sent.
	causal bool
	// driftSpread is how far the drift could be off. It is 0 if only one direction shows it.
	driftSpread float64
}

func (f fit) at(t int64) int64 { return f.offset + int64(f.drift*float64(t-f.origin)) }

// second returns the second point's clock, given the first's.
func (f fit) second(first clock) clock {
	return clock{origin: f.origin + f.offset, base: first.at(f.origin), rate: (1+first.rate)/(1+f.drift) - 1}
}

// first returns the first point's clock, given the second's.
func (f fit) first(second clock) clock {
	return clock{origin: f.origin, base: second.at(f.origin + f.offset), rate: (1+second.rate)*(1+f.drift) - 1}
}

// dot is an anchor's time and lag, less those of the first anchor. The lag of
// reverse traffic is negated, so that in both directions delay raises it.
type dot struct{ t, lag float64 }

// envelope is the lower convex hull of some dots: the least-delayed ones, whatever the drift.
type envelope []dot

// envelopeOf wants dots in order of time.
func envelopeOf(dots []dot) envelope {
	var hull envelope
	for _, d := range dots {
		for n := len(hull); n >= 2; n-- {
			p, q := hull[n-2], hull[n-1]
			if (q.t-p.t)*(d.lag-p.lag) > (q.lag-p.lag)*(d.t-p.t) {
				break
			}
			hull = hull[:n-1]
		}
		hull = append(hull, d)
	}
	return hull
}

// least returns the lowest dot once slope is taken out, and its height.
func (e envelope) least(slope float64) (lowest dot, height float64) {
	height = math.Inf(1)
	for _, d := range e {
		if h := d.lag - slope*d.t; h < height {
			lowest, height = d, h
		}
	}
	return lowest, height
}

// slopeAt returns the slope of the edge that spans time t.
func (e envelope) slopeAt(t float64) float64 {
	for i := 1; i < len(e); i++ {
		if e[i].t >= t && e[i].t > e[i-1].t {
			return (e[i].lag - e[i-1].lag) / (e[i].t - e[i-1].t)
		}
	}
	return 0
}

// fitClock fits the anchors to which direction gives a sign: +1 if they pass the
// first point first, and -1 if the second.
func fitClock(anchors []anchor, direction func(anchor) int, resolution int64) fit {
	if len(anchors) == 0 {
		return fit{}
	}
	f := fit{origin: anchors[0].a.time, offset: anchors[0].lag()}
	var forward, reverse []dot
	for _, x := range anchors {
		d := dot{float64(x.a.time - f.origin), float64(x.lag() - f.offset)}
		if w := direction(x); w > 0 {
			forward = append(forward, d)
		} else if w < 0 {
			reverse = append(reverse, dot{d.t, -d.lag})
		}
	}
	for _, dots := range [][]dot{forward, reverse} {
		slices.SortFunc(dots, func(p, q dot) int { return cmp.Or(cmp.Compare(p.t, q.t), cmp.Compare(p.lag, q.lag)) })
	}
	switch {
	case len(forward) > 0 && len(reverse) > 0:
		f.bracket(forward, reverse, float64(resolution))
	case len(forward) > 0:
		f.touch(forward, 1)
	case len(reverse) > 0:
		f.touch(reverse, -1)
	}
	return f
}

// touch lays the line along the least-delayed packets of one direction.
func (f *fit) touch(dots []dot, sign float64) {
	hull := envelopeOf(dots)
	slope := hull.slopeAt(dots[len(dots)/2].t)
	if len(dots) < driftAnchors || math.Abs(slope) > usualDrift {
		slope = 0 // it is a queue that grew
	}
	_, height := hull.least(slope)
	f.drift, f.offset = sign*slope, f.offset+int64(sign*height)
}

// corridor is the room that two directions leave for the line.
type corridor struct{ forward, reverse envelope }

// width is the least round trip at that drift. It is concave, and negative where effects would precede their causes.
func (c corridor) width(drift float64) float64 {
	_, out := c.forward.least(drift)
	_, back := c.reverse.least(-drift)
	return out + back
}

const searchSteps = 80 // enough to reach the precision of a float

// widest returns the drift, up to limit either way, that leaves the most room.
func (c corridor) widest(limit float64) float64 {
	low, high := -limit, limit
	for range searchSteps {
		third := (high - low) / 3
		if c.width(low+third) < c.width(high-third) {
			low += third
		} else {
			high -= third
		}
	}
	return (low + high) / 2
}

// edge returns the drift between inside and outside at which the width falls to floor.
func (c corridor) edge(inside, outside, floor float64) float64 {
	for range searchSteps {
		if middle := (inside + outside) / 2; c.width(middle) >= floor {
			inside = middle
		} else {
			outside = middle
		}
	}
	return inside
}

// drift chooses a drift, which is 0 unless the anchors call for another.
// slack is how far the stamps' resolution alone can narrow the corridor.
func (c corridor) drift(anchors int, slack float64) float64 {
	constant, best := c.width(0), c.widest(maxDrift)
	if constant < -slack {
		// Of the drifts that fit, a sparse direction may allow absurd ones: stay near the least.
		if c.width(best) > 0 {
			return c.widest(min(maxDrift, max(usualDrift, 2*math.Abs(c.edge(best, 0, 0)))))
		}
		return best
	}
	const clearGain = 1.25
	if anchors >= driftAnchors && math.Abs(best) < usualDrift && c.width(best) > clearGain*constant+slack {
		return best
	}
	return 0
}

// bracket lays the line midway between the two directions.
func (f *fit) bracket(forward, reverse []dot, resolution float64) {
	slack := 2 * resolution
	c := consistent(forward, reverse, slack)
	f.drift = c.drift(min(len(forward), len(reverse)), slack)
	_, out := c.forward.least(f.drift)
	_, back := c.reverse.least(-f.drift)
	f.twoWay, f.offset = true, f.offset+int64(math.Round((out-back)/2))
	f.causal = out+back >= -slack
	f.uncertainty = int64(math.Abs(out+back)/2 + resolution)
	if f.drift != 0 {
		floor := min(-slack, 2*(out+back))
		f.driftSpread = max(c.edge(f.drift, 2*maxDrift, floor)-f.drift, f.drift-c.edge(f.drift, -2*maxDrift, floor))
	}
}

// consistent returns the corridor of the dots, without the few that no usual
// drift can explain: a resend that one point missed is paired with the wrong
// copy. If dropping a few does not help, it is the clocks, and all are kept.
func consistent(forward, reverse []dot, slack float64) corridor {
	all := corridor{envelopeOf(forward), envelopeOf(reverse)}
	c := all
	for range maxOutliers {
		drift := c.widest(usualDrift)
		if c.width(drift) >= -slack {
			return c
		}
		thinForward, thinReverse := without(forward, c.forward, drift), without(reverse, c.reverse, -drift)
		one, other := corridor{envelopeOf(thinForward), c.reverse}, corridor{c.forward, envelopeOf(thinReverse)}
		if one.width(one.widest(usualDrift)) > other.width(other.widest(usualDrift)) {
			c, forward = one, thinForward
		} else {
			c, reverse = other, thinReverse
		}
	}
	return all
}

// without drops the least-delayed dot, if enough remain.
func without(dots []dot, hull envelope, slope float64) []dot {
	if len(dots) <= maxOutliers {
		return dots
	}
	lowest, _ := hull.least(slope)
	return slices.DeleteFunc(slices.Clone(dots), func(d dot) bool { return d == lowest })
}
