package sequence

import (
	"slices"
	"time"

	"github.com/roce-pcap/roce-pcap/decode/bth"
	"github.com/roce-pcap/roce-pcap/internal/stats"
)

// Some events hold only if the capture missed nothing, or depend on how the connection's other
// faults look. They wait here, and are reviewed with what the connection has shown by then.

// maxHeld bounds a direction's events that wait. The oldest is then reviewed on what is known.
const maxHeld = 16

// hindsight holds a direction's waiting events, and the counts that they are reviewed by.
type hindsight struct {
	held   []*Event
	copies uint64 // that a mirror made

	missed uint64 // packets that the capture is known to have missed
	gaps   uint64 // opened for any reason
	rounds uint64 // of resends

	timeouts uint64 // rounds
	// answeredSteps counts the timeouts in a row that came after their ACK had passed, each for a later PSN than lastTimeout.
	answeredSteps uint64
	lastTimeout   bth.PSN
	lossesBefore  uint64
	// unseenLosses rest on NAKs alone. costlySwaps counts all reordering that drew a NAK.
	unseenLosses, costlySwaps uint64
	certainSwaps              uint64 // of which the late packet was surely no resend
	selectiveLosses           uint64
	// refusals counts RNR NAKs, and doubleNAKs the sequence NAKs that followed one, as they do on Soft-RoCE.
	refusals, doubleNAKs uint64
	resent               uint64 // by the timer
	// echoes counts the answers to a further copy of a request; echoWait is the least time between such copies.
	echoes   uint64
	echoWait int64
	// stalledTrips are the round trips that ended a stall.
	stalledTrips stats.Spread
	// broken says that the ends do not agree on what the PSNs mean, so that their gaps and resends show nothing more.
	broken bool
}

func (d *Direction) troubled() *hindsight {
	if d.hindsight == nil {
		d.hindsight = &hindsight{}
	}
	return d.hindsight
}

// Record takes an event of the direction's packets, or one that it tells of.
func (d *Direction) Record(point *Point, e Event) {
	h := d.troubled()
	e.On = d
	counted := one(e.Packets > 0)
	h.rounds += e.Rounds
	wait := false
	switch e.Kind {
	case CaptureMiss:
		h.missed += e.Packets
	case Loss:
		h.selectiveLosses += one(e.Detail == Selective)
		h.lossesBefore += counted * one(e.Side == Before)
		h.unseenLosses += counted * one(e.Side != Before)
		wait = true
	case Reordering:
		h.costlySwaps += counted * one(e.NAKs > 0)
		h.certainSwaps += counted * one(e.certain && e.NAKs > 0)
		wait = e.NAKs > 0
	case Timeout, UnexplainedResend:
		h.timeouts += e.Rounds
		h.resent += e.Resent
		h.answeredSteps, h.lastTimeout = (h.answeredSteps*one(e.PSN.After(h.lastTimeout))+1)*one(e.Answered), e.PSN
		wait = true
	case Stall:
		wait = true
	}
	if !wait {
		point.Events = append(point.Events, e)
		return
	}
	if len(h.held) < maxHeld {
		h.held = append(h.held, new(e))
		return
	}
	oldest := h.held[0]
	d.release(point, 1)
	*oldest, h.held = e, append(h.held, oldest)
}

// Release reviews and gives out the events that have waited. Call it once both directions are finished.
func (d *Direction) Release(point *Point) {
	if d.hindsight != nil {
		d.release(point, len(d.hindsight.held))
	}
}

func (d *Direction) release(point *Point, n int) {
	h := d.hindsight
	for _, held := range h.held[:n] {
		if e := *held; d.review(&e) {
			point.Events = append(point.Events, e.of(d))
		}
	}
	h.held = slices.Delete(h.held, 0, n)
}

// review corrects an event, and reports whether it stands at all.
func (d *Direction) review(e *Event) bool {
	h, missRate := d.hindsight, d.missRate()
	if h.broken {
		return false
	}
	switch e.Kind {
	case Stall:
		if e.Wait.Value < stallRoundTrips*d.usualRoundTrip(e.Response) {
			return false
		}
		if !e.ToRecover.Known && missRate > rareMiss {
			e.Kind = Unanswered // its end may merely have been missed
		}
	case Timeout, UnexplainedResend:
		switch {
		case h.echoes > h.lossesBefore+h.unseenLosses && (h.echoes >= habit || 4*h.echoes >= h.timeouts):
			e.Kind, e.Wait = SpuriousResend, stats.Some(h.echoWait)
		case e.Kind == Timeout && e.Answered && d.resendsEverything():
			e.Kind = SpuriousResend
		case e.Kind == Timeout && !e.Answered && !e.Paused && !e.certain &&
			(mayBeMisses(h.timeouts, float64(h.rounds)*missRate) || h.mayBeRefusal(e, missRate) || e.Wait.Value < leastTimer && h.rounds > h.timeouts):
			e.Kind = UnexplainedResend // each NAK that the capture misses leaves such a resend
		}
	case Loss, Reordering:
		d.reviewNAK(e, missRate)
	}
	return true
}

// reviewNAK corrects a loss or a reordering.
func (d *Direction) reviewNAK(e *Event, missRate float64) {
	h := d.hindsight
	losses := h.lossesBefore + h.unseenLosses
	switch {
	case h.mayBeRefusal(e, missRate):
		e.Kind, e.Side = UnexplainedResend, ""
	case e.Kind == Loss && !e.Opposite && (missRate > rareMiss && habit*h.costlySwaps > losses || d.isAtStart(e) && h.costlySwaps > losses):
		e.Kind, e.Side, e.Packets = UnexplainedResend, "", 1 // the capture may have missed a late packet, or its second NAK
	case e.Kind == Reordering && e.Side == Before && !e.certain && h.certainSwaps == 0 && h.costlySwaps < habit+losses:
		e.Kind, e.Side = UnexplainedResend, "" // a resend whose successors are lost looks the same
	case e.Side == Before:
		if e.Kind == Loss && e.Packets > 1 && missRate > rareMiss {
			e.Packets, e.Detail = 1, AtLeast // only the packet that was asked for is proven lost
		}
	case e.Kind == Loss && h.costlySwaps > h.unseenLosses && !e.Response && h.selectiveLosses < habit:
		e.Kind = Reordering // a late packet may draw a single NAK
	case e.Kind == Reordering && missRate <= rareMiss && (h.selectiveLosses > h.costlySwaps || h.unseenLosses >= 2*h.costlySwaps):
		e.Kind = Loss // and two losses in a row draw the NAKs of a swap
	case e.Kind == Reordering && !e.Opposite && h.certainSwaps == 0 && h.costlySwaps < habit && d.drops() >= h.costlySwaps:
		e.Kind, e.Side = UnexplainedResend, ""
	}
}

// drops counts the connection's losses and timeouts, both ways.
func (d *Direction) drops() (n uint64) {
	for _, end := range [...]*Direction{d, d.peer} {
		if end != nil && end.hindsight != nil {
			n += end.hindsight.lossesBefore + end.hindsight.unseenLosses + end.hindsight.timeouts
		}
	}
	return n
}

// isAtStart reports whether a missing packet may have overtaken the first one seen, and so passed before the capture began.
func (d *Direction) isAtStart(e *Event) bool { return !e.Response && e.PSN.Sub(d.requests.first) <= 1 }

// mayBeRefusal reports whether an event could be the wake of an RNR NAK that the capture missed:
// the responder follows each with a sequence NAK, and they are the connection's commonest fault.
func (h *hindsight) mayBeRefusal(e *Event, missRate float64) bool {
	incomplete := missRate > 0 || h.gaps > h.lossesBefore || e.Side == "" && e.Kind != Timeout
	return h.doubleNAKs > 0 && incomplete && h.lossesBefore+h.unseenLosses+h.costlySwaps <= h.refusals && !e.Response
}

const (
	// rareMiss is the share of packets that a capture may miss and still be taken for whole.
	rareMiss = 0.001
	// leastTimer is below any timer in use. Among rounds that NAKs began, a shorter wait is a slow sender's.
	leastTimer = int64(500 * time.Microsecond)
	// habit is how many like events show what a connection does as a rule.
	habit = 3
)

// mayBeMisses reports whether so many things could all be the capture's misses, of which that many are expected.
func mayBeMisses(count uint64, expected float64) bool {
	return expected > rareMiss && float64(count) <= 2+5*expected
}

// missRate is the share of the connection's packets that the capture is known to have missed.
func (d *Direction) missRate() float64 {
	var missed, seen uint64
	for _, end := range [...]*Direction{d, d.peer} {
		if end == nil {
			continue
		}
		if seen += end.history.count; end.hindsight != nil {
			missed += end.hindsight.missed + end.requests.deliveredGaps()
		}
	}
	return float64(missed) / float64(max(missed+seen, 1))
}

// deliveredGaps counts the missed packets that no event has yet.
func (s *stream) deliveredGaps() (packets uint64) {
	if s.recovery != nil {
		for i := range s.gaps {
			if g := &s.gaps[i]; g.kind == unseen && g.proof.ID != 0 && !g.charged {
				packets += g.packets()
			}
		}
	}
	return packets
}
