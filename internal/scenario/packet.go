package scenario

import "github.com/roce-pcap/roce-pcap/decode/bth"

// The ECN field (RFC 3168 section 5).
const (
	notECT  = 0
	ect0    = 2
	ce      = 3
	ecnMask = 3
)

const initialTTL = 64

// packet is one transmission on its way along the path.
type packet struct {
	from   *endpoint
	kind   Kind
	serial uint64 // its place among its sender's packets

	opcode     bth.Opcode
	syndrome   bth.Syndrome
	cm         bth.CMKind
	ackRequest bool
	payload    int
	msn        int
	ipID       uint16

	// Valid for transport packets.
	space     *requester // whose PSN it carries
	message   message
	seq, span int64 // span is the sequence numbers that a request takes
	again     bool  // it was sent before
	acked     int64 // how far its requester had got when it sent this request
	mends     loss

	// What the path changes.
	tos, pcp, ttl    uint8
	step             int // hops crossed
	router           int // the last routed hop, from 1
	corrupt, trimmed bool
	dropped          bool
	lostOn           int        // the step at which it was dropped
	seen             []sighting // by point, in the order it passes them

	onArrival func()
}

// newPacket returns a packet from e with its markings set.
func (e *endpoint) newPacket(kind Kind) *packet {
	p := e.allocate()
	e.sends++
	p.from, p.kind, p.serial, p.ttl = e, kind, e.sends, initialTTL
	p.tos, p.pcp = e.class.DSCP<<2, e.class.PCP
	if kind == CNPs {
		p.tos, p.pcp = e.class.CNPDSCP<<2, e.class.CNPPCP
	}
	if !e.class.NotECT {
		p.tos |= ect0
	}
	if !e.flow.ConstantID {
		e.host.nextID++
		p.ipID = e.host.nextID
	}
	return p
}

// allocate returns a blank packet, reusing one that has arrived if it can.
func (w *world) allocate() *packet {
	if n := len(w.spare); n > 0 {
		p := w.spare[n-1]
		w.spare = w.spare[:n-1]
		clear(p.seen)
		*p = packet{seen: p.seen, onArrival: p.onArrival}
		return p
	}
	p := &packet{seen: make([]sighting, len(w.Points))}
	p.onArrival = func() { w.arrive(p) }
	return p
}

// clone returns a copy that no point has seen yet.
func (w *world) clone(p *packet) *packet {
	twin := w.allocate()
	seen, onArrival := twin.seen, twin.onArrival
	*twin = *p
	twin.seen, twin.onArrival, twin.mends = seen, onArrival, loss{}
	return twin
}

// remaining returns the bytes of the message from this packet on.
func (p *packet) remaining() int {
	return p.message.bytes - int(p.seq-p.message.first)*p.from.mtu
}

func (p *packet) isNAK() bool { return p.kind == ACKs && !p.syndrome.IsACK() }

// srcPort returns the UDP source port. ConnectX cards send CNPs from port 0.
func (p *packet) srcPort() uint16 {
	if p.kind == CNPs {
		return 0
	}
	return p.from.srcPort
}
