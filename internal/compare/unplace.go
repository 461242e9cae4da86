package compare

import (
	"math"
	"slices"

	"github.com/roce-pcap/roce-pcap/analyze"
)

// unplace takes losses off a hop where the next hop may as well have caused them. A packet that a middle capture
// misses and the next hop drops looks lost on the hop before. That is known to happen as often as the capture
// misses the packets that a later point sees, so a host pair's losses stay only if they are more than that explains.
func (p *fabric) unplace() {
	const unlikely = 0.01
	var moved []*flow
	for _, n := range p.lanes {
		for _, f := range n.flows {
			if f.onward == nil || f.seenLater == 0 || f.oversize() != nil {
				continue
			}
			missShare := float64(f.seenLater) / float64(f.seenLater+sum(f.matchedBy))
			if Chance(f.LossRuns, f.LossRuns+f.onward.LossRuns, missShare) >= unlikely {
				moved = append(moved, f)
			}
		}
	}
	slices.SortFunc(moved, func(x, y *flow) int { return x.lane.up - y.lane.up })
	for _, f := range moved {
		lost, next := sum(f.lostBy), f.onward
		next.Unplaced, next.UnplacedAfter = next.Unplaced+lost, f.lane.from.name
		f.Examples = slices.DeleteFunc(f.Examples, func(e Example) bool {
			if e.Fate != Lost {
				return false
			}
			e.Fate, e.Downstream = Unplaced, analyze.FrameRef{}
			next.Examples = append(next.Examples, e)
			return true
		})
		next.UnplacedPrompted, f.lane.Unjudged = next.UnplacedPrompted+f.Prompted, f.lane.Unjudged+lost
		f.lostBy, f.LossRuns, f.Prompted = [classes]uint64{}, 0, 0
		for _, l := range f.legs {
			if l.harm != nil {
				l.harm.lost, l.harm.bursts = 0, 0
			}
		}
	}
}

func sum(counts [classes]uint64) (all uint64) {
	for _, n := range counts {
		all += n
	}
	return all
}

// Chance is how likely it is that at least k of n independent events fall on a share of the packets.
func Chance(k, n uint64, share float64) (chance float64) {
	if float64(k) <= float64(n)*share {
		return 1 // or a half at the least
	}
	for ; k <= n; k++ {
		term := math.Exp(LogChoose(n, k) + float64(k)*math.Log(share) + float64(n-k)*math.Log1p(-share))
		if chance += term; term <= chance*1e-9 {
			break
		}
	}
	return chance
}

// LogChoose is the logarithm of the number of ways to choose k things of n.
func LogChoose(n, k uint64) float64 {
	logFactorial := func(n uint64) float64 {
		log, _ := math.Lgamma(float64(n) + 1)
		return log
	}
	return logFactorial(n) - logFactorial(k) - logFactorial(n-k)
}
