package analyze

import (
	"math/bits"
	"slices"

	"github.com/roce-pcap/roce-pcap/decode"
	"github.com/roce-pcap/roce-pcap/decode/bth"
)

// The path MTU is a power of two in this range (IBA volume 1, 7.7.8).
const (
	minPathMTU = 256
	maxPathMTU = 4096
)

const (
	// maxReads bounds a requester's unanswered READs. Cards allow at most 255 on the wire.
	maxReads = 256
	// maxReadLength is the longest message (IBA volume 1, 9.3.3.3). It also
	// stands in for a length that the capture cut off.
	maxReadLength = 1 << 31
	unknownLength = 1<<32 - 1
)

func isPathMTU(n uint16) bool { return n >= minPathMTU && n <= maxPathMTU && n&(n-1) == 0 }

// read is one READ request. It takes a PSN for each packet of its data.
type read struct {
	psn    bth.PSN
	length uint32
}

// reads holds the READs whose data has not all passed.
type reads struct {
	open   []read // in order of PSN
	newest read
}

func readOf(p *decode.Packet) read {
	if !p.Has(decode.HasRETH) {
		return read{p.PSN, unknownLength}
	}
	return read{p.PSN, min(p.DMALength, maxReadLength)}
}

// span counts the READ's PSNs, short of half the PSN space so that they still compare.
func (r read) span(mtu uint16) int {
	const longest = 1 << 22
	return int(min(max((uint64(r.length)+uint64(mtu)-1)/uint64(mtu), 1), longest))
}

func (r read) end(mtu uint16) bth.PSN { return r.psn.Add(r.span(mtu)) }

// leastSpan is the span under the path MTU, or the least possible if that is 0.
func (r read) leastSpan(mtu uint16) int {
	switch {
	case r.length == unknownLength:
		return 1
	case mtu == 0:
		mtu = maxPathMTU
	}
	return r.span(mtu)
}

func (r read) isSure(h *half) bool { return r.leastSpan(h.pathMTU) == r.span(h.mtuFloor) }

func (r read) couldEndAt(psn bth.PSN, floor uint16) bool {
	for mtu := floor; mtu <= maxPathMTU; mtu *= 2 {
		if r.end(mtu) == psn {
			return true
		}
	}
	return r.length == unknownLength
}

// widen stretches [low, high) over the READs that may still be retried or answered.
func (h *half) widen(low, high bth.PSN) (bth.PSN, bth.PSN) {
	r := h.reads
	if r == nil {
		return low, high
	}
	if len(r.open) > 0 && r.open[0].psn.Before(low) {
		low = r.open[0].psn
	}
	if h.has(spanUnsure) {
		high = later(high, r.newest.end(h.mtuFloor))
	}
	return low, high
}

// noteRead keeps the list of READs in step with a request not seen before.
func (h *half) noteRead(p *decode.Packet, isNewest bool) {
	if h.reads == nil {
		h.reads = &reads{}
	}
	r, list := readOf(p), h.reads
	if len(list.open) == maxReads {
		list.open = slices.Delete(list.open, 0, maxReads/2)
	}
	at := len(list.open)
	for at > 0 && list.open[at-1].psn.After(r.psn) {
		at--
	}
	list.open = slices.Insert(list.open, at, r)
	if isNewest {
		if list.newest, h.pending = r, h.pending&^spanUnsure; !r.isSure(h) {
			h.pending |= spanUnsure
		}
	}
}

// learnMTU takes what a packet's payload shows of its connection's path MTU.
func (a *Analyzer) learnMTU(h *half, payload uint16, exact bool) {
	if payload > maxPathMTU || exact && !isPathMTU(payload) {
		return
	}
	floor := max(h.mtuFloor, uint16(1)<<bits.Len16(payload-1))
	a.setMTU(h, floor, exact || floor == maxPathMTU)
	if h.peer != nil {
		a.setMTU(h.peer, floor, h.pathMTU != 0)
	}
}

// setMTU settles the spans that were waiting for it.
func (a *Analyzer) setMTU(h *half, floor uint16, exact bool) {
	h.mtuFloor = max(h.mtuFloor, floor)
	if exact || h.pathMTU != 0 {
		h.pathMTU = h.mtuFloor
	}
	if h.reads == nil {
		return
	}
	s := &h.requests
	if r := h.reads.newest; h.has(spanUnsure) && r.isSure(h) {
		if s.cursor == s.next {
			s.cursor = r.end(h.mtuFloor)
		}
		s.next, h.pending = r.end(h.mtuFloor), h.pending&^spanUnsure
	}
	if s.doubts != nil {
		a.track(h, s).dropHoles(func(o *hole) bool {
			if r := (read{o.from, o.readLength}); o.kind == provisional && r.isSure(h) {
				o.kind, o.from = unseen, r.end(h.mtuFloor)
			}
			return !o.from.Before(o.to)
		})
	}
}

// addReadData follows a READ response.
func (a *Analyzer) addReadData(h *half, p *decode.Packet, op trait) (mark Mark) {
	if h.pairedBy <= byGuess {
		a.pair(h, p)
	}
	if p.Payload > h.mtuFloor || h.pathMTU == 0 && op.is(full) {
		a.learnMTU(h, p.Payload, op.is(full))
	}
	s, requester := h.responses, h.peer
	if s == nil {
		s = h.startResponses(p.PSN)
	}
	novel := true
	if s.inOrder(p.PSN) || s.inOrder(s.next) && requester.startsNextRead(p, op, s) {
		s.next = p.PSN.Add(1)
		s.cursor = s.next
	} else {
		mark, novel = a.track(h, s).arrive(p, 1)
	}
	s.sentAt = p.Time
	if s.next == p.PSN.Add(1) {
		s.midMessage = op.is(full)
	}
	if requester == nil {
		return mark
	}
	if mark == 0 && requester.isOvertaken(p.PSN) {
		a.track(h, s).remember(cause{kind: Reordering, from: p.PSN, to: s.next, packets: 1, time: p.Time, packet: p.Frame})
		mark = MarkLate | MarkNotable
	}
	if s.doubts != nil && !s.calm {
		requester.pending |= dataInDoubt
	}
	if novel && op.is(continues) && (requester.requests.doubts != nil || p.PSN.After(requester.requests.next)) {
		a.track(requester, &requester.requests).spanHoles(p.PSN, p.PSN.Add(1))
	}
	if !op.is(full) && requester.reads != nil {
		requester.closeReads(s.next)
	}
	a.acknowledge(requester, p)
	return mark
}

// isOvertaken reports whether the ACK of a later request passed before this READ
// data. The ACKs of resent requests run ahead by themselves, so those prove nothing.
func (h *half) isOvertaken(psn bth.PSN) bool {
	s := &h.requests
	return s.acknowledged && s.confirmed.Sub(psn) > 1 && h.pairedBy > byGuess &&
		(s.doubts == nil || s.doubts.round == 0 || !psn.Before(s.doubts.roundTop))
}

// startsNextRead reports whether data jumps only over other operations, to the
// start of the half's oldest open READ. h may be nil.
func (h *half) startsNextRead(p *decode.Packet, op trait, data *sequence) bool {
	return h != nil && h.reads != nil && len(h.reads.open) > 0 && h.reads.open[0].psn == p.PSN &&
		p.PSN.After(data.next) && !data.midMessage && !op.is(continues)
}

// startResponses starts the half's READ data at psn, or at an earlier READ that is still unanswered.
func (h *half) startResponses(psn bth.PSN) *sequence {
	h.responses = &sequence{response: true}
	if h.peer != nil && h.peer.reads != nil && len(h.peer.reads.open) > 0 {
		psn = earlier(psn, h.peer.reads.open[0].psn)
	}
	h.responses.start(psn)
	return h.responses
}

// closeReads forgets the READs whose data lies before psn.
func (h *half) closeReads(psn bth.PSN) {
	open, done := h.reads.open, 0
	for done < len(open) && !open[done].psn.Add(open[done].leastSpan(h.pathMTU)).After(psn) {
		done++
	}
	h.reads.open = slices.Delete(open, 0, done)
}

// spanHoles notes that [from, to) is inside a READ, so a hole there stands for fewer requests.
func (t tracker) spanHoles(from, to bth.PSN) {
	if ahead := to.Sub(later(from, t.next.Add(1))); ahead > 0 {
		if t.aheadOf != t.next {
			t.aheadOf, t.spannedAhead = t.next, 0
		}
		t.spannedAhead += uint32(ahead)
	}
	for i := range t.holes {
		if o := &t.holes[i]; o.kind == unseen {
			o.spanned += uint32(max(earlier(to, o.to).Sub(later(from, o.from.Add(1))), 0))
		}
	}
}

// skipReadData opens holes for the parts of a jump that READs account for,
// and reports whether there were any. The rest belongs to other requests.
func (t tracker) skipReadData(jump hole, op trait) (found bool) {
	requester := t.h.peer
	if requester != nil && requester.reads != nil {
		for _, r := range requester.reads.open {
			o := jump
			o.from, o.to = later(jump.from, r.psn), earlier(jump.to, r.psn.Add(r.leastSpan(requester.pathMTU)))
			if o.from.Before(o.to) {
				t.addHole(o)
				found = true
			}
		}
	}
	if found {
		return true
	}
	// The request was not seen, so only the opcodes on either side tell.
	switch {
	case t.midMessage && op.is(continues):
	case t.midMessage:
		jump.to = jump.from.Add(1)
	case op.is(continues):
		jump.from = jump.to.Add(-1)
	default:
		return false
	}
	t.addHole(jump)
	if requester != nil {
		// The missing data may start with a FIRST, whose PSN is that of a request.
		t.a.track(requester, &requester.requests).spanHoles(jump.from.Add(int(one(!t.midMessage))), jump.to)
	}
	return true
}
