package scenario

import (
	"math"

	"github.com/roce-pcap/roce-pcap/decode/bth"
)

const never = math.MaxInt64

// side is an end of the path, and the direction of the packets that leave it.
type side uint8

const (
	near side = iota
	far
)

// host is one address.
type host struct {
	side      side
	number    uint16
	nextQP    uint32
	nextID    uint16
	datagrams int64 // sent from its management queue pair
}

// endpoint is one queue pair.
type endpoint struct {
	*world
	flow    *Flow
	class   *Class
	host    *host
	peer    *endpoint
	side    side
	qp      uint32
	srcPort uint16
	mtu     int

	requester requester
	responder responder
	pace      pacer
	cnpAt     int64 // the earliest time for another CNP

	connected, failed bool
	queued            bool  // at its link
	wakeAt            int64 // of the earliest wake-up that is set
	onWake            func()

	sends, arrived uint64   // packets sent, and the latest of them to reach the peer
	latest         []uint64 // for each hop between points, the highest upstream frame that crossed it
}

// readyAt returns when the endpoint next has something to send, or never.
func (e *endpoint) readyAt() int64 {
	if !e.connected || e.failed {
		return never
	}
	return min(e.responder.readyAt(), max(e.requester.readyAt(), e.pace.sendAt))
}

// wake queues the endpoint at its link now, or sets a time to.
func (e *endpoint) wake() {
	if e.queued {
		return
	}
	switch at := e.readyAt(); {
	case at <= e.now:
		e.links[e.side].enqueue(e)
	case at != never && (e.wakeAt <= e.now || at < e.wakeAt):
		e.wakeAt = at
		e.at(at, e.onWake)
	}
}

// next returns the packet to send now, if there still is one. Responses go first.
func (e *endpoint) next() *packet {
	var p *packet
	switch {
	case e.readyAt() > e.now:
		return nil
	case e.responder.readyAt() <= e.now:
		p = e.responder.response()
	default:
		p = e.requester.request()
	}
	if p.kind&Data != 0 {
		e.pace.sent(e.now, p.length())
	}
	return p
}

func (e *endpoint) receive(p *packet) {
	if p.kind&Transport != 0 {
		e.ledger.Reordered += one(p.serial < p.from.arrived)
		p.from.arrived = max(p.from.arrived, p.serial)
	}
	if p.tos&ecnMask == ce && p.kind&Data != 0 && !e.flow.NoCNP && e.now >= e.cnpAt {
		e.cnpAt = e.now + cnpInterval
		cnp := e.newPacket(CNPs)
		cnp.opcode = bth.CNP
		e.launch(cnp)
	}
	switch {
	case e.failed:
	case p.kind == CM:
		e.manage(p.cm)
	case p.kind == Requests:
		e.responder.receive(p)
	case p.kind != CNPs:
		e.requester.receive(p)
	case !e.flow.IgnoreCNP:
		e.pace.notified(e.now)
	}
	e.wake()
}

// connect begins the connection, from its near end.
func (e *endpoint) connect() {
	if e.flow.Setup != OutOfBand {
		e.sendCM(bth.CMRequest)
		return
	}
	e.connected, e.peer.connected = true, true
	e.wake()
	e.peer.wake()
}

// manage takes the next step of the handshake. A lost message is not sent again.
func (e *endpoint) manage(received bth.CMKind) {
	switch {
	case received == bth.CMRequest && e.flow.Setup == Rejected:
		e.sendCM(bth.CMReject)
	case received == bth.CMRequest:
		e.sendCM(bth.CMReply)
	case received == bth.CMReply:
		e.sendCM(bth.CMReadyToUse)
		e.connected = true
	case received == bth.CMReadyToUse:
		e.connected = true
	}
}

func (e *endpoint) sendCM(kind bth.CMKind) {
	p := e.newPacket(CM)
	p.opcode, p.cm, p.payload = bth.SendOnly|bth.Opcode(bth.UD), kind, bth.MADSize
	p.seq = e.host.datagrams
	e.host.datagrams++
	e.launch(p)
}

// link is the wire that one side's hosts share. Endpoints take turns, a packet each.
type link struct {
	*world
	waiting  fifo[*endpoint]
	busy     bool
	resumeAt int64 // the end of a pause
	onFree   func()
}

// frameGap is what a frame takes on the wire beyond its captured bytes: FCS, preamble and gap.
const frameGap = 24

func (l *link) enqueue(e *endpoint) {
	e.queued = true
	l.waiting.push(e)
	l.kick()
}

func (l *link) kick() {
	if !l.busy {
		l.busy = true
		l.at(l.now, l.onFree)
	}
}

func (l *link) transmit() {
	for l.waiting.len() > 0 && l.now >= l.resumeAt {
		e := l.waiting.pop()
		p := e.next()
		e.queued = false
		e.wake()
		if p != nil {
			l.at(l.now+wireTime(p.length()+frameGap, float64(l.Speed)), l.onFree)
			l.launch(p)
			return
		}
	}
	l.busy = false
}

// pause replaces the running pause timer.
func (l *link) pause(duration int64) {
	l.resumeAt = l.now + duration
	l.at(l.resumeAt, l.kick)
}
