package compare

import (
	"cmp"
	"slices"
)

// anchor is one transmission that two points both sampled.
type anchor struct{ a, b sample }

// lag is the second point's stamp less the first's: the clocks' offset, plus
// the delay of a packet that passes a first, or less that of one that passes b first.
func (x anchor) lag() int64 { return x.b.time - x.a.time }

// anchorsOf returns the anchors of two points in the first one's order. They
// are identities seen once at each. A host pair with none falls back on those
// seen equally often, and two points with none at all on any that they share.
func anchorsOf(a, b *survey) []anchor {
	var unique, equal, unequal []anchor
	covered := map[*seenRoute]bool{}
	for key, first := range a.samples {
		second, shared := b.samples[key]
		switch {
		case !shared:
		case first.copies != second.copies:
			unequal = append(unequal, anchor{first, second})
		case first.copies > 1:
			equal = append(equal, anchor{first, second})
		default:
			unique = append(unique, anchor{first, second})
			covered[first.route] = true
		}
	}
	anchors := append(unique, slices.DeleteFunc(equal, func(x anchor) bool { return covered[x.a.route] })...)
	if len(anchors) == 0 {
		anchors = unequal
	}
	slices.SortFunc(anchors, func(x, y anchor) int { return cmp.Compare(x.a.ordinal, y.a.ordinal) })
	return anchors
}

// thinned keeps about limit anchors, evenly, and the first few of each host pair.
func thinned(anchors []anchor, limit int) []anchor {
	if len(anchors) <= limit {
		return anchors
	}
	var kept []anchor
	counts, stride := map[*seenRoute]int{}, len(anchors)/limit+1
	for i, x := range anchors {
		if counts[x.a.route]++; i%stride == 0 || counts[x.a.route] <= leastRun {
			kept = append(kept, x)
		}
	}
	return kept
}

// sharesEnough reports whether two points have enough anchors to trust a fit, without a closer look.
func sharesEnough(a, b *survey) bool {
	const enough = 32
	unique := 0
	for key, first := range a.samples {
		if first.copies == 1 && b.samples[key].copies == 1 {
			if unique++; unique == enough {
				return true
			}
		}
	}
	return len(anchorsOf(a, b)) >= enough
}

// quantile sorts values, which must not be empty, and returns the one that share of the way up.
func quantile(values []int64, share float64) int64 {
	slices.Sort(values)
	return values[int(share*float64(len(values)-1)+0.5)]
}

func lagsOf(anchors []anchor) []int64 {
	lags := make([]int64, len(anchors))
	for i, x := range anchors {
		lags[i] = x.lag()
	}
	return lags
}

func abs(n int64) int64 { return max(n, -n) }
