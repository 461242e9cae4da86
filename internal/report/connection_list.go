package report

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/analyze/stats"
	"github.com/roce-pcap/roce-pcap/internal/human"
	"github.com/roce-pcap/roce-pcap/internal/render"
)

// ConnectionColumn is a column of the list of connections.
type ConnectionColumn struct {
	// Name is its heading, and what selects it.
	Name string
	// Usual says that it is shown unless others are asked for.
	Usual  bool
	figure bool
	text   func(*analyze.Connection) string
	// order puts figures from the highest down, with the unknown last, and names from the lowest up.
	order func(x, y *analyze.Connection) int
}

type connection = analyze.Connection

func figureColumn[N int64 | uint64 | float64](name string, usual bool, value func(*connection) stats.Maybe[N], format func(N) string) ConnectionColumn {
	rank := func(c *connection) float64 {
		if v := value(c); v.Known {
			return float64(v.Value)
		}
		return -1
	}
	return ConnectionColumn{
		name, usual, true, func(c *connection) string { return value(c).Text(format) },
		func(x, y *connection) int { return cmp.Compare(rank(y), rank(x)) },
	}
}

func countColumn(name string, usual bool, value func(*connection) uint64) ConnectionColumn {
	return figureColumn(name, usual, func(c *connection) stats.Maybe[uint64] { return stats.Some(value(c)) }, human.Number[uint64])
}

func nameColumn[K cmp.Ordered](name string, usual bool, key func(*connection) K, format string) ConnectionColumn {
	return ConnectionColumn{
		name, usual, false, func(c *connection) string { return fmt.Sprintf(format, key(c)) },
		func(x, y *connection) int { return cmp.Compare(key(x), key(y)) },
	}
}

func meanOf(s stats.Spread) stats.Maybe[int64] {
	return stats.Maybe[int64]{Value: s.Mean(), Known: s.Count > 0}
}

func limitOf(c *connection) string {
	if c.Time == nil {
		return "-"
	}
	return string(c.Time.Limit)
}

// ConnectionColumns lists every column. start is the time from which the start column counts.
func ConnectionColumns(start int64) []ConnectionColumn {
	columns := []ConnectionColumn{
		{"src", true, false, func(c *connection) string { return c.Src.String() }, func(x, y *connection) int { return x.Src.Compare(y.Src) }},
		{"dst", true, false, func(c *connection) string { return c.Dst.String() }, func(x, y *connection) int { return x.Dst.Compare(y.Dst) }},
		{
			"src-qp", false, false, func(c *connection) string {
				return c.SrcQP.Text(func(qp uint32) string { return fmt.Sprintf("%#x", qp) })
			},
			func(x, y *connection) int { return cmp.Compare(x.SrcQP.Value, y.SrcQP.Value) },
		},
		nameColumn("qp", true, func(c *connection) uint32 { return c.DstQP }, "%#x"),
		nameColumn("sport", true, func(c *connection) uint16 { return c.SrcPort }, "%d"),
		nameColumn("transport", false, func(c *connection) string { return c.Transport }, "%s"),
		figureColumn("mtu", false, func(c *connection) stats.Maybe[int64] {
			return stats.Maybe[int64]{Value: int64(c.PathMTU.Value), Known: c.PathMTU.Known}
		}, human.Number[int64]),
		{"start", false, true, func(c *connection) string { return secondsText(c.Start - start) }, func(x, y *connection) int { return cmp.Compare(x.Start, y.Start) }},
		figureColumn("duration", false, func(c *connection) stats.Maybe[int64] { return stats.Some(c.Duration) }, human.Duration),
		countColumn("frames", false, func(c *connection) uint64 { return c.Frames }),
		figureColumn("bytes", true, func(c *connection) stats.Maybe[uint64] { return stats.Some(c.Payload) }, human.Bytes[uint64]),
		countColumn("messages", false, func(c *connection) uint64 { return c.Sends + c.Writes + c.Reads + c.Atomics }),
		figureColumn("goodput", true, func(c *connection) stats.Maybe[float64] { return c.Goodput }, human.Rate),
		figureColumn("ack", true, func(c *connection) stats.Maybe[int64] { return meanOf(c.ACKLatency) }, human.Duration),
		figureColumn("message-time", true, func(c *connection) stats.Maybe[int64] { return meanOf(c.MessageTime) }, human.Duration),
		figureColumn("in-flight", false, func(c *connection) stats.Maybe[uint64] {
			return stats.Maybe[uint64]{Value: uint64(c.InFlight.Value), Known: c.InFlight.Known}
		}, human.Number[uint64]),
		countColumn("resent", true, func(c *connection) uint64 { return c.ResentRequests + c.ResentResponses }),
		countColumn("naks", false, func(c *connection) uint64 { return c.NAKSequence + c.NAKRNR + c.NAKFatal }),
		countColumn("ce", false, func(c *connection) uint64 { return c.CE }),
		countColumn("cnp", false, func(c *connection) uint64 { return c.CNP }),
		nameColumn("limit", true, limitOf, "%s"),
	}
	for _, state := range analyze.States() {
		columns = append(columns, figureColumn(string(state), false, func(c *connection) stats.Maybe[float64] {
			if c.Time == nil || c.Time.Duration == 0 {
				return stats.Maybe[float64]{}
			}
			return stats.Some(float64(c.Time.Of(state)) / float64(c.Time.Duration))
		}, func(share float64) string { return fmt.Sprintf("%.0f%%", 100*share) }))
	}
	return columns
}

// Sort puts connections in the column's order. Equal ones keep theirs.
func (col ConnectionColumn) Sort(connections []analyze.Connection) {
	order := make([]*connection, len(connections))
	for i := range connections {
		order[i] = new(connections[i])
	}
	slices.SortStableFunc(order, col.order)
	for i, c := range order {
		connections[i] = *c
	}
}

// ConnectionTable has a row for each connection.
func ConnectionTable(connections []analyze.Connection, columns []ConnectionColumn) render.Table {
	table := render.Table{Rows: make([][]string, len(connections))}
	for _, col := range columns {
		if table.Columns = append(table.Columns, col.Name); col.figure {
			table.Columns[len(table.Columns)-1] = ">" + col.Name
		}
		for i := range connections {
			table.Rows[i] = append(table.Rows[i], col.text(&connections[i]))
		}
	}
	return table
}
