package analyze

import (
	"github.com/roce-pcap/roce-pcap/capture"
	"github.com/roce-pcap/roce-pcap/decode"
	"github.com/roce-pcap/roce-pcap/decode/bth"
	"github.com/roce-pcap/roce-pcap/internal/stats"
)

// flowKey names what one host sends to another.
type flowKey struct {
	src, dst decode.Addr
	tunnel   uint32
}

func (k flowKey) route() Route { return Route{Src: k.src.IP(), Dst: k.dst.IP(), Tunnel: k.tunnel} }

// flow is one direction between two hosts. Both directions exist from the first packet of either.
type flow struct {
	key      flowKey
	longest  uint16 // of the frames that nothing had cut
	goodICRC bool
	reverse  *flow
	classes  []classCount

	srcMAC, dstMAC       decode.MAC
	hasMAC, v1, reliable bool
	port                 uint16 // the UDP source port of the first queue pair
	portsDiffer          bool
	badICRC              uint32
	first                capture.FrameID // 0 while it has carried nothing
	queuePairs           uint64
	latest               *half // the queue pair that began last

	time    flowTime
	loop    *flowLoop // nil until a mark or a CNP
	retired *flowSum  // what halves that are gone had counted
}

// half is what one host sends to one queue pair of another: its own requests,
// and its responses to the requests of its peer. The fields that every packet touches
// fill the first two cache lines, and whatever healthy traffic never needs is behind pointers.
type half struct {
	requests  sequence
	frames    uint64
	bytes     uint64
	payload   uint64
	last      int64
	peer      *half
	responses *sequence // the READ data that it carries; nil if none
	id        uint32    // tells halves apart in the history
	sighted   trail     // its latest sightings there
	classKey  classKey
	pathMTU   uint16       // 0 until known
	mtuFloor  uint16       // the path MTU is at least this
	longest   uint16       // of its frames that nothing had cut
	path      uint16       // of a recent packet
	news      decode.Flags // a packet with any of these has more to tell
	lastID    uint16       // the IPv4 ID of the latest packet

	connection bool // it has carried more than CNPs and management datagrams
	timing     bool // timedPSN and timedAt are valid
	recovering bool // its rate has not come back since the last CNP
	pending    pending
	pairedBy   pairedBy
	idVaries   bool // the IPv4 ID has changed from one packet to the next

	flow     *flow
	qp       uint32
	lastPSN  bth.PSN // of the latest answer or datagram
	timedPSN bth.PSN
	timedAt  int64
	messages [messageKinds]uint64

	time    halfTime
	checked uint64
	latency stats.Spread
	reads   *reads // the READs that it asked for; nil if none
	loop    *loop  // nil until a mark or a CNP

	// class indexes the flow's classes, for the latest packet. That one lacks the frames and bytes counted here since classed.
	class     uint8
	classed   struct{ frames, bytes uint64 }
	trouble   *trouble
	start     int64
	port      uint16
	transport bth.Transport
	cm        cmState
	strikes   uint8     // responses in a row that did not suit the guessed peer
	anchors   [2]uint16 // its buckets in the pairing index
	attempts  uint32    // at pairing
}

// pending holds the reasons why a half's next packet has more to do than be counted.
type pending uint8

const (
	doubled     pending = 1 << iota // mirror copies have been seen
	indexed                         // it is in the pairing index
	spanUnsure                      // its newest request is a READ whose span depends on a path MTU not yet seen
	dataInDoubt                     // its READ data has a hole that a new request would settle
	retired
)

func (h *half) has(reason pending) bool { return h.pending&reason != 0 }

// trouble holds the counts that stay zero on a healthy half.
type trouble struct {
	Traffic
	copies    uint64
	incidents []incident
	stray     strayNAK
}

type incident struct {
	kind  EventKind
	count uint64
}

func (h *half) troubled() *trouble {
	if h.trouble == nil {
		h.trouble = &trouble{}
	}
	return h.trouble
}

// begin takes what the first packet says about the half and its flow.
func (h *half) begin(p *decode.Packet) {
	h.start, h.lastID = p.Time, p.IPID
	f := h.flow
	if f.first == 0 {
		f.first, f.srcMAC, f.dstMAC, f.hasMAC = p.Frame, p.SrcMAC, p.DstMAC, p.Has(decode.HasMAC)
	}
	f.v1 = f.v1 || p.Has(decode.V1)
}

// connect makes the half part of a connection. CNPs do not, since they have a source port of their own.
func (h *half) connect(p *decode.Packet) {
	h.connection, h.transport, h.port = true, p.Opcode.Transport(), p.SrcPort
	op, f := traits[p.Opcode], h.flow
	if !op.is(request | reliable) {
		return
	}
	if f.queuePairs == 0 {
		f.port = p.SrcPort
	}
	f.portsDiffer = f.portsDiffer || f.port != p.SrcPort
	f.reliable = f.reliable || op.is(reliable)
	f.queuePairs++
	f.latest = h
}

// expects reports whether p simply carries on from the packets before it, so
// that it can be neither a mirror copy nor the start of another connection.
func (h *half) expects(p *decode.Packet, op trait) bool {
	switch {
	case op.is(request):
		return p.PSN == h.requests.next && h.requests.started
	case op.is(readData):
		return h.responses != nil && p.PSN == h.responses.next
	}
	return h.answersOn(p.PSN) && op.role != cnp
}

// answersOn reports whether psn lies a little beyond that of the half's latest answer or datagram.
func (h *half) answersOn(psn bth.PSN) bool { return uint(psn.Sub(h.lastPSN)-1) < farJump }

// traffic returns everything that the half has counted.
func (h *half) traffic() Traffic {
	var t Traffic
	if h.trouble != nil {
		t = h.trouble.Traffic
	}
	t.Bytes, t.Payload, t.ICRCChecked = h.bytes, h.payload, h.checked
	t.Sends, t.Writes = h.messages[sendMessage], h.messages[writeMessage]
	t.Reads, t.Atomics = h.messages[readMessage], h.messages[atomicMessage]
	return t
}

func (t *Traffic) add(other Traffic) {
	t.Bytes += other.Bytes
	t.Payload += other.Payload
	t.ResentBytes += other.ResentBytes
	t.Sends += other.Sends
	t.Writes += other.Writes
	t.Reads += other.Reads
	t.Atomics += other.Atomics
	t.ResentRequests += other.ResentRequests
	t.ResentResponses += other.ResentResponses
	t.NAKSequence += other.NAKSequence
	t.NAKRNR += other.NAKRNR
	t.NAKFatal += other.NAKFatal
	t.CE += other.CE
	t.CNP += other.CNP
	t.ICRCChecked += other.ICRCChecked
	t.ICRCErrors += other.ICRCErrors
	t.Trimmed += other.Trimmed
}

func (t *Traffic) countNAK(s bth.Syndrome) {
	t.NAKSequence += one(s == bth.NAKSequence)
	t.NAKRNR += one(s.IsRNR())
	t.NAKFatal += one(s.IsFatal())
}

// newHalf returns a half that has seen nothing. Its id orders the halves of a table.
func newHalf(f *flow, qp, id uint32) *half {
	return &half{
		flow: f, qp: qp, id: id, classKey: noClass, mtuFloor: minPathMTU,
		news: decode.ICRCChecked | decode.ICRCWrong | decode.Shortened | decode.Overlay,
	}
}

// roundTrips sums up the times from the half's requests to their answers.
func (h *half) roundTrips() stats.Spread { return h.latency }

// mtu returns the path MTU, or 0 if no packet has shown it.
func (h *half) mtu() uint16 { return h.pathMTU }

// hasRequests reports whether the half has carried any request.
func (h *half) hasRequests() bool { return h.requests.started }

// runUp looks that many PSNs back from the half's newest data. It returns when
// that packet passed and the payload since, if it is still remembered.
func (a *Analyzer) runUp(h *half, back int) (from int64, payload uint64, ok bool) {
	s := &h.requests
	if h.responses != nil && (!s.started || h.responses.sentAt > s.sentAt) {
		s = h.responses
	}
	seen := a.history.latest(h, s.next.Add(-1-back), s.carries())
	if seen == nil {
		return 0, 0, false
	}
	return seen.time, uint64(uint32(h.payload) - seen.payload), true
}
