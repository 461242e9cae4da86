package sequence

import (
	"github.com/roce-pcap/roce-pcap/decode"
	"github.com/roce-pcap/roce-pcap/decode/bth"
)

// PairWindow is how far a response may trail the newest request, and pairSlack
// how far it may lead it where the capture missed or delayed requests.
const (
	PairWindow = 8192
	pairSlack  = 64
)

// Fit ranks how well a response suits a direction's requests.
type Fit int

// The ranks.
const (
	NoFit    Fit = iota
	NearFit      // it is close to them, though this point never saw that one
	ExactFit     // it answers one of them
	AskedFit     // it answers one that asked for an answer
)

// IsNear reports whether a response with that PSN has any fit. It is cheaper than [Direction.Fit].
func (d *Direction) IsNear(psn bth.PSN) bool {
	s := &d.requests
	low, high := d.widen(s.next.Add(-PairWindow), s.next)
	if d.isYoung() {
		low = earlier(low, s.first.Add(-PairWindow))
	}
	return psn.Sub(high) <= pairSlack && !psn.Before(low)
}

func (d *Direction) isYoung() bool { return d.history.count < PairWindow }

// Fit ranks a response that is near. missing says that it names a PSN whose request the capture may have missed.
func (d *Direction) Fit(p *decode.Packet) (fit Fit, missing bool) {
	s, sent := &d.requests, d.history.latest(p.PSN, Request)
	if TraitOf(p.Opcode).Is(ReadData) {
		if d.askedFor(p) {
			return AskedFit, false
		}
		return NearFit, false
	}
	if sent == nil || !p.Syndrome.IsACK() {
		if p.PSN.Before(s.next) && (!d.isYoung() || !p.PSN.Before(s.first)) {
			return ExactFit, sent == nil && d.isYoung()
		}
		return NearFit, false
	}
	message := TraitOf(sent.opcode).Message
	switch {
	case (message == Atomic) != (p.Opcode.Operation() == bth.AtomicAcknowledge), message == Read:
		return NearFit, false
	case sent.askedForACK || message == Atomic:
		return AskedFit, false
	}
	return ExactFit, false
}

// askedFor reports whether READ data suits one of the direction's READs.
func (d *Direction) askedFor(p *decode.Packet) bool {
	r, found := d.readAt(p.PSN)
	if p.Opcode.Operation() == bth.ReadResponseOnly && r.psn == p.PSN && r.length != unknownLength {
		return found && r.length == uint32(p.Payload)
	}
	return found && (r.psn != p.PSN || !TraitOf(p.Opcode).Is(Continues))
}

// Requests returns the PSN of the first request seen, and one past the highest.
func (d *Direction) Requests() (first, next bth.PSN) { return d.requests.first, d.requests.next }

// NewestResponse returns the PSN that the direction's responses have reached.
func (d *Direction) NewestResponse() bth.PSN {
	if d.responses != nil {
		return d.responses.next.Add(-1)
	}
	return d.lastPSN
}

// HasResent reports whether the direction has ever gone back in its requests.
func (d *Direction) HasResent() bool { return d.requests.recovery != nil && d.requests.round > 0 }

// GoesBack reports whether a request with that PSN lies behind the latest one.
func (d *Direction) GoesBack(psn bth.PSN) bool {
	return d.requests.started && psn.Before(d.requests.cursor)
}

// Pair makes two directions one connection. pathMTU is what its CM request named, or 0.
func Pair(point *Point, x, y *Direction, pathMTU uint16) {
	x.peer, y.peer = y, x
	floor, exact := max(x.mtuFloor, y.mtuFloor), x.pathMTU != 0 || y.pathMTU != 0
	if IsPathMTU(pathMTU) {
		floor, exact = pathMTU, true
	}
	for _, d := range []*Direction{x, y} {
		d.setMTU(point, floor, exact)
		if data, requests := d.responses, &d.peer.requests; data != nil && requests.recovery != nil {
			point.track(d.peer, requests).spanGaps(data.first, data.next)
		}
	}
}

// Unpair takes back a wrong guess, and what its answers seemed to prove.
func (d *Direction) Unpair() { d.peer, d.requests.acknowledged = nil, false }

// DropTiming gives up the round trip that is being timed, whose answer may have passed unrecognised.
func (d *Direction) DropTiming() { d.timing = false }
