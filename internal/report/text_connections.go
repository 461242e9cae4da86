package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/internal/human"
	"github.com/roce-pcap/roce-pcap/internal/render"
)

const connectionsShown = 10

// worstOf titles a table that may hold only the first of all its rows.
func worstOf(title string, shown int, all uint64) string {
	if uint64(shown) < all {
		return fmt.Sprintf("%s (the worst %s of %s)", title, human.Number(shown), human.Number(all))
	}
	return title
}

// connectionColumn is one column of the table of connections, in the media that have room for it.
type connectionColumn struct {
	heading string
	media   render.Medium
	cell    func(*analyze.Connection) string
}

func connectionColumns() []connectionColumn {
	const all = render.Terminal | render.Browser
	events := func(kind analyze.EventKind) func(*analyze.Connection) string {
		return func(c *analyze.Connection) string { return human.Number(c.Incidents[kind]) }
	}
	return slices.Concat([]connectionColumn{
		{"Data from -> to", all, func(c *analyze.Connection) string { return c.Name() }},
		{"QPs", all, QueuePairs},
		{"Port", all, sourcePortOf},
		{"Messages", render.Terminal, operationsOf},
		{"<MTU", render.Terminal, func(c *analyze.Connection) string { return c.PathMTU.Text(human.Number[int]) }},
		{">Losses", render.Browser, events(analyze.Loss)},
		{">Timeouts", render.Browser, events(analyze.Timeout)},
		{"<Rate", all, func(c *analyze.Connection) string { return c.Throughput.Text(human.Rate) }},
		{"<Goodput", all, func(c *analyze.Connection) string { return c.Goodput.Text(human.Rate) }},
		{">ACK in", all, func(c *analyze.Connection) string { return meanOf(c.ACKLatency).Text(human.Duration) }},
		{">Resent", all, func(c *analyze.Connection) string { return human.Number(c.ResentRequests + c.ResentResponses) }},
	}, accountColumns(), []connectionColumn{
		{">CE", render.Browser, func(c *analyze.Connection) string { return human.Number(c.CE) }},
		{">CNPs", render.Browser, func(c *analyze.Connection) string { return human.Number(c.CNP) }},
		{"<MTU", render.Browser, func(c *analyze.Connection) string { return c.PathMTU.Text(human.Number[int]) }},
		{"Messages", render.Browser, operationsOf},
		{"Events", all, incidentsOf},
	})
}

// accountColumns give each state's share of a connection's time. A terminal has bars instead.
func accountColumns() []connectionColumn {
	columns := []connectionColumn{{"Limit", render.Browser, limitOf}}
	for _, state := range analyze.States() {
		columns = append(columns, connectionColumn{">" + string(state), render.Browser, func(c *analyze.Connection) string {
			if c.Time == nil {
				return "-"
			}
			return human.Percent(c.Time.Of(state), c.Time.Duration)
		}})
	}
	return columns
}

func writeConnections(page *render.Page, r *analyze.Result, at string) {
	rows := r.Connections[:page.RowsShown(len(r.Connections), connectionsShown)]
	if len(rows) == 0 {
		return
	}
	table := render.Table{Rows: make([][]string, len(rows))}
	for i := range rows {
		table.Plots = append(table.Plots, ConnectionPlot(&rows[i]))
	}
	for _, column := range connectionColumns() {
		if page.In(column.media) {
			addColumn(&table, column.heading, rows, column.cell)
		}
	}
	if page.In(render.Browser) {
		table = table.Filled("-", "0", "0%")
	}
	page.Heading(worstOf("Connections"+at, len(rows), r.Totals.Connections))
	page.Add(table)
}

func addColumn(table *render.Table, heading string, rows []connection, cell func(*connection) string) {
	table.Columns = append(table.Columns, heading)
	for i := range rows {
		table.Rows[i] = append(table.Rows[i], cell(&rows[i]))
	}
}

// sourcePortOf gives the UDP source port, which picks the path. RoCEv1 has none.
func sourcePortOf(c *analyze.Connection) string {
	if c.SrcPort == 0 {
		return "-"
	}
	return fmt.Sprint(c.SrcPort)
}

// QueuePairs writes a connection's two queue pairs, its sender's first.
func QueuePairs(c *analyze.Connection) string {
	s := fmt.Sprintf("?/%#x", c.DstQP)
	if c.SrcQP.Known {
		s = fmt.Sprintf("%#x/%#x", c.SrcQP.Value, c.DstQP)
	}
	if c.Transport != "RC" {
		s += " " + c.Transport
	}
	return s
}

func operationsOf(c *analyze.Connection) string {
	var parts []string
	for i, count := range []uint64{c.Writes, c.Reads, c.Sends, c.Atomics} {
		if count > 0 {
			parts = append(parts, human.Number(count)+" "+[]string{"WRITE", "READ", "SEND", "atomic"}[i])
		}
	}
	return cmp.Or(strings.Join(parts, ", "), "-")
}

func incidentsOf(c *analyze.Connection) string {
	var parts []string
	for _, kind := range slices.Sorted(maps.Keys(c.Incidents)) {
		parts = append(parts, fmt.Sprintf("%s %s", human.Number(c.Incidents[kind]), kind))
	}
	if c.CE > 0 {
		parts = append(parts, human.Number(c.CE)+" CE")
	}
	if c.CM != "" {
		parts = append(parts, "CM "+c.CM)
	}
	return cmp.Or(strings.Join(parts, ", "), "-")
}
