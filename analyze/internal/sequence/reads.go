package sequence

import (
	"slices"

	"github.com/roce-pcap/roce-pcap/analyze/internal/cite"
	"github.com/roce-pcap/roce-pcap/decode"
	"github.com/roce-pcap/roce-pcap/decode/bth"
)

const (
	// maxReads bounds a requester's unanswered READs. Cards allow at most 255 on the wire.
	maxReads = 256
	// maxReadLength is the longest message (IBA volume 1, 9.3.3.3). It also
	// stands in for a length that the capture cut off.
	maxReadLength = 1 << 31
	unknownLength = 1<<32 - 1
)

// read is one READ request. It takes a PSN for each packet of its data.
type read struct {
	psn    bth.PSN
	length uint32
}

// reads holds the READs whose data has not all passed.
type reads struct {
	open   []read // in order of PSN
	newest read
	stride stride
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

func (r read) isSure(d *Direction) bool { return r.leastSpan(d.pathMTU) == r.span(d.mtuFloor) }

func (r read) couldEndAt(psn bth.PSN, floor uint16) bool {
	for mtu := floor; mtu <= maxPathMTU; mtu *= 2 {
		if r.end(mtu) == psn {
			return true
		}
	}
	return r.length == unknownLength
}

// widen stretches [low, high) over the READs that may still be retried or answered.
func (d *Direction) widen(low, high bth.PSN) (bth.PSN, bth.PSN) {
	r := d.reads
	if r == nil {
		return low, high
	}
	if len(r.open) > 0 && r.open[0].psn.Before(low) {
		low = r.open[0].psn
	}
	if d.spanUnsure {
		high = later(high, r.newest.end(d.mtuFloor))
	}
	return low, high
}

// noteRead keeps the list of READs in step with a request not seen before.
func (d *Direction) noteRead(p *decode.Packet, isNewest bool) {
	if d.reads == nil {
		d.reads = &reads{}
	}
	r, list := readOf(p), d.reads
	if len(list.open) == maxReads {
		list.open = slices.Delete(list.open, 0, maxReads/2)
	}
	at := len(list.open)
	for at > 0 && list.open[at-1].psn.After(r.psn) {
		at--
	}
	list.open = slices.Insert(list.open, at, r)
	if isNewest {
		list.newest, d.spanUnsure = r, !r.isSure(d)
	}
}

// readData follows a READ response.
func (d *Direction) readData(point *Point, p *decode.Packet, op Trait) (mark Mark) {
	d.takeMTU(point, p, op)
	s, requester := d.responses, d.peer
	if s == nil {
		s = d.startResponses(p.PSN)
	}
	novel := true
	if s.inOrder(p.PSN) || s.inOrder(s.next) && requester.startsNextRead(p, op, s) {
		d.noteResumed(point, s, p)
		s.next = p.PSN.Add(1)
		s.cursor = s.next
	} else {
		mark, novel = point.track(d, s).arrive(p, 1)
	}
	s.sentAt = p.Time
	if s.next == p.PSN.Add(1) {
		s.midMessage = op.Is(Full)
	}
	if requester == nil {
		return mark
	}
	if mark != 0 && !op.Is(Continues) {
		d.findEcho(p)
	}
	requester.checkStride(point, false)
	if mark == 0 && requester.isOvertaken(p.PSN) {
		point.track(d, s).remember(cause{kind: Reordering, from: p.PSN, to: s.next, packets: 1, packet: cite.Of(p), maybeResent: requester.HasResent()})
		mark = Late
	}
	if s.recovery != nil && !s.calm {
		requester.dataInDoubt = true
	}
	if novel && op.Is(Continues) && (requester.requests.recovery != nil || p.PSN.After(requester.requests.next)) {
		point.track(requester, &requester.requests).spanGaps(p.PSN, p.PSN.Add(1))
	}
	if !op.Is(Full) && requester.reads != nil {
		requester.closeReads(s.next)
	}
	requester.acknowledge(point, p)
	return mark
}

// isOvertaken reports whether the ACK of a later request passed before this READ
// data. The ACKs of resent requests run ahead by themselves, so those prove nothing.
func (d *Direction) isOvertaken(psn bth.PSN) bool {
	s := &d.requests
	return s.acknowledged && s.confirmed.Sub(psn) > 1 && !d.Guessed &&
		(s.recovery == nil || s.round == 0 || !psn.Before(s.roundTop))
}

// startsNextRead reports whether data jumps only over other operations, to the
// start of the direction's oldest open READ. d may be nil.
func (d *Direction) startsNextRead(p *decode.Packet, op Trait, data *stream) bool {
	return d != nil && d.reads != nil && len(d.reads.open) > 0 && d.reads.open[0].psn == p.PSN &&
		p.PSN.After(data.next) && !data.midMessage && !op.Is(Continues)
}

// startResponses starts the direction's READ data at psn, or at an earlier READ that is still unanswered.
func (d *Direction) startResponses(psn bth.PSN) *stream {
	d.responses = &stream{response: true}
	if d.peer != nil && d.peer.reads != nil && len(d.peer.reads.open) > 0 {
		psn = earlier(psn, d.peer.reads.open[0].psn)
	}
	d.responses.start(psn)
	return d.responses
}

// closeReads forgets the READs whose data lies before psn.
func (d *Direction) closeReads(psn bth.PSN) {
	open, done := d.reads.open, 0
	for done < len(open) && !open[done].psn.Add(open[done].leastSpan(d.pathMTU)).After(psn) {
		done++
	}
	d.reads.open = slices.Delete(open, 0, done)
}

// spanGaps notes that [from, to) is inside a READ, so a gap there stands for fewer requests.
func (t tracker) spanGaps(from, to bth.PSN) {
	if ahead := to.Sub(later(from, t.next.Add(1))); ahead > 0 {
		if t.aheadOf != t.next {
			t.aheadOf, t.spannedAhead = t.next, 0
		}
		t.spannedAhead += uint32(ahead)
	}
	for i := range t.gaps {
		if g := &t.gaps[i]; g.kind == unseen {
			g.spanned += uint32(max(earlier(to, g.to).Sub(later(from, g.from.Add(1))), 0))
		}
	}
}

// skipReadData opens gaps for the parts of a jump that READs account for,
// and reports whether there were any. The rest belongs to other requests.
func (t tracker) skipReadData(jump gap, op Trait) (found bool) {
	requester := t.d.peer
	if requester != nil && requester.reads != nil {
		for _, r := range requester.reads.open {
			g := jump
			g.from, g.to = later(jump.from, r.psn), earlier(jump.to, r.psn.Add(r.leastSpan(requester.pathMTU)))
			if g.from.Before(g.to) {
				t.addGap(g)
				found = true
			}
		}
	}
	if found {
		return true
	}
	// The request was not seen, so only the opcodes on either side tell.
	switch {
	case t.midMessage && op.Is(Continues):
	case t.midMessage:
		jump.to = jump.from.Add(1)
	case op.Is(Continues):
		jump.from = jump.to.Add(-1)
	default:
		return false
	}
	t.addGap(jump)
	if requester != nil {
		// The missing data may start with a FIRST, whose PSN is that of a request.
		t.point.track(requester, &requester.requests).spanGaps(jump.from.Add(int(one(!t.midMessage))), jump.to)
	}
	return true
}

// isInsideRead reports whether psn lies within an open READ, past its start.
func (d *Direction) isInsideRead(psn bth.PSN) bool {
	r, found := d.readAt(psn)
	return found && r.psn != psn
}

// readAt returns the open READ that may take psn.
func (d *Direction) readAt(psn bth.PSN) (r read, found bool) {
	if d.reads == nil {
		return r, false
	}
	for _, open := range d.reads.open {
		if !open.psn.After(psn) {
			r, found = open, psn.Before(open.end(d.mtuFloor))
		}
	}
	return r, found
}
