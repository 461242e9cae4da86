package analyze

import (
	"slices"

	"github.com/roce-pcap/roce-pcap/decode"
)

// open starts the direction of a packet. It returns nil if the table is full.
func (a *Analyzer) open(p *decode.Packet) *direction {
	if a.tableFull() {
		return nil
	}
	return a.table.put(a.table.flow(p), p.DestQP)
}

// reopen ends the direction's connection and starts a new one under the same name.
func (a *Analyzer) reopen(h *direction) *direction {
	a.retire(h)
	if peer := h.peer; peer != nil && peer != h {
		a.table.put(peer.flow, peer.qp)
	}
	return a.table.put(h.flow, h.qp)
}

// retire closes the direction and its peer for good, keeping only their sums.
// The caller replaces them in the table, or compacts it.
func (a *Analyzer) retire(h *direction) {
	ends := h.ends()
	a.finish(h, a.clock.latest)
	for _, end := range ends {
		a.pairing.forget(end)
		f := end.flow
		if f.retired == nil {
			f.retired = &flowSum{}
		}
		f.retired.add(end)
		end.countClass()
		end.loop.CloseEpisode(f.loop)
		if f.latest == end {
			f.latest = nil
		}
		end.pending |= retired
	}
	a.log.closed.add(h)
}

// ends returns the direction, and its peer if it has one.
func (h *direction) ends() []*direction {
	if h.peer == nil || h.peer == h {
		return []*direction{h}
	}
	return []*direction{h, h.peer}
}

// Expire closes the connections that have been silent since before the given
// time, in nanoseconds since 1970. Their counts and events stay in the result.
// Calling it now and then keeps memory bounded over days.
func (a *Analyzer) Expire(before int64) {
	for _, h := range a.table.directions {
		if !h.has(retired) && !slices.ContainsFunc(h.ends(), func(end *direction) bool { return end.last >= before }) {
			a.retire(h)
		}
	}
	a.table.compact()
	a.expireHandshakes(before)
}
