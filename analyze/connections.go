package analyze

import (
	"cmp"
	"slices"

	"github.com/roce-pcap/roce-pcap/analyze/internal/sequence"
	"github.com/roce-pcap/roce-pcap/decode/bth"
	"github.com/roce-pcap/roce-pcap/internal/stats"
)

// connections keeps the worst of the connections that it is shown, and counts them all.
type connections struct {
	limit         int
	rows          []rankedConnection
	floor         rank // once rows has been cut, what a newcomer must beat
	cut           bool
	count, paired uint64
}

type rankedConnection struct {
	rank
	row *Connection
}

// rank orders connections and flows: the broken first, then by what faults cost, then the slow, the busy and the early.
type rank struct {
	broken, resent, faults, slow, marks, bytes uint64
	start                                      int64
}

func (r rank) compare(other rank) int {
	return cmp.Or(cmp.Compare(other.broken, r.broken), cmp.Compare(other.resent, r.resent), cmp.Compare(other.faults, r.faults),
		cmp.Compare(other.slow, r.slow), cmp.Compare(other.marks, r.marks), cmp.Compare(other.bytes, r.bytes), cmp.Compare(r.start, other.start))
}

func (r *rank) addTraffic(t Traffic) {
	r.resent += t.ResentRequests + t.ResentResponses
	r.marks += t.CE + t.CNP
	r.bytes += t.Bytes
}

func (r *rank) addEvents(kind EventKind, count uint64) {
	r.broken += one(kind.breaks())
	r.faults += count * one(kind.isFault())
}

// add takes the connection of a direction, whose open questions must be settled.
func (c *connections) add(h *direction) {
	if peer := h.peer; peer != nil && peer.requestRank() > h.requestRank() {
		h = peer
	}
	if !h.connection && h.peer == nil {
		return
	}
	c.count++
	c.paired += one(h.peer != nil)
	h = h.dataSender()
	r := rank{slow: h.slowness(), start: h.began()}
	for _, end := range h.ends() {
		r.bytes += end.bytes
		if end.trouble != nil {
			r.addTraffic(end.trouble.Traffic)
			for _, i := range end.trouble.incidents {
				r.addEvents(i.kind, i.count)
			}
		}
	}
	if c.cut && r.compare(c.floor) > 0 {
		return
	}
	if c.rows = append(c.rows, rankedConnection{r, h.row()}); len(c.rows)/2 >= c.limit {
		c.sort()
	}
}

// merge takes another shard's connections.
func (c *connections) merge(other *connections) {
	c.rows, c.count, c.paired = append(c.rows, other.rows...), c.count+other.count, c.paired+other.paired
}

// began returns the time of the connection's first packet, or else of the CM message that set it up.
func (h *direction) began() int64 {
	start := h.last
	for _, end := range h.ends() {
		if end.frames > 0 {
			start = min(start, end.start)
		}
	}
	return start
}

// requestRank is higher on the side of a connection that sent more requests.
func (h *direction) requestRank() uint64 {
	rank := one(h.seq.HasRequests())
	for _, count := range h.messages[sequence.Send:] {
		rank += count
	}
	return rank
}

func (c *connections) sort() {
	slices.SortStableFunc(c.rows, func(x, y rankedConnection) int {
		if order := x.compare(y.rank); order != 0 {
			return order
		}
		return cmp.Or(x.row.Compare(y.row.Route), cmp.Compare(x.row.DstQP, y.row.DstQP))
	})
	if len(c.rows) > c.limit {
		c.rows, c.cut = slices.Delete(c.rows, c.limit, len(c.rows)), true
		c.floor = c.rows[c.limit-1].rank
	}
}

func (c *connections) list() []Connection {
	c.sort()
	rows := make([]Connection, len(c.rows))
	for i, ranked := range c.rows {
		rows[i] = *ranked.row
	}
	return rows
}

func (h *direction) row() *Connection {
	c := &Connection{
		Route: h.flow.key.route(), Transport: transportName(h.transport), DstQP: h.qp, SrcPort: h.port,
		PairedBy: [...]string{byGuess: "psn", byPSN: "psn", byCM: "cm"}[h.pairedBy],
		CM:       [...]string{connected: "connected", disconnected: "disconnected"}[h.cm],
		PathMTU:  stats.Maybe[int]{Value: int(h.seq.PathMTU()), Known: h.seq.PathMTU() != 0},
		Start:    h.began(),
	}
	if h.peer != nil {
		c.SrcQP = stats.Some(h.peer.qp)
	}
	last := h.last
	for _, end := range h.ends() {
		if end.frames > 0 {
			last = max(last, end.last)
		}
		c.Frames += end.frames
		c.add(end.traffic())
		c.ACKLatency.Merge(end.seq.RoundTrips())
		if end.trouble == nil {
			continue
		}
		for _, i := range end.trouble.incidents {
			if c.Incidents == nil {
				c.Incidents = map[EventKind]uint64{}
			}
			c.Incidents[i.kind] += i.count
		}
	}
	c.Duration = last - c.Start
	c.Throughput, c.Goodput = stats.BitRate(c.Bytes, c.Duration), stats.BitRate(c.Payload-min(c.ResentBytes, c.Payload), c.Duration)
	c.ConnectionTime = h.timeRow(c.Start, c.Duration)
	return c
}

func transportName(t bth.Transport) string {
	if slices.Contains([]bth.Transport{bth.RC, bth.XRC, bth.UC, bth.UD, bth.RD, bth.MRC}, t) {
		return t.String()
	}
	return "other"
}
