package sequence

import (
	"time"

	"github.com/roce-pcap/roce-pcap/internal/stats"
)

const (
	// A peer is unresponsive after this many timeouts in a row. With no paired
	// answers to go by, it takes one more.
	deadRounds = 2
	// It also takes deadTime, since a card's adaptive timer resends within milliseconds.
	deadTime = int64(100 * time.Millisecond)
	// A black hole takes this many resends of one packet. Sizes must differ by
	// more than an extension header, or a FIRST and its MIDDLE would pass for large and small.
	blackHoleRounds = 3
	sizeMargin      = 32
	// Nothing acknowledges READ data, so the last copy that passed may have
	// arrived. Only a requester that uses up its seven retries shows otherwise.
	blackHoleReadRounds = 7
	// LateWindow is how long a NAKed gap may still be filled by a late packet.
	LateWindow = int64(10 * time.Millisecond)
)

// Finish settles the direction's open questions as if the capture ended at point.End.
// It looks for unfinished business only where pair is given.
func (d *Direction) Finish(point *Point, pair *Pairwise) {
	d.checkStride(point, d.requests.recovery != nil && (d.requests.nak.count > 0 || d.requests.fault.NAKs > 0))
	explained := false
	for _, s := range []*stream{&d.requests, d.responses} {
		if s != nil && s.recovery != nil {
			explained = point.track(d, s).finish() && !s.response || explained
		}
	}
	if data := d.peer; data != nil && data.responses.isAwaited() {
		explained = true
	}
	if pair != nil && !explained && (d.hindsight == nil || !d.hindsight.broken) {
		d.findUnfinished(point, *pair)
	}
}

// finish settles every open question as if the capture ended now, and reports whether a fault was still unmended.
func (t tracker) finish() (unmended bool) {
	if len(t.repair) > 0 {
		t.settleRepair(t.selective)
	}
	t.guessFill()
	t.withdrawSuperseded(t.next)
	if c := t.nak; c.count > 0 {
		g := t.findGap(c.psn)
		e := t.judgeNAK()
		if e.Kind == Loss && e.Side == Before && t.point.End-c.Time < LateWindow && t.next.Sub(g.to) <= lastPackets {
			e.Kind, e.Side = OpenGap, ""
		}
		t.begin(e)
	}
	if !t.findBlackHole() && t.isDead() {
		t.fault.Kind = NoResponse
	}
	e := &t.fault
	if n := t.notReady; e.Kind == NotReady && n.standing && !n.taken && t.point.End-n.time > max(stallTime, 4*n.wait) {
		e.Detail = NoRetry
	}
	unmended = e.Kind != "" && e.Kind != UnexplainedResend && !e.ToRecover.Known
	t.commit(&t.held)
	t.commit(&t.fault)
	t.forgetCauses(len(t.causes))
	for _, g := range t.gaps {
		t.settleGap(g, true)
	}
	t.gaps = nil
	return unmended
}

func (t tracker) isDead() bool {
	e := &t.fault
	if e.Kind != Timeout || e.answered || e.Answered || e.Paused || e.ToRecover.Known || t.point.End-e.Time < deadTime {
		return false
	}
	if t.d.peer == nil {
		return e.Rounds > deadRounds && t.next == e.top
	}
	return e.Rounds >= deadRounds
}

// findBlackHole turns a loss that no resend mends into a black hole, if smaller packets get through.
func (t tracker) findBlackHole() bool {
	loss := t.fault
	if t.held.Kind == Loss {
		loss = t.held
		loss.Add(t.fault.Cost)
		loss.Wait = t.fault.Wait
	}
	mended := loss.movedOn || t.acknowledged && t.confirmed.After(loss.PSN)
	if loss.Kind != Loss || loss.NAKs == 0 || loss.Rounds < blackHoleRounds || mended || loss.smallest == 0 || t.fault.Paused {
		return false
	}
	switch {
	case loss.sawPacket && t.response && loss.Rounds < blackHoleReadRounds:
		return false
	case loss.sawPacket && loss.Size > loss.smallest+sizeMargin:
		loss.Side, loss.Size, loss.Passed = After, max(loss.Size, loss.largest), loss.smallest
	case !loss.sawPacket && !loss.sawFull:
		loss.Side, loss.Passed = Before, loss.largest
	default:
		return false
	}
	loss.Kind, loss.ToRecover, loss.Frames.Proof = BlackHole, stats.Maybe[int64]{}, Frame{}
	t.held, t.fault = fault{}, loss
	return true
}
