package compare

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/roce-pcap/roce-pcap/analyze"
)

const (
	// leastStep is the smallest jump that is taken for a clock step. A smaller
	// one stays in the fit, and widens its uncertainty.
	leastStep = int64(time.Millisecond)
	// leastOneWayStep applies where only one direction shows the jump, since a queue looks the same.
	leastOneWayStep = int64(100 * time.Millisecond)
	// leastRun is how many anchors in a row must agree on an offset.
	leastRun = 4
	// levelAnchors is how many anchors on each side of a step measure it.
	levelAnchors = 256
	// maxSteps bounds the steps found between two points.
	maxSteps = 64
)

// step is a jump of one point's clock, somewhere between two of its sightings.
type step struct {
	after, until uint64 // ordinals
	size         int64
	frame        analyze.FrameRef // of after
	// doubt runs from after to until, in steady time.
	doubt interval
}

type interval struct{ from, to int64 }

// steady returns a sighting's time with the point's steps taken out. It is
// unknown for a sighting that may lie on either side of one.
func (s *survey) steady(ordinal uint64, stamp int64) (int64, bool) {
	for _, step := range s.steps {
		if ordinal >= step.until {
			stamp -= step.size
		} else if ordinal > step.after {
			return 0, false
		}
	}
	return stamp, true
}

// steadyAnchors returns anchors with both points' steps taken out.
func steadyAnchors(a, b *survey, anchors []anchor) []anchor {
	if len(a.steps)+len(b.steps) == 0 {
		return anchors
	}
	var steady []anchor
	for _, x := range anchors {
		var knownA, knownB bool
		x.a.time, knownA = a.steady(x.a.ordinal, x.a.time)
		x.b.time, knownB = b.steady(x.b.ordinal, x.b.time)
		if knownA && knownB {
			steady = append(steady, x)
		}
	}
	return steady
}

// stretch is a run of anchors whose lag does not jump.
type stretch []anchor

// findSteps adds to a and b the steps that their anchors show, and returns the
// anchors without those that are not the same transmission at all.
func findSteps(a, b *survey, anchors []anchor, resolution int64) []anchor {
	steady := steadyAnchors(a, b, anchors)
	runs, jump, leap := stretchesOf(steady)
	if len(runs) < 2 {
		return anchors
	}
	needed := !oneClockFits(steady, resolution)
	var taken [2]int64
	var bracket stretch // the latest since the last step that holds both directions
	before, found := runs[0], 0
	for i, run := range runs[1:] {
		if before.isTwoWay() {
			bracket = before
		}
		stepped := false
		switch {
		case run.reaches(before, jump):
		case run.crosses(before, jump):
			// The PSN wrapped between them. Only one can be right, and an MSN does not wrap with it.
			if run.weight() > before.weight() {
				before, run, bracket = run, before, nil
			}
			anchors = run.removeFrom(anchors, jump)
			continue
		case bracket != nil && run.isTwoWay():
			// The offset lies between the two directions, however long the queues.
			stepped = run.isApartFrom(bracket, jump)
		case run.outlastsPause(before, runs[i+2:], jump, leap):
			stepped = true
		default:
			if bracket != nil || !run.isTwoWay() {
				continue
			}
		}
		if stepped && needed && found < maxSteps {
			addStep(a, b, before, run, &taken)
			bracket = nil
			found++
		}
		before = run
	}
	return anchors
}

// oneClockFits reports whether a single line passes between the two directions.
// Then queues explain every jump, however large.
func oneClockFits(anchors []anchor, resolution int64) bool {
	l := link{anchors: anchors, resolution: resolution}
	l.vote()
	f := fitClock(anchors, func(x anchor) int { return l.votes[x.a.route.hosts].direction() }, resolution)
	return f.twoWay && f.causal && math.Abs(f.drift) <= usualDrift
}

// stretchesOf also returns the least change of lag that counts as a jump, and
// the least that stands out from the queues where only one direction shows it.
func stretchesOf(anchors []anchor) (runs []stretch, jump, leap int64) {
	if len(anchors) < 2*leastRun {
		return nil, 0, 0
	}
	moves := make([]int64, len(anchors)-1)
	for i := range moves {
		moves[i] = abs(anchors[i+1].lag() - anchors[i].lag())
	}
	const jitterMargin = 8
	jump = max(leastStep, jitterMargin*quantile(moves, 0.75))
	leap = max(leastOneWayStep, jitterMargin*moves[(len(moves)-2)*98/100])
	start := 0
	for i := 1; i <= len(anchors); i++ {
		if i < len(anchors) && abs(anchors[i].lag()-anchors[i-1].lag()) <= jump+driftBetween(anchors[i-1], anchors[i]) {
			continue
		}
		if i-start >= leastRun {
			runs = append(runs, anchors[start:i])
		}
		start = i
	}
	return runs, jump, leap
}

// driftBetween is the most that drift can have moved the lag between two anchors.
func driftBetween(x, y anchor) int64 {
	return int64(usualDrift * float64(min(abs(y.a.time-x.a.time), abs(y.b.time-x.b.time))))
}

func (r stretch) head() stretch { return r[:min(len(r), levelAnchors)] }
func (r stretch) tail() stretch { return r[max(len(r)-levelAnchors, 0):] }
func (r stretch) level() int64  { return quantile(lagsOf(r), 0.5) }

// reaches reports whether r comes to the lag at which before ended, as a queue that drains does.
func (r stretch) reaches(before stretch, jump int64) bool {
	level, slack := before.tail().level(), jump+driftBetween(before[len(before)-1], r[0])
	return slices.ContainsFunc(r, func(x anchor) bool { return abs(x.lag()-level) <= slack })
}

// crosses reports whether r lies after before at one point and wholly ahead of
// it at the other, by more than any queue explains.
func (r stretch) crosses(before stretch, jump int64) bool {
	sameWay := slices.ContainsFunc(before, func(x anchor) bool { return x.a.route == r[0].a.route })
	return sameWay && r[len(r)-1].b.ordinal < before[0].b.ordinal && abs(r.level()-before.level()) > max(jump, leastOneWayStep)
}

func (r stretch) weight() int {
	weight := len(r)
	for _, x := range r {
		if x.a.hasMSN {
			weight += maxSamples
		}
	}
	return weight
}

func (r stretch) removeFrom(anchors []anchor, jump int64) []anchor {
	level := r.level()
	return slices.DeleteFunc(slices.Clone(anchors), func(x anchor) bool { return abs(x.lag()-level) <= jump })
}

func (r stretch) isTwoWay() bool {
	seen := map[hosts]bool{}
	for _, x := range r {
		pair := x.a.route.hosts
		if seen[pair.reverse()] {
			return true
		}
		seen[pair] = true
	}
	return false
}

// isApartFrom reports whether all of r's lags lie on one side of all of before's.
func (r stretch) isApartFrom(before stretch, jump int64) bool {
	mine, theirs := lagsOf(r), lagsOf(before)
	apart := max(slices.Min(mine)-slices.Max(theirs), slices.Min(theirs)-slices.Max(mine))
	return apart > jump+driftBetween(before[len(before)-1], r[0])
}

// outlastsPause reports whether the lag moved further than a queue would move it, and stayed.
func (r stretch) outlastsPause(before stretch, later []stretch, jump, leap int64) bool {
	if abs(r.head().level()-before.tail().level()) <= leap {
		return false
	}
	return !slices.ContainsFunc(later[:min(len(later), maxSteps)], func(run stretch) bool { return run.reaches(before, jump) })
}

// addStep gives the step to the clock that ran backwards, or else to the one that ran further.
// found sums each point's new steps, which the stretches' times still hold.
func addStep(a, b *survey, before, after stretch, found *[2]int64) {
	size := shift(before.tail(), after.head())
	last, next := before[len(before)-1], after[0]
	gapA, gapB := next.a.time-last.a.time, next.b.time-last.b.time
	point, taken, side := b, &found[1], func(x anchor) sample { return x.b }
	if gapA < -leastStep/2 || gapB >= -leastStep/2 && gapA > gapB {
		point, taken, side, size = a, &found[0], func(x anchor) sample { return x.a }, -size
	}
	byOrdinal := func(x, y anchor) int { return cmp.Compare(side(x).ordinal, side(y).ordinal) }
	from, to := side(slices.MaxFunc(before, byOrdinal)), side(slices.MinFunc(after, byOrdinal))
	if from.ordinal >= to.ordinal {
		return
	}
	doubt := interval{from.time - *taken, to.time - *taken - size}
	*taken += size
	point.steps = append(point.steps, step{after: from.ordinal, until: to.ordinal, size: size, frame: analyze.FrameRef{Input: from.frame.Input(), Number: from.frame.Number(), Time: from.time}, doubt: doubt})
	slices.SortFunc(point.steps, func(x, y step) int { return cmp.Compare(x.after, y.after) })
}

// shift is how far the lag moved between two stretches. It is measured on each
// host pair's least-delayed packets: those nearest to the opposite direction's.
func shift(before, after stretch) int64 {
	byPair := func(r stretch) map[hosts]stretch {
		pairs := map[hosts]stretch{}
		for _, x := range r {
			pairs[x.a.route.hosts] = append(pairs[x.a.route.hosts], x)
		}
		return pairs
	}
	var shifts []int64
	earlier, later := byPair(before), byPair(after)
	for pair, r := range earlier {
		if len(later[pair]) == 0 {
			continue
		}
		share := 0.5
		if back := earlier[pair.reverse()]; len(back) > 0 && r.level() > back.level() {
			share = 0
		} else if len(back) > 0 {
			share = 1
		}
		shifts = append(shifts, quantile(lagsOf(later[pair]), share)-quantile(lagsOf(r), share))
	}
	if len(shifts) == 0 {
		return after.level() - before.level()
	}
	return quantile(shifts, 0.5)
}

// stepper takes a point's steps out of its stamps as they are read.
type stepper struct {
	steps    []step // those still to come
	taken    int64
	previous int64
}

// steady also reports whether the stamp is sure to be on the right side of every step.
func (s *stepper) steady(ordinal uint64, stamp int64) (steady int64, sure bool) {
	jump := stamp - s.previous
	s.previous = stamp
	if len(s.steps) == 0 || ordinal <= s.steps[0].after {
		return stamp - s.taken, true
	}
	next := s.steps[0]
	sure = ordinal >= next.until || next.size > 0 && jump > next.size/2 || next.size < 0 && jump < next.size/2
	if sure {
		s.steps, s.taken = s.steps[1:], s.taken+next.size
	}
	return stamp - s.taken, sure
}
