package analyze

import (
	"github.com/roce-pcap/roce-pcap/decode"
	"github.com/roce-pcap/roce-pcap/decode/bth"
)

// addRequest follows an RC, XRC or UC request.
func (a *Analyzer) addRequest(h *half, p *decode.Packet, op trait) (mark Mark) {
	s := &h.requests
	if !s.started {
		s.start(p.PSN)
		if op.is(reliable) {
			a.offer(h)
		}
	}
	if p.Payload > h.mtuFloor || h.pathMTU == 0 && op.is(full) {
		a.learnMTU(h, p.Payload, op.is(full))
	}
	span := 1
	if op.message == readMessage {
		span = readOf(p).leastSpan(h.pathMTU)
	}

	highest, novel := s.next, true
	switch {
	case s.inOrder(p.PSN):
		s.next = p.PSN.Add(span)
		s.cursor = s.next
	case op.is(reliable):
		mark, novel = a.track(h, s).arrive(p, span)
	default:
		mark = a.track(h, s).arriveUnreliable(p)
	}
	s.sentAt = p.Time
	if novel {
		h.messages[op.message]++
	}
	if !op.is(reliable) {
		return mark
	}
	isNewest := !p.PSN.Before(highest)
	if op.message == readMessage && novel {
		h.noteRead(p, isNewest)
	} else if isNewest {
		h.pending &^= spanUnsure
	}
	if isNewest {
		a.noteNewest(h, p, op)
	}
	return mark
}

// noteNewest does what only a request beyond all earlier ones calls for.
func (a *Analyzer) noteNewest(h *half, p *decode.Packet, op trait) {
	if !h.timing && (p.Has(decode.AckRequest) || op.message >= readMessage) {
		h.timing, h.timedPSN, h.timedAt = true, p.PSN, p.Time
	}
	if h.has(indexed) {
		a.pairing.move(h)
	} else if h.has(dataInDoubt) && h.peer != nil {
		// A requester that moves on has had the READ data so far, unless it retries after all.
		h.pending &^= dataInDoubt
		if data := h.peer.responses; data != nil {
			a.confirm(h.peer, data, data.next, p)
		}
	}
}

// arriveUnreliable takes a UC packet that is not in order. UC never resends.
func (t tracker) arriveUnreliable(p *decode.Packet) Mark {
	at := arrival{psn: p.PSN, end: p.PSN.Add(1), time: p.Time, frame: p.Frame}
	if at.psn.After(t.next) {
		mark := t.skip(at, p)
		t.next, t.cursor = at.end, at.end
		return mark
	}
	e := Event{Kind: Reordering, Side: Before, Time: p.Time, PSN: p.PSN, Packets: 1, Unreliable: true}
	if o := t.findHole(at.psn); o != nil {
		e.Frames = EventFrames{Gap: refOf(o.frame), Packet: refOf(p.Frame)}
		t.fill(at.psn, at.end)
		t.record(e)
		return MarkLate | MarkNotable
	}
	if t.next.Sub(at.psn) > deepestResend {
		t.next, t.cursor = at.end, at.end
	}
	return 0
}

// addAnswer follows an ACK, a NAK or an atomic result.
func (a *Analyzer) addAnswer(h *half, p *decode.Packet) Mark {
	h.lastPSN = p.PSN
	if !p.Has(decode.HasAETH) {
		return 0 // cut off before the byte that tells an ACK from a NAK
	}
	if h.pairedBy <= byGuess {
		a.pair(h, p)
	}
	if p.Syndrome.IsACK() {
		if h.peer == nil {
			return 0
		}
		a.acknowledge(h.peer, p)
		return 0
	}
	h.troubled().countNAK(p.Syndrome)
	a.timeline.now.naks++
	if p.Syndrome == bth.NAKSequence {
		h.noteNAK(p.Time)
	}
	nak := strayNAK{psn: p.PSN, syndrome: p.Syndrome, time: p.Time, frame: p.Frame}
	if h.peer == nil || !h.peer.requests.started {
		a.keepStrayNAK(h, nak)
		return MarkNotable
	}
	a.addNAK(h.peer, nak)
	a.confirm(h.peer, &h.peer.requests, p.PSN, p)
	return MarkNotable
}

// acknowledge takes a response that proves the requests up to its PSN delivered.
func (a *Analyzer) acknowledge(requester *half, p *decode.Packet) {
	if requester.requests.started {
		a.stopTiming(requester, p.PSN, p.Time)
		a.confirm(requester, &requester.requests, p.PSN.Add(1), p)
	}
}

// stopTiming takes the latency of the request that is being timed, if a response with that PSN covers it.
func (a *Analyzer) stopTiming(requester *half, psn bth.PSN, at int64) {
	if !requester.isTimedBy(psn) {
		return
	}
	requester.timing = false
	if latency := at - requester.timedAt; latency >= 0 {
		requester.latency.Add(latency)
		a.ackLatency.Add(latency)
		if a.pauses.until > requester.timedAt {
			a.latencyPaused.Add(latency)
		} else {
			a.latencyUnpaused.Add(latency)
		}
	}
}

func (a *Analyzer) addNAK(requester *half, nak strayNAK) {
	t := a.track(requester, &requester.requests)
	requester.timing = false
	switch {
	case nak.syndrome == bth.NAKSequence:
		t.complain(nak.psn, nak.time, nak.frame)
	case nak.syndrome.IsRNR():
		t.refuse(nak.psn, int64(nak.syndrome.RNRWait()), nak.time, nak.frame)
	case nak.syndrome.IsFatal():
		e := nak.event()
		if seen := a.history.latest(requester, nak.psn, request); seen != nil {
			e.Frames.Packet = refOf(seen.frame)
		}
		t.record(e)
	}
}
