package analyze

import (
	"slices"
	"time"

	"github.com/roce-pcap/roce-pcap/decode"
	"github.com/roce-pcap/roce-pcap/decode/bth"
)

const (
	// farJump is the most PSNs that a connection is believed to skip or go back
	// by: 256 MiB at the largest path MTU. A new connection that reuses the
	// queue pair's number starts further away 99 times in 100.
	farJump = 1 << 16
	// reuseIdle is the least that it takes to tear a queue pair down and connect it again.
	reuseIdle = int64(100 * time.Millisecond)
	// deepestResend is how many acknowledged packets a lost ACK is believed to bring back.
	deepestResend = 1024
)

// open starts the half of a packet. It returns nil if the table is full.
func (a *Analyzer) open(p *decode.Packet) *half {
	if a.isFull() {
		return nil
	}
	return a.table.put(a.table.flow(p), p.DestQP)
}

func (a *Analyzer) isFull() bool {
	limit := 2 * a.options.MaxConnections
	return a.table.used >= limit || len(a.table.order) >= limit
}

// startsOver reports whether p belongs to a new connection with the half's queue pair number.
func (h *half) startsOver(p *decode.Packet, op trait) bool {
	if op.is(answer | readData) {
		return h.peer != nil && h.peer.requests.started && h.peer.isFar(p.PSN)
	}
	s := &h.requests
	if !op.is(request) || !s.started {
		return false
	}
	if h.isFar(p.PSN) {
		return true
	}
	// Programs that always start at PSN 0 land close by. Take them for new only
	// where the old connection had nothing left to resend.
	finished := !op.is(reliable) || s.acknowledged && !s.confirmed.Before(s.next)
	if !finished || p.Time-h.last < reuseIdle {
		return false
	}
	return p.SrcPort != h.port || p.PSN == 0 && s.next.Sub(0) > deepestResend
}

// isFar reports whether a PSN lies well outside what the half's requests have taken.
func (h *half) isFar(psn bth.PSN) bool {
	s := &h.requests
	low, high := s.next, s.next
	if s.acknowledged && s.confirmed.Before(low) {
		low = s.confirmed
	}
	low, high = h.widen(low, high)
	return low.Sub(psn) > farJump || psn.Sub(high) > farJump
}

// reopen ends the half's connection and starts a new one under the same name.
func (a *Analyzer) reopen(h *half) *half {
	a.retire(h)
	if peer := h.peer; peer != nil && peer != h {
		a.table.put(peer.flow, peer.qp)
	}
	return a.table.put(h.flow, h.qp)
}

// retire closes the half and its peer for good, keeping only their sums.
// The caller replaces them in the table, or compacts it.
func (a *Analyzer) retire(h *half) {
	ends := h.ends()
	for _, end := range ends {
		a.finish(end, a.clock.latest)
		a.pairing.forget(end)
	}
	for _, end := range ends {
		f := end.flow
		if f.retired == nil {
			f.retired = &flowSum{}
		}
		f.retired.add(end)
		end.countClass()
		end.closeEpisode(f.loop)
		if f.latest == end {
			f.latest = nil
		}
		a.holes -= end.requests.openHoles() + end.responses.openHoles()
		end.pending |= retired
	}
	a.book.closed.add(h)
}

// ends returns the half, and its peer if it has one.
func (h *half) ends() []*half {
	if h.peer == nil || h.peer == h {
		return []*half{h}
	}
	return []*half{h, h.peer}
}

// Expire closes the connections that have been silent since before the given
// time, in nanoseconds since 1970. Their counts and events stay in the result.
// Calling it now and then keeps memory bounded over days.
func (a *Analyzer) Expire(before int64) {
	for _, h := range a.table.halves {
		if !h.has(retired) && !slices.ContainsFunc(h.ends(), func(end *half) bool { return end.last >= before }) {
			a.retire(h)
		}
	}
	a.table.compact()
	a.expireHandshakes(before)
}
