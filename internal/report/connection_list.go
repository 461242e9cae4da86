package report

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/analyze/stats"
	"github.com/roce-pcap/roce-pcap/internal/human"
	"github.com/roce-pcap/roce-pcap/internal/render"
)

// ConnectionList says how to list a report's connections.
type ConnectionList struct {
	// Columns are those of [ColumnNames] to show: the usual ones if it is nil, and every one if it is just "all".
	Columns []string
	// SortBy is a column, which is then shown too. Connections that are equal in it keep their order.
	SortBy  string
	Reverse bool
	Top     uint // the rows to keep; 0 for all
}

// ColumnNames lists the columns that a [ConnectionList] can have.
func ColumnNames() (names []string) {
	for _, column := range listColumns(0) {
		names = append(names, column.name)
	}
	return names
}

// columns returns those that are shown. start is the time from which the start column counts.
func (l ConnectionList) columns(start int64) (shown []listColumn, _ error) {
	all, known, names := listColumns(start), ColumnNames(), l.Columns
	if slices.Equal(names, []string{"all"}) {
		names = known
	}
	for _, column := range all {
		if l.Columns == nil && column.usual {
			names = append(names, column.name)
		}
	}
	if l.SortBy != "" && !slices.Contains(names, l.SortBy) {
		names = append(slices.Clip(names), l.SortBy)
	}
	for _, name := range names {
		i := slices.Index(known, name)
		if i < 0 {
			return nil, fmt.Errorf("no column %q; want one of %s", name, strings.Join(known, ", "))
		}
		shown = append(shown, all[i])
	}
	return shown, nil
}

// Check refuses a column that there is not.
func (l ConnectionList) Check() error {
	_, err := l.columns(0)
	return err
}

// Arrange sorts and cuts the report's connections.
func (l ConnectionList) Arrange(r *Report) {
	if i := slices.Index(ColumnNames(), l.SortBy); i >= 0 {
		listColumns(0)[i].sort(r.Connections)
	}
	if l.Reverse {
		slices.Reverse(r.Connections)
	}
	if all := uint(len(r.Connections)); l.Top > 0 && l.Top < all {
		r.Connections, r.Omitted.Connections = r.Connections[:l.Top], r.Omitted.Connections+uint64(all-l.Top)
	}
}

// Write writes a table with a row for each of the report's connections.
func (l ConnectionList) Write(w io.Writer, r *Report, style render.Style) error {
	columns, err := l.columns(r.Capture.Start.Value)
	if err != nil {
		return err
	}
	table, page := render.Table{Rows: make([][]string, len(r.Connections))}, render.NewPage(style)
	for _, column := range columns {
		heading := column.name
		if column.figure {
			heading = ">" + heading
		}
		addColumn(&table, heading, r.Connections, column.text)
	}
	page.Add(table)
	return page.Print(w)
}

// listColumn is a column of the list of connections.
type listColumn struct {
	name   string // its heading, and what selects it
	usual  bool   // it is shown unless others are asked for
	figure bool
	text   func(*analyze.Connection) string
	// order puts figures from the highest down, with the unknown last, and names from the lowest up.
	order func(x, y *analyze.Connection) int
}

type connection = analyze.Connection

func (column listColumn) sort(connections []connection) {
	order := make([]*connection, len(connections))
	for i := range connections {
		order[i] = new(connections[i])
	}
	slices.SortStableFunc(order, column.order)
	for i, c := range order {
		connections[i] = *c
	}
}

func figureColumn[N int64 | uint64 | float64](name string, usual bool, value func(*connection) stats.Maybe[N], format func(N) string) listColumn {
	rank := func(c *connection) float64 {
		if v := value(c); v.Known {
			return float64(v.Value)
		}
		return -1
	}
	return listColumn{
		name, usual, true, func(c *connection) string { return value(c).Text(format) },
		func(x, y *connection) int { return cmp.Compare(rank(y), rank(x)) },
	}
}

func countColumn(name string, usual bool, value func(*connection) uint64) listColumn {
	return figureColumn(name, usual, func(c *connection) stats.Maybe[uint64] { return stats.Some(value(c)) }, human.Number[uint64])
}

func nameColumn[K cmp.Ordered](name string, usual bool, key func(*connection) K, format string) listColumn {
	return listColumn{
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

// listColumns lists every column. start is the time from which the start column counts.
func listColumns(start int64) []listColumn {
	columns := []listColumn{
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
		{"start", false, true, func(c *connection) string { return ExactSeconds(c.Start - start) }, func(x, y *connection) int { return cmp.Compare(x.Start, y.Start) }},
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

// ExactSeconds writes a time since the first frame to the nanosecond.
func ExactSeconds(ns int64) string {
	sign := ""
	if ns < 0 {
		sign, ns = "-", -ns
	}
	return fmt.Sprintf("%s%d.%09d", sign, ns/1e9, ns%1e9)
}
