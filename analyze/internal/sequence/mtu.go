package sequence

import (
	"math/bits"

	"github.com/roce-pcap/roce-pcap/analyze/internal/cite"
	"github.com/roce-pcap/roce-pcap/decode"
	"github.com/roce-pcap/roce-pcap/decode/bth"
)

// The path MTU is a power of two in this range (IBA volume 1, 7.7.8).
const (
	minPathMTU  = 256
	maxPathMTU  = 4096
	allPathMTUs = 2*maxPathMTU - minPathMTU // their sum
)

// IsPathMTU reports whether n is one of the five path MTUs.
func IsPathMTU(n uint16) bool { return n >= minPathMTU && n <= maxPathMTU && n&(n-1) == 0 }

// learnMTU takes what a packet's payload shows of its connection's path MTU.
func (d *Direction) learnMTU(point *Point, payload uint16, exact bool) {
	if payload > maxPathMTU || exact && !IsPathMTU(payload) {
		return
	}
	floor := max(d.mtuFloor, uint16(1)<<bits.Len16(payload-1))
	d.setMTU(point, floor, exact || floor == maxPathMTU)
	if d.peer != nil {
		d.peer.setMTU(point, floor, d.pathMTU != 0)
	}
}

// setMTU settles the spans that were waiting for it.
func (d *Direction) setMTU(point *Point, floor uint16, exact bool) {
	d.mtuFloor = max(d.mtuFloor, floor)
	if exact || d.pathMTU != 0 {
		d.pathMTU = d.mtuFloor
	}
	if d.reads == nil {
		return
	}
	s := &d.requests
	if r := d.reads.newest; d.spanUnsure && r.isSure(d) {
		if s.cursor == s.next {
			s.cursor = r.end(d.mtuFloor)
		}
		s.next, d.spanUnsure = r.end(d.mtuFloor), false
	}
	if s.recovery != nil {
		point.track(d, s).dropGaps(func(g *gap) bool {
			if r := (read{g.from, g.readLength}); g.kind == provisional && r.isSure(d) {
				g.kind, g.from = unseen, r.end(d.mtuFloor)
			}
			return !g.from.Before(g.to)
		})
	}
}

// takeMTU takes what a data packet shows of the path MTU.
func (d *Direction) takeMTU(point *Point, p *decode.Packet, op Trait) {
	if op.Is(Full) && p.Payload != d.fullSize && IsPathMTU(p.Payload) && !p.Has(decode.ICRCWrong) && !d.spoiled {
		if d.fullSize = p.Payload; d.peer != nil && !d.Guessed && d.peer.fullSize != 0 && d.peer.fullSize != d.fullSize {
			d.recordMismatch(point, p.PSN, d.fullSize, d.peer.fullSize, Frames{Packet: cite.Of(p)})
		}
	}
	if p.Payload > d.mtuFloor || d.pathMTU == 0 && op.Is(Full) {
		d.learnMTU(point, p.Payload, op.Is(Full))
	}
}

// stride is what the PSNs of a requester's READs show of its path MTU.
type stride struct {
	suits uint16 // the sum of the path MTUs that suit them all
	times uint8
	psn   bth.PSN // of the first request that showed anything
	shown Frame
}

// noteStride takes a request that comes next after the newest READ. One that only retries the rest of it shows nothing.
func (d *Direction) noteStride(point *Point, p *decode.Packet) {
	r, s := d.reads.newest, &d.reads.stride
	if r.length == unknownLength {
		return
	}
	if TraitOf(p.Opcode).Message == Read && d.pathMTU != 0 && p.PSN.Before(r.end(d.pathMTU)) &&
		int64(p.DMALength) <= int64(r.length)-int64(p.PSN.Sub(r.psn))*int64(d.pathMTU) {
		return
	}
	var suits uint16
	for mtu := uint16(minPathMTU); mtu <= maxPathMTU; mtu *= 2 {
		if r.end(mtu) == p.PSN {
			suits |= mtu
		}
	}
	if suits == 0 || suits == allPathMTUs {
		return
	}
	if s.times == 0 {
		s.suits, s.psn, s.shown = suits, p.PSN, cite.Of(p)
	}
	s.suits, s.times = s.suits&suits, min(s.times+1, habit)
	d.checkStride(point, false)
}

// checkStride holds the stride against the size of the READ data. Too short a one is proof. Too long
// a one may be requests that went missing, unless it is the rule and the responder never gets past it.
func (d *Direction) checkStride(point *Point, stuck bool) {
	if d.reads == nil || d.reads.stride.suits == 0 || d.peer == nil || d.peer.fullSize == 0 {
		return
	}
	s, data := &d.reads.stride, d.peer.fullSize
	own := s.suits & -s.suits
	if own > data || s.suits < data && stuck && s.times > 1 && !d.requests.confirmed.After(s.psn) {
		d.recordMismatch(point, s.psn, own, data, Frames{Packet: s.shown})
	}
}

func (d *Direction) recordMismatch(point *Point, psn bth.PSN, own, other uint16, frames Frames) {
	if !d.troubled().broken {
		d.Record(point, Event{Kind: MTUMismatch, Time: frames.Packet.Time, PSN: psn, Packets: 1, Size: int(own), Passed: int(other), Frames: frames})
		d.hindsight.broken, d.peer.troubled().broken = true, true
	}
}
