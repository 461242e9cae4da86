package sequence

import "github.com/roce-pcap/roce-pcap/decode/bth"

// Missing READ data draws no NAK. The requester asks again from the first PSN
// that it lacks, so that request plays the NAK's part for the data's stream.

// retryRead takes a READ that starts a round of requests, and reports whether
// READ data explains it. If not, the READ itself went unanswered.
func (t tracker) retryRead(at arrival) bool {
	if g := t.findGap(at.psn); g != nil && !t.isDelivered(g) {
		return false
	}
	responder, partial := t.d.peer, t.d.isInsideRead(at.psn)
	if responder == nil {
		if partial {
			e := Event{Kind: Loss, Time: at.Time, PSN: at.psn, Response: true, Packets: 1, Cost: Cost{NAKs: 1, Rounds: 1}}
			e.Frames.NAK = at.Frame
			e.Opposite = true
			t.d.Record(t.point, e)
			t.begin(Event{})
		}
		return partial
	}
	if s := responder.responses; s != nil && s.recovery != nil {
		s.fault.movedOn = at.psn.After(s.fault.PSN)
	}
	if s := responder.responses; s == nil || !at.psn.Before(s.next) {
		if t.isEcho(at) {
			return true
		}
		overtaken := t.acknowledged && t.confirmed.After(at.psn)
		if !partial && !overtaken || t.point.Paused(responder.Priority, at.Time-at.silence, at.Time) {
			return false
		}
		if s == nil {
			responder.startResponses(at.psn)
		}
		t.point.track(responder, responder.responses).loseTail(at)
	}
	data := t.point.track(responder, responder.responses)
	seen := data.findGap(at.psn) == nil && data.findCause(at.psn) == nil
	if seen && t.isEcho(at) {
		return true
	}
	whole := t.d.history.latest(at.psn, Request) != nil
	// Any later data would have drawn the retry with no timer, however slow the requester.
	timedOut := t.isTimeout(at.silence) && (data.next.Sub(at.psn) == 1 || at.silence >= certainTimeout)
	if seen && whole && timedOut && (data.fault.Kind == "" || data.fault.PSN != at.psn) {
		t.record(t.timeout(at, at.silence))
	}
	data.confirmed = earlier(data.confirmed, at.psn)
	data.takeNAK(at.psn, at.Frame)
	t.begin(Event{})
	return true
}

// retryAtomic takes an atomic that starts a round, and reports whether that is
// because a later answer overtook its result, which must then be missing.
func (t tracker) retryAtomic(at arrival) bool {
	responder := t.d.peer
	if responder == nil || !t.acknowledged || !t.confirmed.After(at.psn) || t.isTimeout(at.silence) {
		return false
	}
	if t.isEcho(at) {
		return true
	}
	e := Event{Kind: Loss, Time: at.Time, PSN: at.psn, Response: true, Packets: 1, Cost: Cost{NAKs: 1, Rounds: 1}}
	e.Frames.NAK = at.Frame
	result := responder.history.find(at.psn, func(s *sighting) bool { return s.opcode.Operation() == bth.AtomicAcknowledge })
	if result != nil && t.confirmed == at.end {
		return false
	}
	// The side stays unknown: results are not followed as a stream, so one that was seen may have been late.
	if result != nil {
		e.Frames.Packet = result.Frame
	}
	responder.Record(t.point, e)
	t.begin(Event{})
	return true
}

// isEcho reports whether a retry is a by-product of the present round. The ACK
// for a repeated WRITE carries the newest PSN, and so overtakes the data of any
// READ or atomic repeated behind it, which the requester takes as a sign of loss.
func (t tracker) isEcho(at arrival) bool {
	return t.ackRound > 0 && t.round-t.ackRound <= 1 && !at.psn.After(t.latestACK) &&
		at.psn.Before(t.roundTop) && !t.isTimeout(at.silence)
}

// loseTail opens the gap for a retry of READ data beyond any that has passed. No later data came to show it.
func (t tracker) loseTail(retry arrival) {
	t.guessFill()
	g := gap{from: t.next, to: retry.psn, Frame: Frame{ID: retry.ID, Time: retry.Time - max(retry.silence, 0)}}
	if g.from.Before(g.to) {
		t.skipReadData(g, Trait{})
	}
	g.from, g.to, g.tail, g.ID = retry.psn, retry.end, true, 0
	t.addGap(g)
	t.next, t.cursor, t.midMessage = retry.end, retry.end, false
}
