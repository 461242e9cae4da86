package sequence

import (
	"github.com/roce-pcap/roce-pcap/analyze/internal/cite"
	"github.com/roce-pcap/roce-pcap/decode/bth"
	"github.com/roce-pcap/roce-pcap/internal/stats"
)

// Kind says what happened.
type Kind string

// The kinds of event, which package analyze documents.
const (
	Loss              Kind = "loss"
	Reordering        Kind = "reordering"
	Timeout           Kind = "timeout"
	NoResponse        Kind = "no-response"
	BlackHole         Kind = "black-hole"
	NotReady          Kind = "rnr"
	FatalNAK          Kind = "fatal-nak"
	Corrupted         Kind = "corrupted"
	Trimmed           Kind = "trimmed"
	CaptureMiss       Kind = "capture-miss"
	UnexplainedGap    Kind = "unexplained-gap"
	OpenGap           Kind = "open-gap"
	UnexplainedResend Kind = "unexplained-resend"
	SpuriousResend    Kind = "spurious-resend"
	Stall             Kind = "stall"
	Unanswered        Kind = "unanswered"
	ProtocolError     Kind = "protocol-error"
	MTUMismatch       Kind = "mtu-mismatch"
)

// Detail tells events of one kind apart.
type Detail string

// The details, which package analyze documents.
const (
	Selective   Detail = "selective"
	AtLeast     Detail = "at-least"
	HalfMessage Detail = "half-message"
	PlainWrite  Detail = "plain-write"
	NoRetry     Detail = "no-retry"
	LongFrames  Detail = "long-frames"
	OnMRC       Detail = "mrc"
)

// Side places a fault on the affected packet's way. It is empty if unknown.
type Side string

// The sides of a capture point.
const (
	Before Side = "before"
	After  Side = "after"
)

// Event is one settled question. Its fields are those of analyze.Event, but for the first two.
type Event struct {
	// On carried the affected packets. If Opposite, it only tells of them: they went the other way, to a queue pair that is not known.
	On       *Direction
	Opposite bool

	Kind                                   Kind
	Detail                                 Detail
	Side                                   Side
	Time                                   int64
	PSN                                    bth.PSN
	Response, Unreliable, Paused, Answered bool
	Packets                                uint64
	Cost
	ToNAK, ToRecover, Wait stats.Maybe[int64]
	Size, Passed, Code     int
	Frames                 Frames

	// certain says of a timeout that no NAK could have come, and of a late packet that it was no resend.
	certain bool
}

func (e Event) of(d *Direction) Event {
	e.On = d
	return e
}

// Cost is what a fault made the endpoints do.
type Cost struct{ NAKs, Rounds, Resent, ResentBytes uint64 }

// Add adds another cost.
func (c *Cost) Add(other Cost) {
	c.NAKs += other.NAKs
	c.Rounds += other.Rounds
	c.Resent += other.Resent
	c.ResentBytes += other.ResentBytes
}

// Frames are the frames that prove an event.
type Frames struct{ Packet, Gap, NAK, Resend, Proof Frame }

// Frame names a frame, unless its ID is 0, and says when it passed.
type Frame = cite.Frame

// Mark says where a packet stood in its stream.
type Mark uint8

// The marks. A packet in order has none.
const (
	AfterGap Mark = 1 << iota
	Resent
	Late
)

// Resends counts packets that were sent again, and their payload.
type Resends struct{ Packets, Bytes uint64 }

// one counts a condition.
func one(condition bool) uint64 {
	if condition {
		return 1
	}
	return 0
}
