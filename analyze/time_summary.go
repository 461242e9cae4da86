package analyze

import (
	"math/bits"

	"github.com/roce-pcap/roce-pcap/analyze/internal/account"
	"github.com/roce-pcap/roce-pcap/analyze/internal/storage"
	"github.com/roce-pcap/roce-pcap/internal/capsule"
	"github.com/roce-pcap/roce-pcap/internal/stats"
)

const (
	// fewestACKs is how many answers make a typical time.
	fewestACKs = 8
	// fewestPaced is how much, in units of 256 bytes, must have gone inside messages to make a typical rate.
	fewestPaced = 128 << 10 >> 8
)

// timeSum adds up the accounts of a flow's directions. It may be copied.
type timeSum struct {
	sent, fetched timeShare // of the directions whose data goes their own way; of those that READ theirs
	open          [capsule.Protocols]storage.Open
	granted       bool // the grants of one of them have all arrived
}

type timeShare struct {
	ack        account.Typical
	held, busy int64
}

func (s *timeSum) add(h *direction) {
	a := h.time.account
	if a == nil {
		return
	}
	// A silence is the other end's only if it acknowledged what it was sent, and the connection is still there.
	if upper := h.time.upper; upper != nil && a.Settled() && h.cm != disconnected {
		upper.queue.AddOpen(&s.open)
		s.granted = s.granted || upper.grants
	}
	share := &s.sent
	if h.fetches() {
		share = &s.fetched
	}
	spent := a.SoFar()
	held := spent[account.Paused] + spent[account.Recovery] + spent[account.RNR]
	share.merge(timeShare{a.ACK, held, held + spent[account.Sending] + spent[account.Paced]})
}

func (s *timeShare) merge(other timeShare) {
	s.ack.Merge(other.ack)
	s.held, s.busy = s.held+other.held, s.busy+other.busy
}

// fetches reports whether the direction has asked for more data than it has sent.
func (h *direction) fetches() bool {
	sent, fetched := h.time.account.Moved()
	return fetched > sent
}

// dataSender returns the end of h's connection that sends more data, and h if neither does.
func (h *direction) dataSender() *direction {
	if h.peer != nil && h.peer.payload > h.payload {
		return h.peer
	}
	return h
}

// mover returns the requester that moves most of what the direction sends: itself, or a peer that READs. It may be nil.
func (h *direction) mover() *direction {
	var sent, fetched float32
	if h.time.account != nil {
		sent, _ = h.time.account.Moved()
	}
	if h.peer != nil && h.peer.time.account != nil {
		_, fetched = h.peer.time.account.Moved()
	}
	switch {
	case fetched > sent:
		return h.peer
	case sent > 0:
		return h
	}
	return nil
}

// slowness ranks a connection among those without faults, where not all can be kept. More is worse.
// It rises by one each time that the wait for an answer, past 32 us, grows fourfold.
func (h *direction) slowness() uint64 {
	if m := h.mover(); m != nil && m.time.account.ACK.Count >= fewestACKs {
		return uint64(bits.Len64(uint64(m.time.account.ACK.Value())>>15)+1) / 2
	}
	return 0
}

// timeRow describes the connection of h, which is its dataSender.
func (h *direction) timeRow(start, duration int64) ConnectionTime {
	m := h.mover()
	if m == nil {
		return ConnectionTime{}
	}
	a, edge := m.time.account, h.flow.time.edge
	row := ConnectionTime{
		Time: &Account{}, MessageTime: a.Times, InFlight: stats.Maybe[uint32]{Value: uint32(a.Depth), Known: a.Depth > 0},
		Fetched: m != h, Granted: edge != nil && edge.IsCollective(), ack: a.ACK,
	}
	row.Time.set(a.Close(start, max(duration, 0)))
	if !a.Answered() {
		row.Time.Caveats = []Caveat{NoAnswers}
	}
	return row
}

// timeRow describes the flow, given its own sum and that of the opposite direction.
func (f *flow) timeRow(sum, reverse *timeSum) FlowTime {
	record := f.time.link.Record()
	row := FlowTime{record: record}
	if record.PeakBytes > 0 {
		row.Peak, row.PeakAt = stats.Some(account.Rate(record.PeakBytes)), stats.Some(record.PeakAt)
	}
	if edge := f.time.edge; edge != nil && edge.IsCollective() {
		row.edge, row.granted = edge.Snapshot(), reverse.granted
	}
	if f.time.commands != nil {
		// What a connection that has since ended left open will never complete, and cannot be told from the rest.
		if row.commands = f.time.commands.Clone(); f.retired == nil || f.retired.time.open == (timeSum{}).open {
			row.open = sum.open
		}
	}
	if record.Active == 0 {
		return row
	}
	share := sum.sent
	share.merge(reverse.fetched)
	share.merge(timeShare{held: record.HeldInside, busy: record.HeldInside})
	row.Pace = &Pace{
		Active: max(record.Last-record.First, 0), ACKs: share.ack.Count,
		ACK:            stats.Maybe[int64]{Value: int64(share.ack.Value()), Known: share.ack.Count > 0},
		SlowestRequest: cited(record.SlowestRequest), SlowestAnswer: cited(record.SlowestAnswer),
		Held:    rounded(float64(share.held) / float64(max(share.busy, 1))),
		Routers: [2]int{routers(f.time.ttl), routers(f.reverse.time.ttl)},
	}
	if record.Pace.Count >= fewestPaced {
		row.Pace.Transfer = stats.Some(rounded(8e9 / record.Pace.Value()))
	}
	return row
}

// routers counts those that a packet has passed, if it began with one of the usual TTLs.
func routers(ttl uint8) int {
	for _, start := range [...]uint8{0, 64, 128} {
		if ttl <= start {
			return int(start - ttl)
		}
	}
	return int(255 - ttl)
}
