// Package logs reads what NCCL, UCX, perftest, SPDK and the kernel print when RDMA fails.
//
// A log is read once, as a stream. Only lines that hold one of the formats' phrases are parsed,
// and lines that say the same are kept as one [Event], so memory does not follow the log's size.
package logs

import (
	"net/netip"
	"time"

	"github.com/roce-pcap/roce-pcap/internal/settings"
	"github.com/roce-pcap/roce-pcap/internal/stats"
)

// Kind says what a line reports.
type Kind string

// The kinds of event.
const (
	Completion  Kind = "completion"  // a work request failed, with a Status
	Connect     Kind = "connect"     // a QP or its address could not be set up
	Socket      Kind = "socket"      // the TCP connection that sets up the QPs failed
	Retrying    Kind = "retrying"    // a set-up step failed, and will be tried again
	Module      Kind = "module"      // a cable or transceiver is faulty
	LinkDown    Kind = "link-down"   // a port lost its link
	Slot        Kind = "slot"        // the PCIe slot gives too little power or bandwidth
	Bus         Kind = "bus"         // the card's PCIe link had an error that was not corrected
	Health      Kind = "health"      // the card or its firmware failed
	Verbs       Kind = "verbs"       // the host could not make a QP, a queue or a memory region
	Fallback    Kind = "fallback"    // the job sends its data over TCP sockets
	Consequence Kind = "consequence" // follows from an earlier failure, as a flush does
	Unknown     Kind = "unknown"     // a warning with no known meaning
)

// Event stands for the lines that report one thing of one host, device and peer. Its other fields are the first line's.
type Event struct {
	// Format is the program that printed it.
	Format string `json:"format"`
	// Kind says what it reports.
	Kind Kind `json:"kind"`
	// Status is the ibv_wc_status of a failed completion.
	Status Status `json:"status,omitempty"`
	// Reason is the log's own words for any other failure.
	Reason string `json:"reason,omitempty"`
	// Host printed the line; empty if the log does not say.
	Host string `json:"host,omitempty"`
	// Device is its RDMA device, netdev or PCI address.
	Device string `json:"device,omitempty"`
	// Local is its GID, as an IPv4 address where the GID is IPv4-mapped.
	Local netip.Addr `json:"local,omitzero"`
	// Peer is the GID of the other end.
	Peer netip.Addr `json:"peer,omitzero"`
	// Socket is the peer's address for TCP set-up, often on another network.
	Socket netip.Addr `json:"socket,omitzero"`
	// QP is the local queue pair.
	QP stats.Maybe[uint32] `json:"qp"`
	// PeerQP is the queue pair of the other end.
	PeerQP stats.Maybe[uint32] `json:"peer_qp"`
	// InfiniBand says that the port is not RoCE.
	InfiniBand bool `json:"infiniband,omitempty"`
	// NeverWorked says that nothing had completed before the failure.
	NeverWorked bool `json:"never_worked,omitempty"`
	// Time is the line's timestamp, in the log's own zone.
	Time time.Time `json:"time,omitzero"`
	// File is the log.
	File string `json:"file"`
	// Line is the number of the first such line, from 1.
	Line int `json:"line"`
	// Quote is that line.
	Quote string `json:"quote"`
	// Count is the number of such lines.
	Count uint64 `json:"count"`
}

// Digest is what the logs read so far say. The zero value is ready to use.
type Digest struct {
	// Files counts the logs.
	Files int `json:"files"`
	// Lines counts their lines.
	Lines uint64 `json:"lines"`
	// Events are in the order read.
	Events []*Event `json:"events"`
	// Omitted counts the lines that came when Events was full.
	Omitted uint64 `json:"omitted_lines"`
	// Settings are those that the programs printed, such as NCCL_IB_TC.
	Settings []settings.Setting `json:"-"`
	// Sockets names the host behind each TCP set-up address that a program printed as its own.
	Sockets map[netip.Addr]string `json:"-"`
}
