package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/roce-pcap/roce-pcap/internal/counters"
	"github.com/roce-pcap/roce-pcap/internal/human"
	"github.com/roce-pcap/roce-pcap/internal/render"
	"github.com/roce-pcap/roce-pcap/internal/rules"
)

// CountersPart is what counters add to a report.
type CountersPart struct {
	// Counted lists the hosts and switches, and Counters all their counters, moved or not.
	Counted       []*counters.Party  `json:"counted,omitempty"`
	Counters      []counters.Row     `json:"counters,omitempty"`
	CounterPauses []counters.Pausing `json:"counter_pauses,omitempty"`
	// AllCounters makes the text list every counter that moved.
	AllCounters bool `json:"-"`
}

// newCountersPart lists the parties' rows.
func newCountersPart(facts *rules.Facts) CountersPart {
	parties := facts.Parties
	part := CountersPart{Counted: parties, CounterPauses: counters.Pauses(parties)}
	rows := make([][]counters.Row, len(parties))
	for i, party := range parties {
		rows[i] = party.Rows
	}
	part.Counters = slices.Concat(rows...)
	return part
}

// The most that the text shows: rows of a group that tells of faults, rows of one that does not, and parties or notes.
const (
	maxFaultCounters = 16
	maxPlainCounters = 6
	maxCountedLines  = 8
)

// describeCounters says what was counted, and what the counters cannot show.
func describeCounters(r *Report, v *Verdict) {
	var notes []string
	for i, party := range r.Counted {
		if i < maxCountedLines {
			v.Scope = append(v.Scope, countedScope(party))
		}
		notes = append(notes, party.Notes...)
	}
	if more := len(r.Counted) - maxCountedLines; more > 0 {
		v.Scope = append(v.Scope, "Counters of "+human.Number(more)+" more hosts or switches.")
	}
	for _, note := range notes[:min(len(notes), maxCountedLines)] {
		v.Scope = append(v.Scope, "Note: "+note+".")
	}
	if more := len(notes) - maxCountedLines; more > 0 {
		v.Scope = append(v.Scope, "Note: "+human.Number(more)+" more such notes are in the JSON report.")
	}
	if i := slices.IndexFunc(r.Counters, isMostlyUncaptured); i >= 0 {
		row := r.Counters[i]
		v.Limits = append(v.Limits, fmt.Sprintf("Traffic outside the capture: it holds %s of the packets in %s.",
			human.Percent(row.Observed.Value, row.Delta.Value), row.Evidence()))
	}
}

// isMostlyUncaptured reports whether a capture holds under half the packets that a row counts.
func isMostlyUncaptured(row counters.Row) bool {
	return row.Group == counters.Traffic && row.Verdict == counters.SawLess && row.Observed.Value > 0 && row.Observed.Value < row.Delta.Value/2
}

func countedScope(party *counters.Party) string {
	moved := 0
	for _, row := range party.Rows {
		if row.Moved() {
			moved++
		}
	}
	text := fmt.Sprintf("Counters of %s: %s of %s moved", party.Name(), human.Number(moved), human.Number(len(party.Rows)))
	if len(party.Rows) == 0 && len(party.Drops) > 0 {
		text = fmt.Sprintf("Drop log of %s: %s", party.Name(), human.Count(len(party.Drops), "row"))
	} else if moved == 0 && slices.ContainsFunc(party.Rows, func(row counters.Row) bool { return row.State == counters.SinceBoot }) {
		text = fmt.Sprintf("Counters of %s: %s since boot", party.Name(), human.Count(len(party.Rows), "total"))
	}
	if party.Interval.Known {
		text += " in " + human.Duration(party.Interval.Value)
	}
	if party.Stored {
		return text + ", by the snapshots in the capture file."
	}
	return text + ", by " + human.List(party.Files, 4) + "."
}

// writeCounters shows the counters that moved.
func writeCounters(page *render.Page, r *Report) {
	if len(r.Captures()) > 0 {
		writeReconciled(page, r)
	} else {
		writeCounterGroups(page, r)
	}
	if len(r.CounterPauses) > 0 {
		page.Heading("Who paused whom, by the counters")
	}
	pauses := oneEndOfEachLink(r.CounterPauses)
	shown := pauses[:r.counterLimit(page, len(pauses), maxCountedLines)]
	for _, p := range shown {
		page.Paragraph(render.Plain, "  ", rules.PauseSentence(p))
	}
	writeMoreCounters(page, r, len(pauses)-len(shown))
}

// oneEndOfEachLink leaves out the rows that only repeat their peer's. The first of the two says more.
func oneEndOfEachLink(pauses []counters.Pausing) []counters.Pausing {
	type end struct {
		who, peer string
		sent      bool
		priority  uint8
	}
	told := map[end]bool{}
	return slices.DeleteFunc(slices.Clone(pauses), func(p counters.Pausing) bool {
		told[end{p.Who(), p.Peer, p.Sent, p.Priority.Value}] = true
		return told[end{p.Peer, p.Who(), !p.Sent, p.Priority.Value}]
	})
}

func (r *Report) counterLimit(page *render.Page, rows, limit int) int {
	if r.AllCounters {
		return rows
	}
	return page.RowsShown(rows, limit)
}

func writeMoreCounters(page *render.Page, r *Report, more int) {
	if more > 0 && len(r.Captures()) == 0 {
		page.Line(render.Plain, "  and %s more (--all lists them)", human.Number(more))
	} else if more > 0 {
		page.Line(render.Plain, "  and %s more (--format json lists them)", human.Number(more))
	}
}

// changedCounters returns the rows worth a line, by group and then largest first. A gauge is worth one only if its meaning is known.
func changedCounters(rows []counters.Row) []*counters.Row {
	var changed []*counters.Row
	for i := range rows {
		row := &rows[i]
		differs := row.Before.Known && row.After.Known && row.Before != row.After
		standing := row.After.Value > 0 && row.MayBeError() && (row.State == counters.SinceBoot || row.State == counters.Gauge)
		differs = differs && row.State != counters.Unpaired
		if standing || row.Moved() || row.Observed.Value > 0 || row.State == counters.Reset || row.State == counters.Saturated || differs && (row.State != counters.Gauge || row.Event != "") {
			changed = append(changed, row)
		}
	}
	groups := counters.Groups()
	slices.SortStableFunc(changed, func(a, b *counters.Row) int {
		return cmp.Or(cmp.Compare(slices.Index(groups, a.Group), slices.Index(groups, b.Group)), cmp.Compare(b.Delta.Value, a.Delta.Value))
	})
	return changed
}

func writeCounterGroups(page *render.Page, r *Report) {
	changed := changedCounters(r.Counters)
	for _, group := range counters.Groups() {
		rows := slices.DeleteFunc(slices.Clone(changed), func(row *counters.Row) bool { return row.Group != group })
		if len(rows) == 0 {
			continue
		}
		limit, title := maxFaultCounters, strings.ToUpper(string(group[:1]))+string(group[1:])
		if group == counters.Traffic || group == counters.Other {
			limit = maxPlainCounters
		}
		page.Heading(title + " counters")
		var cells [][]string
		for _, row := range rows[:r.counterLimit(page, len(rows), limit)] {
			where := row.Place()
			if len(r.Counted) > 1 {
				where = strings.TrimSpace(row.Point + " " + where)
			}
			cells = append(cells, []string{where, row.Label(), counterChange(row), counterRate(row), row.Role, row.Meaning})
		}
		page.Add(render.Table{Columns: []string{"Where", "Counter", ">Change", ">Rate", "Counted as", "Meaning"}, Rows: cells}.Filled(""))
		writeMoreCounters(page, r, len(rows)-len(cells))
	}
}

func writeReconciled(page *render.Page, r *Report) {
	for _, party := range r.Counted[:min(len(r.Counted), maxCountedLines)] {
		if len(party.Rows) == 0 {
			continue
		}
		page.Heading("Counters of " + party.Name() + " beside the packets")
		if len(party.Addresses) > 0 {
			page.Paragraph(render.Plain, "  ", fmt.Sprintf("Taken to be %s, going by %s.", strings.Trim(fmt.Sprint(party.Addresses), "[]"), party.FoundBy))
		}
		changed := changedCounters(party.Rows)
		var cells [][]string
		for _, row := range changed {
			telling := row.Observed.Known || row.Group != counters.Traffic && row.Group != counters.Other
			if telling && len(cells) < page.RowsShown(len(changed), maxFaultCounters) {
				cells = append(cells, []string{row.Place(), row.Label(), counterChange(row), row.Observed.Text(human.Number), counterJudgement(row)})
			}
		}
		if len(cells) == 0 {
			page.Line(render.Plain, "  No counter of RDMA packets, faults or congestion moved.")
			continue
		}
		page.Add(render.Table{Columns: []string{"Where", "Counter", ">Counted", ">Captured", "Verdict"}, Rows: cells}.Filled(""))
		writeMoreCounters(page, r, len(changed)-len(cells))
	}
}

func counterChange(row *counters.Row) string {
	switch {
	case row.Bytes.Known:
		return "+" + human.Bytes(row.Bytes.Value)
	case row.State == counters.Counted:
		return "+" + human.Number(row.Delta.Value)
	case row.State == counters.Wrapped:
		return "+" + human.Number(row.Delta.Value) + " (wrapped)"
	case row.State == counters.SinceBoot:
		return human.Number(row.After.Value) + " since boot"
	case row.State == counters.RoundedOff && row.Rise() > 0:
		return "about +" + human.Number(row.Rise())
	case row.State == counters.Gauge:
		return "now " + human.Number(row.After.Value)
	}
	return string(row.State)
}

func counterRate(row *counters.Row) string {
	switch rate := row.PerSecond.Value; {
	case !row.PerSecond.Known:
		return ""
	case row.Bytes.Known:
		return human.Rate(rate * 4 * 8)
	case rate < 100:
		return fmt.Sprintf("%.3g/s", rate)
	}
	return human.Number(uint64(row.PerSecond.Value+0.5)) + "/s"
}

func counterJudgement(row *counters.Row) string {
	text := map[counters.Verdict]string{
		counters.Agrees: "agrees", counters.SawLess: "the capture saw less", counters.SawMore: "the capture saw more",
		counters.Disagrees: "DISAGREES", counters.NotSeen: "cannot be seen from here",
	}[row.Verdict]
	if row.Why != "" {
		text += ": " + row.Why
	}
	return text
}

// WriteCounterMoves writes a line for each counter that changed, after a time of day. Without all, it leaves out those of unknown meaning.
func WriteCounterMoves(page *render.Page, clock string, rows []counters.Row, all bool) {
	for _, row := range changedCounters(rows) {
		if row.Group == counters.Other && !all {
			continue
		}
		ink := render.Yellow
		if row.Group == counters.Traffic || row.Group == counters.Other {
			ink = render.Plain
		}
		line := fmt.Sprintf("%s  %-8s %-28s %12s %12s  %s", clock, row.Place(), row.Label(), counterChange(row), counterRate(row), row.Meaning)
		page.Line(ink, "%s", strings.TrimSpace(line))
	}
}
