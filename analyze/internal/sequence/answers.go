package sequence

import (
	"github.com/roce-pcap/roce-pcap/analyze/internal/cite"
	"github.com/roce-pcap/roce-pcap/decode"
	"github.com/roce-pcap/roce-pcap/decode/bth"
	"github.com/roce-pcap/roce-pcap/internal/stats"
)

// NAK is a negative acknowledgement.
type NAK struct {
	Frame
	PSN      bth.PSN
	Syndrome bth.Syndrome
	// Late says that it followed a NAK for the PSN before, which is what a late packet draws.
	Late bool
}

// Event returns what the NAK shows by itself.
func (n NAK) Event() Event {
	e := Event{Kind: Loss, Time: n.Time, PSN: n.PSN, Packets: 1, Cost: Cost{NAKs: 1}, Frames: Frames{NAK: n.Frame}}
	switch {
	case n.Syndrome.IsRNR():
		e.Kind, e.Wait = NotReady, stats.Some(int64(n.Syndrome.RNRWait()))
	case n.Syndrome != bth.NAKSequence:
		e.Kind, e.Code = FatalNAK, int(n.Syndrome)
	case n.Late:
		e.Kind, e.PSN, e.NAKs = Reordering, n.PSN.Add(-1), 2
	}
	return e
}

// answer follows an ACK, a NAK or an atomic result.
func (d *Direction) answer(point *Point, p *decode.Packet) {
	requester := d.peer
	switch {
	case !p.Has(decode.HasAETH) || requester == nil || !requester.requests.started:
	case p.Syndrome.IsACK():
		d.findEcho(p)
		requester.acknowledge(point, p)
	default:
		requester.TakeNAK(point, NAK{Frame: cite.Of(p), PSN: p.PSN, Syndrome: p.Syndrome})
		if psn, proves := point.track(requester, &requester.requests).provenBy(p); proves {
			point.confirm(requester, &requester.requests, psn, p)
		}
	}
}

// acknowledge takes a response that proves the direction's requests up to its PSN delivered.
func (d *Direction) acknowledge(point *Point, p *decode.Packet) {
	if d.requests.started {
		if d.isTimedBy(p.PSN) {
			d.noteLateAnswer(point, p)
		}
		d.stopTiming(point, p)
		point.confirm(d, &d.requests, p.PSN.Add(1), p)
	}
}

// isTimedBy reports whether a response with that PSN covers the request that is being timed.
func (d *Direction) isTimedBy(psn bth.PSN) bool { return d.timing && !psn.Before(d.timedPSN) }

// stopTiming takes the round trip of the request that is being timed, if p covers it.
func (d *Direction) stopTiming(point *Point, p *decode.Packet) {
	if !d.isTimedBy(p.PSN) {
		return
	}
	d.timing = false
	if latency := p.Time - d.timedAt; latency >= 0 {
		if d.latency == nil {
			d.latency = &stats.Spread{}
		}
		d.latency.Add(latency)
		point.RoundTrip = stats.Some(latency)
	}
}

// TakeNAK takes a NAK for the direction's requests. [Direction.Add] does that for those of its peer.
func (d *Direction) TakeNAK(point *Point, nak NAK) {
	t := point.track(d, &d.requests)
	d.timing = false
	if len(t.repair) > 0 && (nak.Syndrome != bth.NAKSequence || !t.keepsEarly()) {
		t.settleRepair(nak.Syndrome == bth.NAKSequence && nak.PSN.After(t.repair[len(t.repair)-1].end) && t.isAllNamed())
	}
	switch {
	case nak.Syndrome == bth.NAKSequence:
		t.takeNAK(nak.PSN, nak.Frame)
		t.nak.late = t.nak.late || nak.Late
	case nak.Syndrome.IsRNR():
		t.refuse(nak.PSN, int64(nak.Syndrome.RNRWait()), nak.Frame)
	case nak.Syndrome.IsFatal():
		e := nak.Event()
		d.refused = true
		e.Frames.Packet = d.history.frameOf(nak.PSN, Request)
		t.record(e)
	}
}

// confirm takes the proof that everything before psn was delivered.
func (point *Point) confirm(d *Direction, s *stream, psn bth.PSN, p *decode.Packet) {
	s.confirm(psn, p.Time)
	if s.recovery != nil && !s.calm {
		point.track(d, s).takeAnswer(p)
	}
}

func (s *stream) confirm(psn bth.PSN, at int64) {
	if !s.acknowledged || psn.After(s.confirmed) {
		s.confirmed, s.acknowledged = psn, true
	}
	if !s.response {
		s.answeredAt = at
	}
}

func (t tracker) takeAnswer(p *decode.Packet) {
	t.fault.answered, t.proof = true, cite.Of(p)
	if t.fill.packets > 0 {
		t.noteProof(&t.fill.arrival)
	} else if len(t.repair) > 0 {
		t.noteProof(&t.repair[0])
	}
	if p.Opcode.Operation() == bth.Acknowledge && p.Syndrome.IsACK() {
		msn := bth.PSN(p.MSN) // it has 24 bits too
		if messages := msn.Sub(t.latestMSN); t.latestMSN != 0 && messages > 0 && messages < p.PSN.Sub(t.latestACK) && t.d.reads == nil {
			t.longMessages = true
		}
		t.latestACK, t.latestMSN, t.ackRound = p.PSN, msn, t.round
		t.reviewRound(t.confirmed)
		if n := len(t.repair); n > 0 && t.confirmed.After(t.repair[n-1].end) && (t.keepsEarly() || t.currentGap(t.repair[0].psn) != nil || t.confirmed.Sub(t.nak.psn) > 1) {
			t.settleRepair(true) // the responder had kept what followed
		}
	}
	waiting := t.undecided || t.round > 0 && !t.confirmed.After(t.roundTop)
	for i := range t.gaps {
		if g := &t.gaps[i]; g.proof.ID == 0 && t.isDelivered(g) {
			g.proof = cite.Of(p)
			t.d.missed = t.d.missed || g.kind == unseen && !g.charged && !t.response && t.fill.packets == 0 && len(t.repair) == 0
		} else if g.proof.ID == 0 {
			waiting = true
		}
	}
	if t.fill.packets == 0 && len(t.repair) == 0 {
		t.reviewAnswers()
	}
	t.calm = !waiting && t.nak.count == 0 && len(t.superseded)+len(t.named) == 0 && !t.notReady.standing && (t.fault.Kind == "" || t.fault.ToRecover.Known)
}

// noteProof keeps the latest answer for an undecided packet's fault, if it is the first to cover that packet.
func (t tracker) noteProof(at *arrival) {
	if at.proof.ID == 0 && !t.response && t.confirmed.After(at.psn) {
		at.proof = t.proof
	}
}

// reviewAnswers draws what follows from the answers so far. It waits while a fill is undecided.
func (t tracker) reviewAnswers() {
	if !t.acknowledged || t.response {
		return
	}
	t.learnSprayed()
	t.withdrawSuperseded(t.confirmed)
	t.unname(t.confirmed.Add(-FarJump), t.confirmed)
	if t.nak.count > 0 && t.confirmed.After(t.nak.psn) {
		t.withdrawNAK()
	}
	if t.confirmed.After(t.notReady.psn) {
		t.notReady.standing = false
	}
	for _, e := range []*fault{&t.held, &t.fault} {
		if t.confirmed.After(e.PSN) && t.answeredAt >= e.roundAt {
			e.recover(Frame{ID: t.proof.ID, Time: t.answeredAt})
		}
	}
}
