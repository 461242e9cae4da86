// Package storage times NVMe-oF and RPC-over-RDMA commands from their headers, with no need of the CM exchange.
package storage

import (
	"maps"
	"math/bits"

	"github.com/roce-pcap/roce-pcap/analyze/internal/cite"
	"github.com/roce-pcap/roce-pcap/capture"
	"github.com/roce-pcap/roce-pcap/internal/capsule"
)

// maxOpen bounds the commands that one connection has open. At the bound they are forgotten:
// queues are shallower, so their completions must have been missed.
const maxOpen = 4096

// Queue follows the commands of one connection. The zero value is ready.
type Queue struct {
	open  map[uint32]command
	admin bool

	// A server sends a read's data just before its completion, and fetches a write's with READs.
	// So the time of the transfers can be told without matching memory keys.
	pushing             bool
	fetches             int
	pushFrom, fetchFrom int64
	fetched             int64 // time in READs that no completion has claimed
}

type command struct {
	at       int64
	frame    capture.FrameID
	protocol capsule.Protocol
	kind     capsule.Kind
}

// Call takes a command.
func (q *Queue) Call(h capsule.Header, at int64, frame capture.FrameID) {
	if q.open == nil {
		q.open = map[uint32]command{}
	} else if len(q.open) == maxOpen {
		clear(q.open)
	}
	if q.admin = q.admin || h.AdminQueue; q.admin {
		h.Kind = capsule.Admin
	}
	if h.Endless {
		delete(q.open, h.ID)
		return
	}
	q.open[h.ID] = command{at, frame, h.Protocol, h.Kind}
}

// Forget drops the open commands, after the capture missed packets: a reused ID could complete the wrong one.
func (q *Queue) Forget() {
	clear(q.open)
	q.pushing, q.fetches, q.fetched = false, 0, 0
}

// Open sums up commands that have not completed.
type Open struct {
	Count  int
	Oldest cite.Frame
}

// Merge takes in other's commands.
func (o *Open) Merge(other Open) {
	if o.Count += other.Count; other.Oldest.Before(o.Oldest) {
		o.Oldest = other.Oldest
	}
}

// AddOpen adds the queue's open commands to the sums of their protocols. Admin commands may be slow by design.
func (q *Queue) AddOpen(sums *[capsule.Protocols]Open) {
	for _, c := range q.open {
		if c.kind != capsule.Admin {
			sums[c.protocol].Merge(Open{1, cite.Frame{ID: c.frame, Time: c.at}})
		}
	}
}

// Push takes the start of a WRITE from the server.
func (q *Queue) Push(at int64) {
	if !q.pushing {
		q.pushing, q.pushFrom = true, at
	}
}

// Fetch takes a READ from the server.
func (q *Queue) Fetch(at int64) {
	if q.fetches++; q.fetches == 1 {
		q.fetchFrom = at
	}
}

// Fetched takes the end of a READ's data.
func (q *Queue) Fetched(at int64) {
	if q.fetches > 0 {
		q.fetches, q.fetched, q.fetchFrom = q.fetches-1, q.fetched+max(at-q.fetchFrom, 0), at
	}
}

// Reply takes a completion, and adds its command to the sums. It reports whether it knew the command.
func (q *Queue) Reply(h capsule.Header, at int64, frame capture.FrameID, sums *Sums) bool {
	c, known := q.open[h.ID]
	pushed := q.pushing
	if q.pushing = false; !known || c.protocol != h.Protocol || at < c.at {
		return false
	}
	delete(q.open, h.ID)
	latency, transfer := at-c.at, int64(0)
	if pushed {
		transfer = max(min(at-q.pushFrom, latency), 0)
	} else if c.kind == capsule.Write {
		transfer = min(q.fetched, latency)
		q.fetched -= transfer
	}
	sum := &sums[c.protocol][c.kind]
	if *sum == nil {
		*sum = &Sum{Latencies: map[int64]uint64{}, Min: latency, Max: -1}
	}
	(*sum).add(latency, transfer, h.Failed, cite.Frame{ID: c.frame, Time: c.at}, cite.Frame{ID: frame, Time: at})
	return true
}

// Sums holds what one client asked of one server, by protocol and kind. What it did not ask is nil.
type Sums [capsule.Protocols][capsule.Kinds]*Sum

// Clone returns a copy that later commands leave alone.
func (s *Sums) Clone() *Sums {
	c := *s
	for p := range c {
		for k, sum := range c[p] {
			if sum != nil {
				c[p][k] = new(*sum)
				c[p][k].Latencies = maps.Clone(sum.Latencies)
			}
		}
	}
	return &c
}

// Sum adds up commands of one kind.
type Sum struct {
	Count, Failed uint64
	// Latencies counts them by latency, rounded to within 0.8%: at most 64 entries an octave.
	Latencies map[int64]uint64
	Min, Max  int64
	// Total is the sum of the latencies, and Transfer the part in which data moved.
	Total, Transfer int64
	// Command and Completion are the frames of the slowest.
	Command, Completion cite.Frame
}

func (s *Sum) add(latency, transfer int64, failed bool, command, completion cite.Frame) {
	const keptBits = 7
	shift := max(bits.Len64(uint64(latency))-keptBits, 0)
	s.Latencies[latency>>shift<<shift+1<<shift>>1]++
	s.Count, s.Total, s.Transfer, s.Min = s.Count+1, s.Total+latency, s.Transfer+transfer, min(s.Min, latency)
	if failed {
		s.Failed++
	}
	if latency > s.Max {
		s.Max, s.Command, s.Completion = latency, command, completion
	}
}
