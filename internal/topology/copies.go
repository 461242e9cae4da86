package topology

import (
	"cmp"
	"slices"
	"time"

	"github.com/roce-pcap/roce-pcap/decode"
)

// Copies looks for a capture that holds most packets twice with no trait to tell them apart, and whose copies may be
// more than a mirror's duplicates. It returns nil for any other. They are more if their markings differ, as where a
// switch that does not route rewrites them. They also are if they lie on two clocks, as in files joined by mergecap.
// duplicates is the share of the frames that the analysis took for a mirror's.
func (f *Finder) Copies(duplicates float64) *Twins {
	const (
		leastPairs = 8
		// unrecognised is a share of the frames that the sample's error does not explain.
		unrecognised = 0.02
		// leastOffset between two clocks is worth another reading. Less moves no packet past its resend.
		leastOffset = int64(10 * time.Microsecond)
	)
	if f.hasCopies(); len(f.choice.By) > 0 {
		return nil
	}
	var lags []int64
	byRoute := map[uint64][]int64{}
	var first, opposite *sample // of one pair of hosts
	var answers, answerPairs, numbered, rewritten int
	var lastFirst, firstSecond int64
	for half := range runs(f.pointers(), halfOf) {
		varies := slices.ContainsFunc(half, func(s *sample) bool { return s.ipID != half[0].ipID })
		for copies := range runs(half, keyOf) {
			if answers += one(copies[0].answer); len(copies) != 2 {
				continue
			}
			a, b := copies[0], copies[1]
			lags, byRoute[a.route] = append(lags, b.time-a.time), append(byRoute[a.route], b.time-a.time)
			if first = cmp.Or(first, a); a.pair == first.pair && a.route != first.route {
				opposite = a
			}
			lastFirst, firstSecond = max(lastFirst, a.time), min(cmp.Or(firstSecond, b.time), b.time)
			answerPairs, numbered, rewritten = answerPairs+one(a.answer), numbered+one(varies), rewritten+one(a.marking != b.marking)
		}
	}
	// Resends come twice too, but with new IP IDs, and their answers do not.
	share := float64(len(lags)) / float64(max(len(f.samples), 1))
	if len(lags) < leastPairs || share < 0.25 || 2*numbered < len(lags) && 2*answerPairs <= answers {
		return nil
	}
	// If the timer is shorter than the round trip, every packet and every answer comes twice as well. But
	// between two points, one direction lags by their clocks' offset plus the delay, and the other by less.
	lopsided := opposite != nil && lieApart(byRoute[first.route], byRoute[opposite.route])
	t := newTwins()
	t.rewritten, t.unrecognised, t.lags = rewritten > 0, share-duplicates > unrecognised, rangeOf(lags)
	if !t.rewritten && (!lopsided && (2*numbered < len(lags) || !t.unrecognised) || t.lags.usual < leastOffset) {
		return nil
	}
	for route, lags := range byRoute {
		if len(lags) >= leastPairs {
			t.sampled[route] = rangeOf(lags)
		}
	}
	if lastFirst < firstSecond {
		t.between = lastFirst + (firstSecond-lastFirst)/2
	}
	return t
}

// lieApart reports whether most of one list lies above most of the other.
func lieApart(a, b []int64) bool {
	slices.Sort(a)
	slices.Sort(b)
	return a[len(a)/4] > b[len(b)*3/4] || b[len(b)/4] > a[len(a)*3/4]
}

// markingOf holds what a hop may rewrite or spoil. A CE mark is the network's job, and does not count.
func markingOf(p *decode.Packet) uint16 {
	return uint16(one(p.Has(decode.ICRCWrong)))<<10 | uint16(p.DSCP())<<4 | uint16(p.PCP&7)<<1 | uint16(one(p.ECN() != decode.NotECT))
}

// lagRange is how long after a packet's first copy its second usually comes.
type lagRange struct{ least, usual, most int64 }

func rangeOf(lags []int64) lagRange {
	slices.Sort(lags)
	n := len(lags)
	low, high := lags[n/100], lags[n-1-n/100]
	slack := (high-low)/2 + int64(time.Microsecond)
	return lagRange{max(low-slack, low*3/4), lags[n/2], high + slack}
}
