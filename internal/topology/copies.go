package topology

import (
	"cmp"
	"slices"
	"time"

	"github.com/roce-pcap/roce-pcap/decode"
)

// Copies returns the layout of a capture that holds most packets twice with no trait to tell them apart,
// if the copies are more than a mirror's duplicates, and otherwise nil. They are if their markings differ, as
// where a switch that does not route rewrites them. They also are if the analysis, which took the given share of
// the frames for duplicates, found far too few: the copies then lie on two clocks, as in files joined by mergecap.
func (f *Finder) Copies(duplicates float64) *Layout {
	const (
		leastPairs = 8
		// unrecognised is a share of the frames that the sample's error does not explain.
		unrecognised = 0.02
	)
	if f.hasCopies(); len(f.choice.By) > 0 {
		return nil
	}
	var lags []int64
	var byRoute [2][]int64 // of the first pair of hosts
	var first *sample
	var answers, answerPairs, numbered, rewritten int
	for half := range runs(f.pointers(), halfOf) {
		varies := slices.ContainsFunc(half, func(s *sample) bool { return s.ipID != half[0].ipID })
		for copies := range runs(half, keyOf) {
			if answers += one(copies[0].answer); len(copies) == 2 {
				lags = append(lags, copies[1].time-copies[0].time)
				if first = cmp.Or(first, copies[0]); copies[0].pair == first.pair {
					direction := one(copies[0].route != first.route)
					byRoute[direction] = append(byRoute[direction], lags[len(lags)-1])
				}
				answerPairs, numbered = answerPairs+one(copies[0].answer), numbered+one(varies)
				rewritten += one(copies[0].marking != copies[1].marking)
			}
		}
	}
	// Resends come twice too, but with new IP IDs, and their answers do not.
	share := float64(len(lags)) / float64(max(len(f.samples), 1))
	if len(lags) < leastPairs || share < 0.25 || 2*numbered < len(lags) && 2*answerPairs <= answers {
		return nil
	}
	twoClocks := share-duplicates > unrecognised
	if !twoClocks && rewritten == 0 {
		return nil
	}
	// If the timer is shorter than the round trip, every packet and every answer comes twice as well. But
	// between two points, one direction lags by their clocks' offset plus the delay, and the other by less.
	if slices.Sort(lags); 2*numbered < len(lags) && rewritten == 0 && !lieApart(byRoute[0], byRoute[1]) {
		return nil
	}
	by, device := []Trait{ByOrder}, one(!twoClocks)
	return &Layout{
		Points: []Point{{Label: "first copy", By: by, Device: device}, {Label: "second copy", By: by, Device: device}},
		lags:   &lagRange{lags[len(lags)/100] * 3 / 4 * int64(one(twoClocks)), 2*lags[len(lags)-1-len(lags)/100] + int64(time.Millisecond)},
	}
}

// lieApart reports whether most of one list lies above most of the other.
func lieApart(a, b []int64) bool {
	slices.Sort(a)
	slices.Sort(b)
	return len(a) > 0 && len(b) > 0 && (a[len(a)/4] > b[len(b)*3/4] || b[len(b)/4] > a[len(a)*3/4])
}

// markingOf holds what a hop may rewrite. A CE mark is the network's job, and does not count.
func markingOf(p *decode.Packet) uint16 {
	return uint16(p.DSCP())<<4 | uint16(p.PCP&7)<<1 | uint16(one(p.ECN() != decode.NotECT))
}

// lagRange is how long after a packet's first copy its second may come.
type lagRange struct{ least, most int64 }

// maxFirstCopies bounds those that wait for their second. Past it the older half is forgotten.
const maxFirstCopies = 1 << 20

// sorter gives 1 for a second copy. It must see every frame, in order.
func (r *lagRange) sorter() func(*decode.Packet) int {
	older, newer := map[uint64][]int64{}, map[uint64][]int64{}
	return func(p *decode.Packet) int {
		if p.Kind != decode.RoCE {
			return 0
		}
		key := Identity(HalfID(&p.Src, &p.Dst, p.DestQP), p, true)
		firsts, known := newer[key]
		if !known {
			firsts = older[key]
			delete(older, key)
		}
		for p.IPID == 0 && len(firsts) > 0 && p.Time-firsts[0] > r.most { // it was lost, and this is its resend
			firsts = firsts[1:]
		}
		second := len(firsts) > 0 && (p.IPID != 0 || p.Time-firsts[0] >= r.least)
		switch {
		case !second:
			newer[key] = append(firsts, p.Time)
		case len(firsts) > 1:
			newer[key] = firsts[1:]
		default:
			delete(newer, key)
		}
		if len(newer) > maxFirstCopies/2 {
			older, newer = newer, map[uint64][]int64{}
		}
		return one(second)
	}
}
