package rules

import (
	"cmp"
	"fmt"
	"math"
	"time"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/internal/human"
)

const (
	// timeoutUnit times 2^n is a queue pair's ACK timeout (IBA volume 1, 9.7.6.1.3).
	timeoutUnit = 4096
	// leastCardTimeout is half the floor that ConnectX firmware puts under that timeout. A shorter wait is not its doing.
	leastCardTimeout = int64(134 * time.Millisecond)
	// usualTimeout is the n that perftest and older NCCL set, and that other stacks keep to.
	usualTimeout = 14
)

// isAdaptive reports whether a wait is too short to be an ACK timeout that anyone is likely to have set.
func isAdaptive(wait int64) bool {
	const usual = timeoutUnit << usualTimeout
	return wait < leastCardTimeout && (wait < usual*9/10 || wait > usual*5/4)
}

// nearestTimeout says which timer a wait points to.
func nearestTimeout(wait int64) string {
	if isAdaptive(wait) {
		return "that is below the usual ACK timeouts, and points to the card's adaptive retransmission"
	}
	n := min(int(math.Round(math.Log2(float64(wait)/timeoutUnit))), 31)
	return fmt.Sprintf("the nearest ACK timeout is 4.096 us x 2^%d = %s", n, human.Duration(int64(timeoutUnit)<<n))
}

// senderWait returns how long a flow's sender waited before it resent. Further along the path some tries may be
// missing, which lengthens the waits, so only the point nearest the sender counts.
func (j *judge) senderWait(flow *analyze.Flow, t *analyze.Tally) (wait int64, known bool) {
	if trip := j.path.journey(flow.Route); len(trip.points) > 0 {
		if flow = j.self.byHosts[trip.route]; len(trip.crossings) > 0 {
			flow = trip.points[0].byHosts[trip.route]
		}
		t = cmp.Or(flow.Incidents[t.First.Kind], flow.Incidents[analyze.Timeout], flow.Incidents[analyze.NoResponse])
	}
	if t == nil || t.Wait.Count == 0 {
		return 0, false
	}
	return t.Wait.Mean(), true
}
