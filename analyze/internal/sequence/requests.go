package sequence

import "github.com/roce-pcap/roce-pcap/decode"

// request follows an RC, XRC or UC request.
func (d *Direction) request(point *Point, p *decode.Packet, op Trait) (mark Mark, novel bool) {
	s := &d.requests
	if !s.started {
		s.start(p.PSN)
		d.unreliable = !op.Is(Reliable)
	}
	d.takeMTU(point, p, op)
	if d.afterRead {
		d.noteStride(point, p)
	}
	if op.Is(Reliable) {
		d.takeReuse(point, p)
	}
	span := 1
	if op.Message == Read {
		span = readOf(p).leastSpan(d.pathMTU)
	}

	highest, novel := s.next, true
	switch {
	case s.inOrder(p.PSN):
		d.noteResumed(point, s, p)
		s.next = p.PSN.Add(span)
		s.cursor = s.next
	case op.Is(Reliable):
		mark, novel = point.track(d, s).arrive(p, span)
	default:
		mark = point.track(d, s).arriveUnreliable(p)
	}
	if s.sentAt = p.Time; !p.PSN.Before(highest) {
		s.midMessage = op.Is(Full)
	}
	if !op.Is(Reliable) {
		return mark, novel
	}
	isNewest := !p.PSN.Before(highest)
	if d.afterRead = op.Message == Read && novel && isNewest; op.Message == Read && novel {
		d.noteRead(p, isNewest)
	} else if isNewest {
		d.spanUnsure = false
	}
	if isNewest {
		d.noteNewest(point, p, op)
	}
	return mark, novel
}

// noteNewest does what only a request beyond all earlier ones calls for.
func (d *Direction) noteNewest(point *Point, p *decode.Packet, op Trait) {
	if !d.timing && (p.Has(decode.AckRequest) || op.Message >= Read) {
		d.timing, d.timedPSN, d.timedAt = true, p.PSN, p.Time
	}
	if d.dataInDoubt && d.peer != nil {
		// A requester that moves on has had the READ data so far, unless it retries after all.
		d.dataInDoubt = false
		if data := d.peer.responses; data != nil {
			point.confirm(d.peer, data, data.next, p)
		}
	}
}

// arriveUnreliable takes a UC packet that is not in order. UC never resends.
func (t tracker) arriveUnreliable(p *decode.Packet) Mark {
	at := t.arrivalOf(p, 1)
	if at.psn.After(t.next) {
		mark := t.skip(at)
		t.next, t.cursor = at.end, at.end
		return mark
	}
	if g := t.findGap(at.psn); g != nil {
		t.record(Event{
			Kind: Reordering, Side: Before, Time: p.Time, PSN: p.PSN, Packets: 1, Unreliable: true,
			Frames: Frames{Gap: g.Frame, Packet: at.Frame},
		})
		t.closeGaps(at.psn, at.end)
		return Late
	}
	if t.next.Sub(at.psn) > deepestResend {
		t.next, t.cursor = at.end, at.end
	}
	return 0
}
