package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/internal/human"
)

const connectionsShown = 10

func writeConnections(page *Page, r *analyze.Result) {
	shown := page.RowsShown(len(r.Connections), connectionsShown)
	if shown == 0 {
		return
	}
	title := "Connections"
	if uint64(shown) < r.Totals.Connections {
		title = fmt.Sprintf("Connections (the worst %d of %s)", shown, human.Number(r.Totals.Connections))
	}
	page.Heading(title)
	rows := make([][]string, shown)
	for i, c := range r.Connections[:shown] {
		latency := "-"
		if c.ACKLatency.Count > 0 {
			latency = human.Duration(c.ACKLatency.Mean())
		}
		rows[i] = []string{
			c.Name(), queuePairsOf(&c), operationsOf(&c), c.PathMTU.Text(human.Number[int]),
			c.Throughput.Text(human.Rate), c.Goodput.Text(human.Rate), latency,
			human.Number(c.ResentRequests + c.ResentResponses), incidentsOf(&c),
		}
	}
	page.Table([]string{"Requester -> responder", "QPs", "Messages", ">MTU", ">Rate", ">Goodput", ">ACK in", ">Resent", "Events"}, rows)
}

func queuePairsOf(c *analyze.Connection) string {
	source := "?"
	if c.SrcQP.Known {
		source = fmt.Sprintf("%#x", c.SrcQP.Value)
	}
	s := fmt.Sprintf("%s/%#x", source, c.DstQP)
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
