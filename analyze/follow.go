package analyze

import (
	"github.com/roce-pcap/roce-pcap/analyze/internal/cite"
	"github.com/roce-pcap/roce-pcap/analyze/internal/sequence"
	"github.com/roce-pcap/roce-pcap/decode"
	"github.com/roce-pcap/roce-pcap/decode/bth"
	"github.com/roce-pcap/roce-pcap/internal/stats"
)

// This file is where packets enter the sequence tracker, and where what it finds comes back.

// follow hands a packet to the tracker of its transport.
func (a *Analyzer) follow(h *direction, p *decode.Packet, op trait) (mark Mark) {
	isNAK := op.Is(sequence.Answer) && p.Has(decode.HasAETH) && !p.Syndrome.IsACK()
	switch {
	case op.Is(sequence.Request) && h.peer == nil && h.seq.GoesBack(p.PSN):
		a.claimNAK(h, p.PSN)
	case op.Is(sequence.Request) && op.Is(sequence.Reliable) && !h.seq.HasRequests():
		defer a.offer(h)
	case h.pairedBy <= byGuess && (op.Is(sequence.ReadData) || op.Is(sequence.Answer) && p.Has(decode.HasAETH)):
		a.pair(h, p)
	case p.Opcode == bth.CNP:
		a.addCNP(h, p)
		mark = MarkNotable
	case p.IsManagement():
		a.addManagement(h, p)
		mark = MarkNotable
	}
	if h.peer == nil && op.Is(sequence.Answer|sequence.ReadData) {
		h.flow.reverse.pairwise.UnpairedAnswerAt = p.Time
	}
	if op.Is(sequence.Answer) && !p.Has(decode.HasAETH) || op.Message == sequence.Read && !p.Has(decode.HasRETH) {
		h.troubled().cutHeaders++
	}
	if isNAK {
		a.addNAK(h, p)
		mark = MarkNotable
	}
	place, novel := h.seq.Add(a.pointFor(h), p)
	h.messages[op.Message] += one(novel)
	switch place {
	case sequence.AfterGap:
		mark = MarkAfterGap | MarkNotable
	case sequence.Resent:
		mark = MarkResend | MarkNotable
	case sequence.Late:
		mark = MarkLate | MarkNotable
	}
	a.collect(h)
	a.takeRoundTrip(h, p.Time)
	if h.has(indexed) {
		a.pairing.move(h)
	}
	return mark
}

func (a *Analyzer) addNAK(h *direction, p *decode.Packet) {
	h.troubled().countNAK(p.Syndrome)
	a.timeline.now.naks++
	if p.Syndrome == bth.NAKSequence {
		h.congested().NAK(p.Time)
		h.claimCNP()
	}
	if h.peer == nil || !h.peer.seq.HasRequests() {
		a.keepUnclaimed(h, sequence.NAK{Frame: cite.Of(p), PSN: p.PSN, Syndrome: p.Syndrome})
	}
}

// pointFor brings what the tracker is told of a connection's surroundings up to date. A call of collect must follow.
func (a *Analyzer) pointFor(h *direction) *sequence.Point {
	for _, end := range [...]*direction{h, h.peer} {
		if end != nil {
			end.seq.Answered, end.seq.Priority = end.flow.reverse.reliable, end.classKey.pcp()
		}
	}
	return &a.point
}

// collect takes the events and the resends that the tracker has found on a connection.
func (a *Analyzer) collect(h *direction) {
	for i := range a.point.Events {
		if e := &a.point.Events[i]; e.On == &h.seq {
			a.record(h, e)
		} else {
			a.record(h.peer, e)
		}
	}
	a.log.unjudged.PausedStalls += a.point.PausedStalls
	a.point.Events, a.point.PausedStalls = a.point.Events[:0], 0
	for _, end := range [...]*direction{h, h.peer} {
		if end == nil {
			continue
		}
		if requests, readData := end.seq.TakeResends(); requests.Packets+readData.Packets > 0 {
			t := end.troubled()
			t.ResentRequests += requests.Packets
			t.ResentResponses += readData.Packets
			t.ResentBytes += requests.Bytes + readData.Bytes
			a.timeline.now.resends += requests.Packets + readData.Packets
		}
	}
}

// takeRoundTrip counts the round trip, if any, that a response on h has completed.
func (a *Analyzer) takeRoundTrip(h *direction, now int64) {
	if !a.point.RoundTrip.Known {
		return
	}
	latency := a.point.RoundTrip.Value
	a.point.RoundTrip = stats.Maybe[int64]{}
	h.flow.reverse.pairwise.RoundTrip = max(latency, 1)
	a.ackLatency.Add(latency)
	if a.pauses.Until > now-latency {
		a.latencyPaused.Add(latency)
	} else {
		a.latencyUnpaused.Add(latency)
	}
}

// isCopy reports whether p is another copy of a transmission already seen, and counts it if so.
func (a *Analyzer) isCopy(h *direction, p *decode.Packet, op trait) bool {
	isCopy, marked := h.seq.TakeCopy(p, a.copyHint(h, p, op))
	if !isCopy {
		return false
	}
	h.flow.doubled += uint32(one(h.seq.Copies() == 1))
	if a.totals.MirrorDuplicates++; a.firstCopy.Number == 0 {
		a.firstCopy = refTo(p)
	}
	// A switch that marks a packet shows the mark only on its way out.
	if p.ECN() == decode.CE && !marked {
		a.addMark(h, p, op.forMarks(p))
	}
	return true
}

func (a *Analyzer) copyHint(h *direction, p *decode.Packet, op trait) sequence.Hint {
	f := h.flow
	doubled, directions := f.doubled+f.reverse.doubled, f.directions+f.reverse.directions
	repeats := !op.Is(sequence.Request | sequence.ReadData) // by themselves, so they follow what the data has shown
	switch {
	case h.peer == nil && a.pairing.unclaimed[nakKey{f.reverse, p.PSN}] != nil:
		return sequence.LikelyResend
	case doubled > 0 && (2*doubled >= directions || repeats), repeats && op.role != cnp && directions == 1 && h.frames == 1:
		return sequence.LikelyCopy
	}
	return sequence.NoHint
}

// rest frees the history of the connections that have fallen silent. It is due again after many packets for each.
func (a *Analyzer) rest(now int64) {
	for _, h := range a.table.directions {
		h.seq.Rest(now)
	}
	a.untilRest = max(8*len(a.table.directions), 1<<16)
}
