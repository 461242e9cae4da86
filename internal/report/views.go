package report

import (
	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/decode/bth"
)

// ViewsPart is what only some views need. It costs a second look at the
// inputs, so it is filled in on demand and is no part of the JSON.
type ViewsPart struct {
	// Files are the first inputs, and MoreFiles counts the rest.
	Files     []File  `json:"-"`
	MoreFiles int     `json:"-"`
	Traces    []Trace `json:"-"`
	// NoTraces says why some or all of the traces are missing.
	NoTraces string `json:"-"`
}

// File identifies an input, so that a reader can tell that they hold the same one.
type File struct {
	Name   string
	Size   int64
	SHA256 string
	// Unhashed says why there is no hash.
	Unhashed string
}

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
