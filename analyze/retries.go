package analyze

import "github.com/roce-pcap/roce-pcap/decode/bth"

// Missing READ data draws no NAK. The requester asks again from the first PSN
// that it lacks, so that request plays the NAK's part for the data's sequence.

// retryRead takes a READ that starts a round of requests, and reports whether
// READ data explains it. If not, the READ itself went unanswered.
func (t tracker) retryRead(at arrival) bool {
	if o := t.findHole(at.psn); o != nil && !t.isDelivered(o) {
		return false
	}
	responder, partial := t.h.peer, t.h.isInsideRead(at.psn)
	if responder == nil {
		if partial {
			e := Event{Kind: Loss, Time: at.time, PSN: at.psn, Response: true, Packets: 1, Cost: Cost{NAKs: 1, Rounds: 1}}
			e.Frames.NAK = refOf(at.frame)
			t.a.recordOpposite(t.h, e)
			t.begin(Event{})
		}
		return partial
	}
	if s := responder.responses; s != nil && s.doubts != nil {
		s.doubts.episode.movedOn = at.psn.After(s.doubts.episode.PSN)
	}
	if s := responder.responses; s == nil || !at.psn.Before(s.next) {
		if t.isEcho(at) {
			return true
		}
		overtaken := t.acknowledged && t.confirmed.After(at.psn)
		if !partial && !overtaken || t.a.pauses.covered(responder, at.time-at.silence, at.time) {
			return false
		}
		if s == nil {
			responder.startResponses(at.psn)
		}
		t.a.track(responder, responder.responses).loseTail(at)
	}
	data := t.a.track(responder, responder.responses)
	seen := data.findHole(at.psn) == nil && data.findCause(at.psn) == nil
	if seen && t.isEcho(at) {
		return true
	}
	whole := t.a.history.latest(t.h, at.psn, request) != nil
	// Any later data would have drawn the retry with no timer, however slow the requester.
	timedOut := t.isTimeout(at.silence) && (data.next.Sub(at.psn) == 1 || at.silence >= certainTimeout)
	if seen && whole && timedOut && (data.episode.Kind == "" || data.episode.PSN != at.psn) {
		t.record(t.timeout(at, at.silence))
	}
	data.confirmed = earlier(data.confirmed, at.psn)
	data.complain(at.psn, at.time, at.frame)
	t.begin(Event{})
	return true
}

// retryAtomic takes an atomic that starts a round, and reports whether that is
// because a later answer overtook its result, which must then be missing.
func (t tracker) retryAtomic(at arrival) bool {
	responder := t.h.peer
	if responder == nil || !t.acknowledged || !t.confirmed.After(at.psn) || t.isTimeout(at.silence) {
		return false
	}
	if t.isEcho(at) {
		return true
	}
	e := Event{Kind: Loss, Time: at.time, PSN: at.psn, Response: true, Packets: 1, Cost: Cost{NAKs: 1, Rounds: 1}}
	e.Frames.NAK = refOf(at.frame)
	result := t.a.history.find(responder, at.psn, func(s *sighting) bool { return s.opcode.Operation() == bth.AtomicAcknowledge })
	if result != nil && t.confirmed == at.end {
		return false
	}
	// The side stays unknown: results are not followed as a sequence, so one that was seen may have been late.
	if result != nil {
		e.Frames.Packet = refOf(result.frame)
	}
	t.a.record(responder, e)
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

// isInsideRead reports whether psn lies within an open READ, past its start.
func (h *half) isInsideRead(psn bth.PSN) bool {
	r, found := h.readAt(psn)
	return found && r.psn != psn
}

// readAt returns the open READ that may take psn.
func (h *half) readAt(psn bth.PSN) (r read, found bool) {
	if h.reads == nil {
		return r, false
	}
	for _, open := range h.reads.open {
		if !open.psn.After(psn) {
			r, found = open, psn.Before(open.end(h.mtuFloor))
		}
	}
	return r, found
}

// loseTail opens the hole for a retry of READ data beyond any that has passed. No later data came to show it.
func (t tracker) loseTail(retry arrival) {
	if t.suspect.packets > 0 {
		t.settleSuspect(t.suspect.looksResent())
	}
	o := hole{from: t.next, to: retry.psn, time: retry.time - max(retry.silence, 0), frame: retry.frame}
	if o.from.Before(o.to) {
		t.skipReadData(o, trait{})
	}
	o.from, o.to, o.tail, o.frame = retry.psn, retry.end, true, 0
	t.addHole(o)
	t.next, t.cursor, t.midMessage = retry.end, retry.end, false
}
