package report

import (
	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/decode/bth"
)

// Trace holds the packets of one PSN space around one fault.
type Trace struct {
	Point string
	// Finding is an index into Report.Findings, or -1.
	Finding int
	// Route and DestQP are those of the requests.
	analyze.Route
	DestQP uint32
	// Event is the fault as this point saw it; nil if it took another point to show it.
	Event   *analyze.Event
	Packets []TracePacket
}

// TraceKind tells the packets of a [Trace] apart.
type TraceKind int

// The kinds, in the order of a legend.
const (
	TraceData TraceKind = iota
	TraceReadRequest
	TraceACK
	TraceLate
	TraceResend
	TraceNAK
	TraceKinds // their number
)

// TracePacket is one mark in a plot of PSN against time.
type TracePacket struct {
	Time  int64
	PSN   bth.PSN
	Kind  TraceKind
	Frame uint64
	// Note is set on the frames that prove the fault.
	Note string
}
