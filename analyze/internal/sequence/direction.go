// Package sequence follows the PSNs of one connection, and says what became of each gap and why each resend came.
//
// A connection is two paired values of [Direction]. They share nothing with any other connection.
package sequence

import (
	"slices"
	"time"

	"github.com/roce-pcap/roce-pcap/analyze/internal/cite"
	"github.com/roce-pcap/roce-pcap/decode"
	"github.com/roce-pcap/roce-pcap/decode/bth"
	"github.com/roce-pcap/roce-pcap/internal/stats"
)

// Point is what the tracker must know of the capture point, and where it leaves what it finds for the caller to take.
type Point struct {
	// Excerpt says that frames were left out on purpose.
	Excerpt bool
	// End is when the capture ends, for [Direction.Finish].
	End int64
	// Paused reports whether flow control held a priority for most of [from, to).
	Paused func(priority stats.Maybe[uint8], from, to int64) bool

	Events    []Event
	RoundTrip stats.Maybe[int64] // that the latest packet completed
	// PausedStalls counts the stalls that gave no event, since a pause covered most of them.
	PausedStalls uint64
}

// Direction is what one host sends to one queue pair of another: its own requests,
// and its responses to the requests of its peer. Whatever healthy traffic never needs is behind pointers.
type Direction struct {
	requests  stream
	history   history
	peer      *Direction
	responses *stream // the READ data that it carries; nil if none
	pathMTU   uint16  // 0 until known
	mtuFloor  uint16  // the path MTU is at least this
	fullSize  uint16  // the payload of its own FIRST and MIDDLE packets
	lastID    uint16  // the IPv4 ID of the latest packet

	idVaries    bool // the IPv4 ID has changed from one packet to the next
	timing      bool // timedPSN and timedAt are valid
	spanUnsure  bool // its newest request is a READ whose span depends on a path MTU not yet seen
	dataInDoubt bool // its READ data has a gap that a new request would settle
	afterRead   bool // its latest request was a new READ
	unreliable  bool
	refused     bool // a fatal NAK has ended it
	spoiled     bool // the present packet is corrupted or trimmed
	missed      bool // the capture is known to have missed some of it

	// Guessed says that its peer was found by PSN alone, and is still being checked.
	Guessed bool
	// Answered says that the capture holds reliable traffic in return, between the same hosts.
	Answered bool
	// Priority is that of its latest packet's tag.
	Priority stats.Maybe[uint8]

	lastPSN  bth.PSN // of the latest answer or datagram
	timedPSN bth.PSN
	timedAt  int64

	latency   *stats.Spread // nil until the first round trip
	reads     *reads        // the READs that it asked for; nil if none
	hindsight *hindsight    // nil until something is out of order
	start     int64
}

const (
	// FarJump is the most PSNs that a connection is believed to skip or go back
	// by: 256 MiB at the largest path MTU. A new connection that reuses the
	// queue pair's number starts further away 99 times in 100.
	FarJump = 1 << 16
	// reuseIdle is the least that it takes to tear a queue pair down and connect it again.
	reuseIdle = int64(100 * time.Millisecond)
	// leastPacketTime, in nanoseconds, is below what any card takes for a packet of one queue pair.
	leastPacketTime = 10
	// deepestResend is how many acknowledged packets a lost ACK is believed to bring back.
	deepestResend = 1024
)

// New returns a direction that has seen nothing.
func New() Direction { return Direction{mtuFloor: minPathMTU} }

// Add follows a packet that is no mirror copy. novel says that this point had not seen it before.
func (d *Direction) Add(point *Point, p *decode.Packet) (mark Mark, novel bool) {
	if d.history.count == 0 {
		d.start, d.lastID = p.Time, p.IPID
	}
	switch op := TraitOf(p.Opcode); {
	case op.Is(Request):
		mark, novel = d.request(point, p, op)
	case op.Is(ReadData):
		mark = d.readData(point, p, op)
	case op.Is(Answer):
		d.lastPSN = p.PSN
		d.answer(point, p)
	case isMRCData(p.Opcode):
		mark = d.followMRC(point, p)
	case p.Opcode != bth.CNP:
		d.lastPSN, novel = p.PSN, !p.IsManagement()
	}
	d.Remember(p)
	return mark, novel
}

// Spoil takes a packet that its receiver will throw away, as the cause of the NAK that will name it.
func (d *Direction) Spoil(point *Point, p *decode.Packet, kind Kind) {
	known := cause{kind: kind, from: p.PSN, to: p.PSN.Add(1), packets: 1, packet: cite.Of(p), size: p.Size}
	op := TraitOf(p.Opcode)
	d.spoiled = true
	if s := d.streamOf(op); s != nil && op.Is(Reliable) {
		point.track(d, s).remember(known)
		return
	}
	d.Record(point, known.event())
}

// streamOf returns the started stream that such a packet belongs to, or nil.
func (d *Direction) streamOf(op Trait) *stream {
	switch {
	case op.Is(Request) && d.requests.started:
		return &d.requests
	case op.Is(ReadData):
		return d.responses
	}
	return nil
}

// Expects reports whether p simply carries on from the packets before it, so
// that it can be neither a mirror copy nor the start of another connection.
func (d *Direction) Expects(p *decode.Packet) bool {
	if op := TraitOf(p.Opcode); op.Is(Request | ReadData) {
		s := d.streamOf(op)
		return s != nil && p.PSN == s.next
	}
	return d.answersOn(p.PSN) && p.Opcode != bth.CNP
}

// answersOn reports whether psn lies a little beyond that of the direction's latest answer or datagram.
func (d *Direction) answersOn(psn bth.PSN) bool { return uint(psn.Sub(d.lastPSN)-1) < FarJump }

// StartsOver reports whether p belongs to a new connection with the same queue pair number.
func (d *Direction) StartsOver(p *decode.Packet, newPort bool) bool {
	op, s := TraitOf(p.Opcode), &d.requests
	if op.Is(Answer | ReadData) {
		return d.peer != nil && d.peer.requests.started && d.peer.isFar(p)
	}
	if !op.Is(Request) || !s.started {
		return false
	}
	if d.isFar(p) || newPort && d.isBeyond(p.PSN) {
		return true
	}
	// Programs that always start at PSN 0 land close by. Take them for new only
	// where the old connection had nothing left to resend.
	finished := !op.Is(Reliable) || s.acknowledged && !s.confirmed.Before(s.next)
	if !finished || p.Time-d.history.back(0).Time < reuseIdle {
		return false
	}
	return newPort || p.PSN == 0 && s.next.Sub(0) > deepestResend || p.PSN == s.first && d.reusesPSN(p) != nil
}

// isFar reports whether a packet lies too far from the direction's requests for the capture to have missed the way there.
func (d *Direction) isFar(p *decode.Packet) bool {
	if !d.isBeyond(p.PSN) {
		return false
	}
	s := &d.requests
	jump, blank := float64(p.PSN.Sub(s.next)), p.Time-s.sentAt
	if jump < 0 || blank <= 0 {
		return true
	}
	if blank < reuseIdle {
		return jump*leastPacketTime > float64(blank)
	}
	// By now it could be either. A capture that stalled finds the sender about where its rate has taken it.
	expected := float64(d.history.count) * float64(blank) / float64(max(s.sentAt-d.start, 1))
	return jump < expected/2 || jump > 2*expected
}

// isBeyond reports whether a PSN lies well outside what the direction's requests have taken.
func (d *Direction) isBeyond(psn bth.PSN) bool {
	s := &d.requests
	low, high := s.next, s.next
	if s.acknowledged && s.confirmed.Before(low) {
		low = s.confirmed
	}
	low, high = d.widen(low, high)
	return low.Sub(psn) > FarJump || psn.Sub(high) > FarJump
}

// HasRequests reports whether the direction has carried any request.
func (d *Direction) HasRequests() bool { return d.requests.started }

// PathMTU returns the connection's path MTU, or 0 if nothing has shown it.
func (d *Direction) PathMTU() uint16 { return d.pathMTU }

// RoundTrips sums up the times from the direction's requests to their answers.
func (d *Direction) RoundTrips() stats.Spread {
	if d.latency == nil {
		return stats.Spread{}
	}
	return *d.latency
}

// TakeResends returns the requests and the READ data that were found to be resent since the last call.
func (d *Direction) TakeResends() (requests, readData Resends) {
	take := func(s *stream) (r Resends) {
		if s != nil && s.recovery != nil {
			r, s.resent = s.resent, Resends{}
		}
		return r
	}
	return take(&d.requests), take(d.responses)
}

// Detach makes a copy of a direction one that can be finished without disturbing the original. peer is the copy of its peer, or nil.
func (d *Direction) Detach(peer *Direction) {
	d.peer, d.requests = peer, d.requests.clone()
	if d.hindsight != nil {
		d.hindsight = new(*d.hindsight)
		d.hindsight.held = slices.Clone(d.hindsight.held)
		for i, e := range d.hindsight.held {
			d.hindsight.held[i] = new(*e)
		}
	}
	if d.responses != nil {
		responses := d.responses.clone()
		d.responses = &responses
	}
}
