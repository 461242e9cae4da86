package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/internal/human"
	"github.com/roce-pcap/roce-pcap/internal/render"
	"github.com/roce-pcap/roce-pcap/internal/rules"
)

const accountsShown, membersShown, servicesShown, peaksShown, pairsShown = 5, 8, 8, 3, 8

// glyphOf returns the character that fills a state's part of a bar.
func glyphOf(state analyze.State) rune {
	return rune("#!RPw~=.?"[slices.Index(analyze.States(), state)])
}

// writeTime says where the time of the worst and the busiest connections went, and where the traffic peaked.
func writeTime(page *render.Page, r *Report) {
	points := r.Captures()
	if r.Result != nil {
		points = []Point{{Result: r.Result}}
	}
	busy := rules.BusyConnections(points)
	if len(busy) == 0 {
		return
	}
	var shown []*analyze.Connection
	if r.Result != nil { // in the order of the table of connections, with those that stand out
		for i := range r.Connections {
			c := &r.Connections[i]
			if c.Time != nil && c.TimesSlower > 0 || slices.ContainsFunc(busy, func(b rules.BusyConnection) bool { return b.Connection == c }) {
				if shown = append(shown, c); len(shown) == mostAccounts {
					break
				}
			}
		}
	} else {
		for _, c := range busy[:min(len(busy), mostAccounts)] {
			shown = append(shown, c.Connection)
		}
	}
	page.Heading("Where the time went")
	writeAccounts(page, shown[:page.RowsShown(len(shown), accountsShown)])
	if r.Result != nil {
		writePeaks(page, r.Result)
	}
}

// mostAccounts bounds the bars on any page.
const mostAccounts = 20

func writeAccounts(page *render.Page, connections []*analyze.Connection) {
	for _, c := range connections {
		title := fmt.Sprintf("%s, QP %#x, over %s", c.Name(), c.DstQP, human.Duration(c.Time.Duration))
		if m := c.MessageTime; m.Count > 0 {
			title += fmt.Sprintf(": a message takes %s, and at most %s", human.Duration(m.Mean()), human.Duration(m.Max))
		}
		page.Paragraph(render.Plain, "  ", title)
		var bar render.Bar
		for _, state := range analyze.States() {
			bar.Parts = append(bar.Parts, render.Part{Name: string(state), Glyph: glyphOf(state), Size: c.Time.Of(state)})
		}
		page.Add(bar)
	}
}

func writePeaks(page *render.Page, r *analyze.Result) {
	for _, receiver := range r.Receivers[:min(len(r.Receivers), peaksShown)] {
		peak := receiver.Peak
		if receiver.Peak.Rate < r.Receivers[0].Peak.Rate/2 || len(peak.Senders) == 0 {
			break
		}
		from := peak.Senders[0].String()
		if peak.SenderCount > 1 {
			from += " and " + human.Count(peak.SenderCount-1, "other")
		}
		page.Paragraph(render.Plain, "  Peak ", fmt.Sprintf("%s to %s, in the 100 us from %s, sent by %s",
			human.Rate(peak.Rate), receiver.Host, human.Duration(max(peak.Start-r.Capture.Start.Value, 0)), from))
	}
}

// writeCollective says how long each host of a collective kept others waiting, and how long it waited.
func writeCollective(page *render.Page, r *Report) {
	c := r.Collective
	if c == nil {
		return
	}
	page.Heading("Collective (from NCCL's grants)")
	shape := fmt.Sprintf("A %s of %s", c.Shape, human.Count(len(c.Edges), "edge"))
	if len(c.Order) > 0 {
		var names []string
		for _, host := range c.Order[:min(len(c.Order), membersShown)] {
			names = append(names, host.String())
		}
		if len(c.Order) > membersShown {
			names = append(names, "...")
		}
		shape = fmt.Sprintf("A %s: %s", c.Shape, strings.Join(names, " -> "))
	}
	page.Paragraph(render.Plain, "  ", shape)
	table := render.Table{Columns: []string{"Host", "Sends to", ">Steps", ">Late in", ">Late by", ">Kept it waiting", ">Waited for input", "Seen in"}}
	for _, m := range c.Hosts[:page.RowsShown(len(c.Hosts), membersShown)] {
		input := "?"
		if m.Whole {
			input = durationOrDash(m.Input)
		}
		table.Rows = append(table.Rows, []string{
			m.Host.String(), m.Receiver.String(), human.Number(m.StepCount), human.Number(m.LateSteps),
			durationOrDash(m.TypicalWait), durationOrDash(m.Own), input, m.Source,
		})
	}
	page.Add(table.Filled(""))
}

func durationOrDash(ns int64) string {
	if ns == 0 {
		return "-"
	}
	return human.Duration(ns)
}

// writeServices gives each storage server's latency, by kind of command.
func writeServices(page *render.Page, r *Report) {
	table := render.Table{Columns: []string{"Point", "Server", "Protocol", "Command", ">Count", ">Median", ">p99", ">Mean in server", ">In transfer", ">Failed"}}
	for _, point := range r.Captures() {
		for _, s := range point.Services[:page.RowsShown(len(point.Services), servicesShown)] {
			for _, k := range s.Kinds {
				table.Rows = append(table.Rows, []string{
					point.Name, s.Server.String(), s.Protocol, k.Kind, human.Number(k.Latency.Count), human.Duration(k.Latency.P50),
					human.Duration(k.Latency.P99), human.Duration(k.ServerTime), durationOrDash(k.Transfer), human.Number(k.Failed),
				})
			}
		}
	}
	if len(table.Rows) > 0 {
		page.Heading("Storage (the slowest server first)")
		page.Add(table.Filled("", "0"))
	}
}

// writeDiff says what changed between two runs, and what did not.
func writeDiff(page *render.Page, r *Report) {
	d := r.Diff
	if d == nil {
		return
	}
	page.Heading(fmt.Sprintf("From %s to %s", d.Good.File, d.Bad.File))
	measures := render.Table{Columns: []string{"Measure", "Result", "Pair", "First run", "Second run"}}
	for _, m := range d.Measures {
		result, of := "same", " of "+human.Count(m.Compared, "pair")
		switch {
		case m.Compared == 0:
			measures.Rows = append(measures.Rows, []string{m.Name, "unknown", "-", "-", "-"})
			continue
		case m.Worse > 0:
			result = "WORSE on " + human.Number(m.Worse) + of
		case m.Changed > 0:
			result = "changed on " + human.Number(m.Changed) + of
		}
		measures.Rows = append(measures.Rows, []string{m.Name, result, m.Pair.Name(), m.Good, m.Bad})
	}
	page.Add(measures)
	if len(d.Pairs) > 1 {
		page.Heading("Host pairs (the largest fall in goodput first)")
		pairs := render.Table{Columns: []string{"Pair", ">Goodput", ">Then", ">ACK in", ">Then", ">Losses", ">Then"}}
		for _, p := range d.Pairs[:page.RowsShown(len(d.Pairs), pairsShown)] {
			pairs.Rows = append(pairs.Rows, []string{
				p.Name(), p.Good.Goodput.Text(human.Rate), p.Bad.Goodput.Text(human.Rate), p.Good.ACK.Text(human.Duration),
				p.Bad.ACK.Text(human.Duration), human.Number(p.Good.Losses), human.Number(p.Bad.Losses),
			})
		}
		page.Add(pairs)
	}
	for i, routes := range [][]analyze.Route{d.OnlyGood, d.OnlyBad} {
		var names []string
		for _, route := range routes {
			names = append(names, route.Name())
		}
		if len(names) > 0 {
			page.Paragraph(render.Plain, "  Only in the "+[]string{"first", "second"}[i]+" run: ", human.List(names, pairsShown))
		}
	}
}
