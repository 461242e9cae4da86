package analyze

import (
	"github.com/roce-pcap/roce-pcap/decode/bth"
	"github.com/roce-pcap/roce-pcap/internal/stats"
)

// EventKind says what happened.
type EventKind string

// The kinds of event. No resend is charged to more than one.
const (
	Loss              EventKind = "loss"
	Reordering        EventKind = "reordering"
	Timeout           EventKind = "timeout"
	NoResponse        EventKind = "no-response"
	BlackHole         EventKind = "black-hole"
	NotReady          EventKind = "rnr"
	FatalNAK          EventKind = "fatal-nak"
	Corrupted         EventKind = "corrupted"
	Trimmed           EventKind = "trimmed"
	CaptureMiss       EventKind = "capture-miss"
	UnexplainedGap    EventKind = "unexplained-gap"
	OpenGap           EventKind = "open-gap" // its answer lies past the end, or on a queue pair that could not be paired
	UnexplainedResend EventKind = "unexplained-resend"
	ConnectRejected   EventKind = "connect-rejected"
	ConnectUnanswered EventKind = "connect-unanswered"
	ConnectRetried    EventKind = "connect-retried" // it went through in the end, or was a disconnect
	SpuriousResend    EventKind = "spurious-resend" // the timer fired although every copy was answered
	Stall             EventKind = "stall"           // Wait is how long; it ended if ToRecover is known
	Unanswered        EventKind = "unanswered"      // at the end, for too long to be in flight, but no proven stall
	ProtocolError     EventKind = "protocol-error"  // a new request took a used PSN
	MTUMismatch       EventKind = "mtu-mismatch"    // Size is the path MTU of the event's source, and Passed the other's
)

// Detail tells events of one kind apart. Most have none.
type Detail string

// The details.
const (
	Selective   Detail = "selective"    // only the missing packets were resent
	AtLeast     Detail = "at-least"     // the gap was longer, but the capture misses packets too
	HalfMessage Detail = "half-message" // a message stopped half-way
	PlainWrite  Detail = "plain-write"  // the RNR NAK was for a request that takes no receive buffer
	NoRetry     Detail = "no-retry"     // the refused request was never sent again
	LongFrames  Detail = "long-frames"  // no frame of full size was captured, though messages had several
	OnMRC       Detail = "mrc"
	Disconnect  Detail = "disconnect"
	Connect     Detail = "connect"
)

// Side places a fault on the affected packet's way. It is empty if unknown.
type Side string

// The sides of a capture point.
const (
	Before Side = "before"
	After  Side = "after"
)

// Event is one fault or doubt. Its Route and DestQP are those of the affected
// packets; DestQP is 0 where only their NAK was seen.
type Event struct {
	Kind   EventKind `json:"kind"`
	Detail Detail    `json:"detail,omitempty"`
	Side   Side      `json:"side,omitempty"`
	Time   int64     `json:"time_ns"`
	Route
	DestQP uint32 `json:"dest_qp"`
	// PeerQP is the destination queue pair of the opposite direction.
	PeerQP stats.Maybe[uint32] `json:"peer_qp"`
	// SrcPort is the UDP source port of the affected packets, and 0 if none of them was seen.
	SrcPort uint16 `json:"src_port,omitempty"`
	// TTL is the hop limit with which the latest packet of that direction passed, and 0 if there was none.
	TTL uint8   `json:"ttl,omitempty"`
	PSN bth.PSN `json:"psn"`
	// Response says that the packets were READ data or atomic results, not requests.
	Response bool `json:"response,omitempty"`
	// Unreliable says that the transport never resends.
	Unreliable bool `json:"unreliable,omitempty"`
	// Paused says that flow control held the link during the wait.
	Paused bool `json:"paused,omitempty"`
	// Answered says, of a timeout, that the answer had already passed this point.
	Answered bool `json:"answered,omitempty"`

	// Packets counts those affected, as far as this point can see.
	Packets uint64 `json:"packets"`
	Cost
	// ToNAK runs from the lost packet, or the gap it left, to the NAK or READ
	// retry; ToRecover from there to the proof of delivery. Wait is the
	// silence before a resend, or what an RNR NAK asked for.
	ToNAK     stats.Maybe[int64] `json:"to_nak_ns"`
	ToRecover stats.Maybe[int64] `json:"to_recover_ns"`
	Wait      stats.Maybe[int64] `json:"wait_ns"`

	// Size is that of the affected packet from its IP header on. Of a black hole it
	// is the largest that was resent, and Passed is that of a smaller one which got through.
	Size   int `json:"size,omitempty"`
	Passed int `json:"passed_size,omitempty"`
	// Code is a fatal NAK's syndrome or a reject's reason.
	Code   int         `json:"code,omitempty"`
	Frames EventFrames `json:"frames"`
}

// Cost is what a fault made the endpoints do.
type Cost struct {
	NAKs        uint64 `json:"naks"` // READ retries among them
	Rounds      uint64 `json:"rounds"`
	Resent      uint64 `json:"resent"`
	ResentBytes uint64 `json:"resent_bytes"`
}

// EventFrames are the frames that prove an event.
type EventFrames struct {
	Packet FrameRef `json:"packet,omitzero"` // the affected packet itself
	Gap    FrameRef `json:"gap,omitzero"`    // the first packet past a gap
	NAK    FrameRef `json:"nak,omitzero"`    // or the READ retry, or the reject
	Resend FrameRef `json:"resend,omitzero"`
	Proof  FrameRef `json:"proof,omitzero"` // what showed delivery
}

// Tally sums up the events of one kind in one flow.
type Tally struct {
	Count       uint64 `json:"count"`
	Connections uint64 `json:"connections"`
	Packets     uint64 `json:"packets"`
	// How many of the events had that Side, or had the flag of the same name.
	Before     uint64 `json:"before"`
	After      uint64 `json:"after"`
	Response   uint64 `json:"response"`
	Unreliable uint64 `json:"unreliable"`
	Paused     uint64 `json:"paused"`
	Answered   uint64 `json:"answered"`
	// Details counts the events by their Detail.
	Details map[Detail]uint64 `json:"details,omitempty"`
	Cost
	ToNAK     stats.Spread `json:"to_nak_ns"`
	ToRecover stats.Spread `json:"to_recover_ns"`
	Wait      stats.Spread `json:"wait_ns"`
	// First is the earliest event, and Worst the one that cost most.
	First Event `json:"first"`
	Worst Event `json:"worst"`
}
