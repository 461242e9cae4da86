package analyze

import (
	"github.com/roce-pcap/roce-pcap/analyze/internal/dcqcn"
	"github.com/roce-pcap/roce-pcap/analyze/internal/sequence"
	"github.com/roce-pcap/roce-pcap/decode"
	"github.com/roce-pcap/roce-pcap/decode/bth"
)

// direction is what one host sends to one queue pair of another. Two that are paired make a connection.
// The fields that every packet touches come first, and whatever healthy traffic never needs is behind pointers.
type direction struct {
	frames   uint64
	bytes    uint64
	payload  uint64
	last     int64
	classKey classKey
	longest  uint16       // of its frames that nothing had cut
	news     decode.Flags // a packet with any of these has more to tell

	connection bool // it has carried more than CNPs and management datagrams
	recovering bool // its rate has not come back since the last CNP
	pending    pending
	pairedBy   pairedBy
	qp         uint32
	flow       *flow
	peer       *direction

	seq  sequence.Direction
	time directionTime

	messages [sequence.MessageKinds]uint64
	checked  uint64
	loop     *dcqcn.Direction // nil until a mark or a CNP
	trouble  *trouble
	start    int64
	// class indexes the flow's classes, for the latest packet. That one lacks the frames and bytes counted here since classed.
	classed struct{ frames, bytes uint64 }
	class   uint8

	ttl       uint8 // of a recent packet
	port      uint16
	transport bth.Transport
	cm        cmState
	strikes   uint8     // responses in a row that did not suit the guessed peer
	anchors   [2]uint16 // its buckets in the pairing index
	attempts  uint32    // at pairing
	commID    uint32    // of its sender, if CM made it
	id        uint32    // orders the directions of a table
}

// pending holds the reasons why a direction's next packet has more to do than be counted.
type pending uint8

const (
	indexed pending = 1 << iota // it is in the pairing index
	retired
)

func (h *direction) has(reason pending) bool { return h.pending&reason != 0 }

// trouble holds the counts that stay zero on a healthy direction.
type trouble struct {
	Traffic
	cutHeaders uint64 // frames that end before their AETH or RETH
	incidents  []incident
	unclaimed  sequence.NAK // valid if its frame is set
}

type incident struct {
	kind  EventKind
	count uint64
}

func (h *direction) troubled() *trouble {
	if h.trouble == nil {
		h.trouble = &trouble{}
	}
	return h.trouble
}

// begin takes what the first packet says about the direction and its flow.
func (h *direction) begin(p *decode.Packet) {
	h.start = p.Time
	f := h.flow
	f.directions++
	if f.first == 0 {
		f.first, f.srcMAC, f.dstMAC, f.hasMAC = p.Frame, p.SrcMAC, p.DstMAC, p.Has(decode.HasMAC)
	}
	f.v1 = f.v1 || p.Has(decode.V1)
}

// vendorTransport stands for a manufacturer's own opcodes.
const vendorTransport bth.Transport = 0xe0

// connect makes the direction part of a connection. CNPs do not, since they have a source port of their own.
func (h *direction) connect(p *decode.Packet) {
	h.connection, h.transport, h.port = true, p.Opcode.Transport(), p.SrcPort
	if h.transport == bth.MRC && !p.Opcode.IsMRC() {
		h.transport = vendorTransport
	}
	op, f := traits[p.Opcode], h.flow
	if !op.Is(sequence.Request | sequence.Reliable) {
		return
	}
	if f.queuePairs == 0 {
		f.port = p.SrcPort
	}
	f.portsDiffer = f.portsDiffer || f.port != p.SrcPort
	f.reliable = f.reliable || op.Is(sequence.Reliable)
	f.queuePairs++
	f.latest = h
}

// traffic returns everything that the direction has counted.
func (h *direction) traffic() Traffic {
	var t Traffic
	if h.trouble != nil {
		t = h.trouble.Traffic
	}
	t.Bytes, t.Payload, t.ICRCChecked = h.bytes, h.payload, h.checked
	messages := &h.messages
	t.Sends, t.Writes = messages[sequence.Send], messages[sequence.Write]
	t.Reads, t.Atomics = messages[sequence.Read], messages[sequence.Atomic]
	return t
}

// newDirection returns a direction that has seen nothing. Its id orders the directions of a table.
func newDirection(f *flow, qp, id uint32) *direction {
	return &direction{
		flow: f, qp: qp, id: id, classKey: noClass, seq: sequence.New(),
		news: decode.ICRCChecked | decode.ICRCWrong | decode.Shortened | decode.Overlay,
	}
}

// classify takes what a packet shows of its direction, before it is counted.
func (h *direction) classify(p *decode.Packet, op trait, trimmed bool) {
	if h.ttl = p.TTL; h.frames == 0 {
		h.begin(p)
	}
	if !h.connection && op.role != cnp && !p.IsManagement() {
		h.connect(p)
	}
	if key := classKeyOf(p, op, trimmed); key != h.classKey {
		h.countClass()
		h.class, h.classKey = h.flow.class(key, p), key
	}
	if p.Flags&h.news&(decode.ICRCChecked|decode.ICRCWrong) == decode.ICRCChecked {
		h.news, h.flow.goodICRC = h.news&^decode.ICRCChecked, true
	}
	if p.Length > h.longest && !p.Has(decode.Shortened) {
		h.longest, h.flow.longest = p.Length, max(h.flow.longest, p.Length)
	}
}

// count adds a packet to the sums that every packet touches.
func (h *direction) count(p *decode.Packet) {
	h.frames++
	h.bytes += uint64(p.Size)
	h.payload += uint64(p.Payload)
	h.last = p.Time
	if p.Has(decode.ICRCChecked) {
		h.checked++
	}
}
