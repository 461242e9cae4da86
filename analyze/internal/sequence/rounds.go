package sequence

import (
	"time"

	"github.com/roce-pcap/roce-pcap/decode/bth"
	"github.com/roce-pcap/roce-pcap/internal/stats"
)

// A silence is a timeout if it lasts timeoutRoundTrips mean ACK latencies, within these bounds.
const (
	shortestTimeout   = int64(100 * time.Microsecond)
	certainTimeout    = int64(50 * time.Millisecond)
	timeoutRoundTrips = 8
)

func (t tracker) isTimeout(silence int64) bool {
	latency := t.d.RoundTrips()
	if t.response && t.d.peer != nil {
		latency = t.d.peer.RoundTrips()
	}
	return silence >= min(max(timeoutRoundTrips*latency.Mean(), shortestTimeout), certainTimeout)
}

// explain finds out why the sender went back to this packet.
func (t tracker) explain(at arrival) {
	g := t.findGap(at.psn)
	switch {
	case t.nak.count > 0:
		t.owe(t.nak.count - 1)
		t.answerNAK(at)
	case t.notReady.takesResend(at):
		if t.fault.Kind != NotReady {
			t.begin(Event{Kind: NotReady, Time: at.Time, PSN: at.psn})
		}
		t.fault.addRound(at)
	case t.owed.rounds > 0 && at.psn.Before(t.owed.below) && !t.isTimeout(at.silence) && (g == nil || g.kind != unseen):
		t.owed.rounds--
		t.fault.addRound(at)
	case at.op.Message == Read && t.retryRead(at):
	case at.op.Message == Atomic && t.retryAtomic(at):
	case g != nil && g.kind == unseen && !g.charged && (t.response || !t.isDelivered(g)) && !t.point.Excerpt:
		t.blameGap(g, at)
	case t.response:
		// The READ was asked for again as part of a round of requests, which may have a cause of its own.
		if peer := t.d.peer; peer == nil || peer.requests.recovery != nil && peer.requests.fault.Kind != "" {
			t.begin(Event{})
		}
	default:
		t.explainSilence(at)
	}
}

// blameGap takes a resend that starts at a gap, with no NAK in sight, for the loss of that gap.
func (t tracker) blameGap(g *gap, at arrival) {
	timedOut := !t.response && t.d.Answered && t.isTimeout(at.silence)
	if timedOut && t.isLossy() {
		t.explainSilence(at) // as likely a lost ACK, for a packet that the capture missed
		return
	}
	t.loseGap(g, at.psn, at, timedOut)
}

// loseGap opens the fault of a loss that a resend alone shows.
func (t tracker) loseGap(g *gap, psn bth.PSN, at arrival, timedOut bool) {
	if timedOut {
		t.record(t.timeout(at, at.silence))
	}
	e := Event{Kind: Loss, PSN: psn}
	t.chargeGap(&e, g)
	t.begin(e)
	t.fault.addRound(at)
}

// explainSilence handles a resend that nothing asked for.
func (t tracker) explainSilence(at arrival) {
	wait := at.silence
	sent := t.d.history.latest(at.psn, Request)
	if sent != nil && sent.Frame == at.Frame {
		sent = nil // it waited as a fill, so the history already holds it
	}
	if sent != nil && !t.isTimeout(wait) && t.d.peer != nil {
		// The timer runs from the last answer, even while new requests go out.
		wait = at.Time - max(sent.Time, t.answeredAt)
	}
	if sent != nil && !t.isTimeout(wait) {
		wait = max(wait, t.d.history.silenceBefore(at.Time, sent.Time))
		if t.d.peer != nil {
			// The timer may have fired while the latest answers were on their way from here.
			wait = max(wait, at.Time-max(t.sentAt, t.d.peer.history.timeBefore(at.Time-shortestTimeout)))
		}
	}
	e := Event{Kind: UnexplainedResend, Time: at.Time, PSN: at.psn, Packets: 1}
	if t.fault.Detail == Selective && !t.isTimeout(at.Time-t.fault.roundAt) {
		t.fault.addRound(at) // the repair was the start of a timer's round
		return
	}
	prior := t.round == 0 && t.isPrior(at.psn)
	if prior && wait < certainTimeout && t.d.peer != nil && t.d.RoundTrips().Count == 0 {
		e = Event{} // a NAK from before the capture may have taken that long
	} else if prior && t.isTimeout(wait) && !t.point.Excerpt {
		e.Wait = stats.Some(wait) // a NAK may have come before the capture began
	} else if t.isTimeout(wait) {
		if at.silence = wait; t.lateGap(at) {
			return
		}
		e = t.timeout(at, wait)
		e.Rounds = 0
	} else if t.round > 0 && !t.isTimeout(at.Time-t.roundStart) && t.fault.Kind != UnexplainedResend {
		t.fault.addRound(at) // a sender in recovery may go back again on a stale answer
		return
	} else if t.point.Excerpt || prior && t.d.history.count < lastPackets {
		e = Event{} // whatever asked for it lies outside the capture
	}
	if sent != nil {
		e.Size, e.Frames.Packet = int(sent.size), sent.Frame
	}
	t.begin(e)
	t.fault.addRound(at)
}

// lateGap blames a timeout's resend on an unacknowledged gap further up, if there is one.
func (t tracker) lateGap(at arrival) bool {
	for i := range t.gaps {
		g := &t.gaps[i]
		if g.kind != unseen || g.charged || t.isDelivered(g) || !g.from.After(at.psn) || t.isLossy() {
			continue
		}
		t.loseGap(g, g.from, at, t.d.Answered)
		return true
	}
	return false
}

func (t tracker) timeout(at arrival, wait int64) Event {
	return Event{
		Kind: Timeout, Time: at.Time - wait, PSN: at.psn, Packets: 1, Wait: stats.Some(wait),
		Answered: t.acknowledged && at.psn.Before(t.confirmed) && at.Time-t.answeredAt >= shortestTimeout,
		Paused:   t.point.Paused(t.d.Priority, at.Time-wait, at.Time),
		certain:  at.end == t.next,
		Cost:     Cost{Rounds: 1},
		Frames:   Frames{Resend: at.Frame},
	}
}
