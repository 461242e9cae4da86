package analyze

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
	latency := t.h.latency
	if t.response && t.h.peer != nil {
		latency = t.h.peer.latency
	}
	return silence >= min(max(timeoutRoundTrips*latency.Mean(), shortestTimeout), certainTimeout)
}

// explain finds out why the sender went back to this packet.
func (t tracker) explain(at arrival) {
	if !t.response && t.h.peer == nil {
		t.a.claimStrayNAK(t.h, at.psn)
	}
	o := t.findHole(at.psn)
	switch {
	case t.complaint.naks > 0:
		t.owe(t.complaint.naks - 1)
		t.answerComplaint(at)
	case t.notReady.takesResend(at):
		if t.episode.Kind != NotReady {
			t.begin(Event{Kind: NotReady, Time: at.time, PSN: at.psn})
		}
		t.episode.addRound(at)
	case t.owed.rounds > 0 && at.psn.Before(t.owed.below) && !t.isTimeout(at.silence) && (o == nil || o.kind != unseen):
		t.owed.rounds--
		t.episode.addRound(at)
	case at.message == readMessage && t.retryRead(at):
	case at.message == atomicMessage && t.retryAtomic(at):
	case o != nil && o.kind == unseen && !o.charged && (t.response || !t.isDelivered(o)) && !t.a.excerpt:
		t.blameHole(o, at)
	case t.response:
		// The READ was asked for again as part of a round of requests, which may have a cause of its own.
		if peer := t.h.peer; peer == nil || peer.requests.doubts != nil && peer.requests.doubts.episode.Kind != "" {
			t.begin(Event{})
		}
	default:
		t.explainSilence(at)
	}
}

// blameHole takes a resend that starts at a hole, with no NAK in sight, for the loss of that hole.
func (t tracker) blameHole(o *hole, at arrival) {
	timedOut := !t.response && t.h.flow.isAnswered() && t.isTimeout(at.silence)
	if timedOut && t.a.isLossy() {
		t.explainSilence(at) // as likely a lost ACK, for a packet that the capture missed
		return
	}
	t.loseHole(o, at.psn, at, timedOut)
}

// loseHole opens the episode of a loss that a resend alone shows.
func (t tracker) loseHole(o *hole, psn bth.PSN, at arrival, timedOut bool) {
	if timedOut {
		t.record(t.timeout(at, at.silence))
	}
	e := Event{Kind: Loss, PSN: psn}
	t.chargeHole(&e, o)
	t.begin(e)
	t.episode.addRound(at)
}

// explainSilence handles a resend that nothing asked for.
func (t tracker) explainSilence(at arrival) {
	wait := at.silence
	sent := t.a.history.latest(t.h, at.psn, request)
	if sent != nil && sent.frame == at.frame {
		sent = nil // it waited as a suspect, so the history already holds it
	}
	if sent != nil && !t.isTimeout(wait) && t.h.peer != nil {
		// The timer runs from the last answer, even while new requests go out.
		wait = at.time - max(sent.time, t.answeredAt)
	}
	e := Event{Kind: UnexplainedResend, Time: at.time, PSN: at.psn, Packets: 1}
	prior := t.round == 0 && t.isPrior(at.psn)
	if prior && wait < certainTimeout && t.h.peer != nil && t.h.latency.Count == 0 {
		e = Event{} // a NAK from before the capture may have taken that long
	} else if t.isTimeout(wait) {
		if t.lateHole(at) {
			return
		}
		e = t.timeout(at, wait)
		e.Rounds = 0
	} else if t.round > 0 && !t.isTimeout(at.time-t.roundStart) && t.episode.Kind != UnexplainedResend {
		t.episode.addRound(at) // a sender in recovery may go back again on a stale answer
		return
	} else if t.a.excerpt || prior && t.h.frames <= lastPackets {
		e = Event{} // whatever asked for it lies outside the capture
	}
	if sent != nil {
		e.Size, e.Frames.Packet = int(sent.size), refOf(sent.frame)
	}
	t.begin(e)
	t.episode.addRound(at)
}

// lateHole blames a timeout's resend on an unacknowledged hole further up, if there is one.
func (t tracker) lateHole(at arrival) bool {
	for i := range t.holes {
		o := &t.holes[i]
		if o.kind != unseen || o.charged || t.isDelivered(o) || !o.from.After(at.psn) || t.a.isLossy() {
			continue
		}
		t.loseHole(o, o.from, at, t.h.flow.isAnswered())
		return true
	}
	return false
}

func (t tracker) timeout(at arrival, wait int64) Event {
	return Event{
		Kind: Timeout, Time: at.time - wait, PSN: at.psn, Packets: 1, Wait: stats.Some(wait),
		Answered: t.acknowledged && at.psn.Before(t.confirmed),
		Paused:   t.a.pauses.covered(t.h, at.time-wait, at.time),
		Cost:     Cost{Rounds: 1},
		Frames:   EventFrames{Resend: refOf(at.frame)},
	}
}
