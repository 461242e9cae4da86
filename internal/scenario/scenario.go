// Package scenario makes seeded RoCE traffic whose truth is known.
//
// A [Scenario] is a path with hosts at either end and capture points along it:
//
//	near hosts - Hops[0] - Points[0] - Hops[1] - ... - Points[n-1] - Hops[n] - far hosts
//
// Forward runs from near to far. The hosts are discrete-event models of RC
// endpoints, so NAKs, resends and CNPs follow from what the hops do to the
// packets. The package knows nothing of the analyzer that it is used to test.
package scenario

import "time"

// Gbps is the unit of rates, which are in bits per second.
const Gbps = 1_000_000_000

// Scenario describes one run. The same value always gives the same frames.
type Scenario struct {
	Seed   uint64
	Flows  []Flow
	Hops   []Hop // one more than Points
	Points []Point
	// Speed is the rate of the link that each side's hosts share; 100 Gb/s if zero.
	Speed uint64
	// Duration, if set, is when hosts stop posting work. What is under way runs to its end.
	Duration time.Duration
	// Isolated lets a fault with OneIn above 1 strike a PSN space only after
	// its first acknowledgement and once it has got over the fault before, so
	// that each fault can be told from the next.
	Isolated bool
}

// Flow is a group of like connections.
type Flow struct {
	Connections int // 1 if zero
	// Near and Far number the hosts that the connections are spread over, from
	// 1 to 65,535. Each is host 1 if empty.
	Near, Far []int
	// Work is what the near end requests, and Back what the far end does.
	Work, Back Work
	// The first connection begins at Start, and each other one Stagger after the last.
	Start, Stagger time.Duration

	Style   Style
	MTU     int  // path MTU; 1024 if zero
	UC      bool // unreliable: SEND and WRITE only, set up out of band, and nothing comes back
	Setup   Setup
	PSN     FirstPSN
	SrcPort uint16 // if zero, each connection derives its own

	IPv6       bool
	ConstantID bool   // the IPv4 ID is always 0
	VLAN       uint16 // untagged if zero
	// Class marks both ends' packets, unless FarClass is set. [Lossless] if nil.
	Class, FarClass *Class

	// Timeout is n in the ACK timeout of 4.096 us x 2^n; 14 if zero. The eighth timeout in a row is fatal.
	Timeout int
	// AckDelay holds an ACK back, so that later ones merge with it.
	AckDelay time.Duration
	// OutOfOrder makes responders keep early WRITE packets and send no NAK.
	OutOfOrder bool
	// Selective makes them keep early WRITE packets too, but send a NAK for each packet that is still
	// missing NAKDelay after a later one. Requesters resend only that packet. The cards' own wire form is not public.
	Selective bool
	NAKDelay  time.Duration
	// Adaptive, if set, is the first wait of a card's own timer. It doubles with each try, up to the ACK timeout.
	Adaptive time.Duration

	NoCNP     bool // receivers do not answer CE marks
	IgnoreCNP bool // senders do not slow down
}

// Work is what one end of a connection asks of the other. With no Ops it asks nothing.
type Work struct {
	Ops []Op // each message is one of these, at random
	// A message has Size bytes, or a random number up to MaxSize if that is larger.
	Size, MaxSize int
	Messages      int           // if zero, as many as fit in the scenario's Duration
	Depth         int           // messages outstanding at once; 4 if zero
	Gap           time.Duration // least time between messages
	Rate          uint64        // of each connection's data; the link's if zero
	// NotReadyOneIn is how often a SEND finds no receive buffer; never if zero.
	NotReadyOneIn int
	// RefuseAt is the message, from 1, that draws a remote access error.
	RefuseAt int
}

// Op is an RDMA operation.
type Op uint8

// The operations.
const (
	Write Op = iota
	Send
	Read
	Atomic
)

// Style picks between behaviours on which implementations differ.
type Style uint8

const (
	// ConnectX retries a READ at the first gap, answers a partial retry from
	// FIRST, and sends no sequence NAK after an RNR NAK.
	ConnectX Style = iota
	// SoftRoCE retries a READ only on a response beyond it, answers a partial
	// retry from MIDDLE, and uses a source port for each direction.
	SoftRoCE
)

// Setup is how a connection begins.
type Setup uint8

// The ways to begin.
const (
	OutOfBand Setup = iota // nothing on the wire
	Handshake              // CM request, reply and ready-to-use
	Rejected               // a CM request that is refused
)

// FirstPSN is where requesters start counting.
type FirstPSN uint8

// The starting points.
const (
	RandomPSN  FirstPSN = iota
	NearWrap            // within 200 of the wrap
	AlwaysZero          // as NCCL does, which makes connections look alike
)

// Class is the marking of a host's packets.
type Class struct {
	DSCP, PCP       uint8
	CNPDSCP, CNPPCP uint8
	NotECT          bool
}

// Lossless returns the usual marking: DSCP 26 on priority 3, CNPs at 48 on 6, all ECN-capable.
func Lossless() *Class { return &Class{DSCP: 26, PCP: 3, CNPDSCP: 48, CNPPCP: 6} }

// Hop is a stretch of the path.
type Hop struct {
	Delay            time.Duration
	Jitter           time.Duration // at most this much more, without changing the order
	Routed           bool          // lowers the TTL and rewrites the MAC addresses
	Forward, Reverse Lane
}

// Lane is one direction of a hop.
type Lane struct {
	Faults []Fault
	Queue  Queue
	// Pause is flow control against this lane's senders. The point just before
	// the lane sees the frames, and they act directly on the hosts' link.
	Pause Pause
	// DCBX, if not zero, has that point see an LLDP frame that announces PFC on
	// these priorities (bit p is priority p) and RoCE on the lowest of them.
	DCBX uint8
}

// Queue is a bottleneck. Its thresholds are in bytes, and off if zero. CNPs bypass it.
type Queue struct {
	Rate       uint64 // no queue if zero
	MarkAbove  int    // the chance of a CE mark rises from here to certainty at four times this
	PauseAbove int    // sends XOFF, and XON once half has drained
	DropAbove  int
}

// Pause describes a lane's pause frames, which its queue or a timetable sets off.
type Pause struct {
	Priority uint8 // 3 if zero
	Global   bool  // 802.3x instead of PFC
	Ignored  bool  // the hosts keep sending
	// If For is set, a pause that long begins at From, and Repeats more times, one each Every.
	From, For, Every time.Duration
	Repeats          int
}

// Fault does one thing to the packets that meet all its conditions.
type Fault struct {
	Do Action
	To uint8         // the new value, for SetDSCP and SetPCP
	By time.Duration // how late, for Reorder

	Kinds       Kind          // every kind if zero
	Above       int           // only frames of more bytes
	SrcPort     uint16        // only this UDP source port
	OddPSN      bool          // only every second packet of each PSN space
	From, Until time.Duration // only in this time; no end if Until is zero
	OneIn       int           // at random, one in this many; all if zero
	Burst       int           // packets in a row each time
	Limit       int           // at most this many packets
}

// Action is what a fault does.
type Action uint8

// The actions.
const (
	Drop Action = iota
	Reorder
	Duplicate
	Corrupt
	SetDSCP
	SetPCP
	ClearECN
	MarkCE
	Trim // to 256 bytes, with DSCP 11
)

// Kind is a set of kinds of packet.
type Kind uint8

// The kinds of packet.
const (
	Requests      Kind = 1 << iota
	ReadResponses      // with data
	ACKs               // NAKs and atomic acknowledgements too
	CNPs
	CM

	Data      = Requests | ReadResponses
	Transport = Data | ACKs
)

// Point is a place where frames are captured.
type Point struct {
	Name   string
	Offset time.Duration // of its clock
	Drift  float64       // of its clock, in parts per million
	// From and Until bound the capture, in true time; no end if Until is zero.
	From, Until time.Duration
	Snap        int // bytes kept of each frame; all if zero
	// Faults are the capture's own, and leave the traffic alone: Drop misses a
	// frame, and Duplicate records it twice.
	Faults []Fault
}

// Hosts returns the host numbers 1 to n.
func Hosts(n int) []int {
	hosts := make([]int, n)
	for i := range hosts {
		hosts[i] = i + 1
	}
	return hosts
}

// Path returns n healthy hops. Those at the ends are short cables, and the others routed.
func Path(n int) []Hop {
	hops := make([]Hop, n)
	for i := range hops {
		hops[i] = Hop{Delay: 2 * time.Microsecond, Jitter: 200 * time.Nanosecond, Routed: true}
	}
	hops[0] = Hop{Delay: 300 * time.Nanosecond}
	hops[n-1] = hops[0]
	return hops
}
