package rules

import (
	"fmt"
	"math"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/internal/compare"
)

// Nothing acknowledges an ACK, a CNP, UC data or a resend, so where a capture misses one, it looks lost. A hop is
// blamed only if an endpoint noticed, or if the same hosts' other packets show the capture to miss far fewer.
const (
	// beyondDoubt is the chance below which absences are not put down to a capture that is known to miss packets,
	// and beyondHunch that for a capture with no sign of it.
	beyondDoubt, beyondHunch = 0.001, 0.05
	// A capture that misses packets may explain missMargin times its share of the absent ones: its misses come in bursts.
	missMargin = 4
)

// absence is the verdict on a flow's packets that are absent downstream with no proof of delivery.
type absence struct {
	// dropped and droppedCNPs are blamed on the hop. unsure ones, beside those, may be the capture's.
	dropped, droppedCNPs, unsure uint64
	// doubted packets are not blamed on it, for the reason why.
	doubted uint64
	why     string
}

// weigh goes by the flow's two hosts alone, and by what the capture says of itself.
func (j *pathJudge) weigh(c crossing) (a absence) {
	flow, trip, back := c.flow, j.journey(c.flow.Route), j.journey(c.flow.Reverse())
	missed, seen := c.missesDownstream(trip, back)
	bound := beyondHunch
	a.why = fmt.Sprintf("No endpoint asked for them again, and they are too few to rule out that %s's capture missed them.", c.Downstream)
	if missed > 0 {
		bound, a.why = beyondDoubt, fmt.Sprintf("%s's capture is known to miss these hosts' packets at about that rate, and no endpoint asked for these again.", c.Downstream)
	}
	stands := func(runs, among uint64) bool {
		return !c.down.Capture.Excerpt && compare.Chance(runs, runs+missed, float64(among)/float64(max(seen, among)+flow.Lost)) < bound
	}
	if cnps := flow.Kind(analyze.RoleCNP); cnps.Lost > 0 && stands(cnps.Lost, cnps.Matched+cnps.Lost) {
		a.droppedCNPs = cnps.Lost
	} else {
		a.doubted = cnps.Lost
	}

	lost, upstream := flow.Lost-lostOf(flow, analyze.RoleCNP)-oversized(flow), c.up.byHosts[flow.Route]
	reliable, among := upstream == nil || upstream.Reliable, c.unprovable()
	timedOut := lostOf(flow, analyze.RoleACK) > 0 && c.timedOut(back, missed > 0)
	switch {
	case lost == 0:
	case c.wasAskedAgain(trip, missed, seen) || flow.Oversize != nil || timedOut:
		if expected := float64(missed) / float64(max(missed+seen, 1)) * float64(among); expected > beyondHunch {
			a.unsure = min(lost-min(lost, max(flow.Prompted, 1)), uint64(math.Ceil(missMargin*expected)))
		}
		a.dropped = lost - a.unsure
	case reliable && upstream != nil && len(back.points) == 0 && lostOf(flow, analyze.RoleData) > 0 && upstream.ResentRequests+upstream.ResentResponses == 0:
		a.doubted, a.why = a.doubted+lost, "The sender never resent them, as it would have after a drop, but the ACKs that would prove delivery are in neither capture."
	case reliable && missed > 0 && lostOf(flow, analyze.RoleData) > 0: // data that is dropped is asked for again
		a.doubted += lost
	case stands(max(flow.LossRuns, 1), among), !reliable && missed == 0 && !c.down.Capture.Excerpt && lostOf(flow, analyze.RoleData) > 0:
		a.dropped = lost
	default:
		a.doubted += lost
	}
	if a.dropped+flow.UnplacedPrompted > 0 {
		a.dropped += flow.Unplaced
	} else {
		a.doubted += flow.Unplaced
	}
	return a
}

// wasAskedAgain reports whether the sender went back for more of the absent packets than the
// downstream capture explains. It may have missed some that were dropped further on, came late, or were refused.
func (c crossing) wasAskedAgain(trip *journey, missed, seen uint64) bool {
	const unlikely = 0.01
	asked, further := min(c.flow.Prompted, c.flow.LossRuns), trip.sum(func(next crossing) uint64 { return next.flow.Prompted * one(next.up == c.down) })
	further += trip.sum(func(on crossing) uint64 { return on.flow.Reordered + on.flow.Corrupted + on.flow.Trimmed })
	if _, refused := trip.costliest(analyze.NotReady); refused != nil {
		further += refused.Count
	}
	absent := missed + c.flow.Lost - min(asked, c.flow.Lost)
	return asked > 0 && (further == 0 || missed == 0 || compare.Chance(asked, asked+further, float64(absent)/float64(absent+seen)) < unlikely)
}

// timedOut reports whether the other direction's sender waited in vain for answers, with none of its own packets lost.
// A capture that misses NAKs makes timeouts up, so then the upstream point must have seen the answer pass.
func (c crossing) timedOut(back *journey, misses bool) bool {
	_, waits := back.costliest(analyze.Timeout)
	if flow := c.up.byHosts[back.route]; misses && flow != nil {
		waits = flow.Incidents[analyze.Timeout]
	}
	return waits != nil && waits.Resent > 0 && (!misses || waits.Answered > 0 && !back.had(analyze.NotReady)) && back.sum(func(c crossing) uint64 { return c.flow.Prompted + c.flow.UnplacedPrompted }) == 0
}

// missesDownstream returns how many of two hosts' packets the downstream capture is known to have missed, and how many of them the hop matched.
func (c crossing) missesDownstream(trip, back *journey) (missed, seen uint64) {
	for _, t := range []*journey{trip, back} {
		if flow := c.down.byHosts[t.route]; flow != nil {
			missed += max(t.missedAt(c.down), packetsOf(flow.Incidents[analyze.CaptureMiss]))
		}
		seen += t.sum(func(on crossing) uint64 { return on.flow.Matched * one(on.hop == c.hop) })
	}
	recorded := math.Ceil(float64(c.down.knownDrops()) * float64(seen) / float64(max(c.down.Totals.Frames, 1)))
	return max(missed, uint64(recorded)), seen
}

// unprovable is about how many of the flow's packets are like its lost ones in that nothing would prove their delivery.
func (c crossing) unprovable() (n uint64) {
	upstream := c.up.byHosts[c.flow.Route]
	for _, kind := range c.flow.Kinds {
		all := kind.Matched + kind.Lost
		switch {
		case kind.Lost == 0 || kind.Role == analyze.RoleCNP:
		case kind.Role == analyze.RoleData && upstream != nil && upstream.Reliable && upstream.ReturnFrames > 0:
			// The resends, their first copies, and the last few, whose ACKs came after the end.
			const unanswered = 16
			n += min(all, 2*(upstream.ResentRequests+upstream.ResentResponses)+kind.Lost+unanswered*upstream.QueuePairs)
		default:
			n += all
		}
	}
	return n
}
