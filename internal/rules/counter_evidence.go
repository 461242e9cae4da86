package rules

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/roce-pcap/roce-pcap/internal/counters"
	"github.com/roce-pcap/roce-pcap/internal/finding"
	"github.com/roce-pcap/roce-pcap/internal/human"
)

const (
	// maxCountersQuoted bounds a finding's counters, and maxPartiesNamed the parties in its sentence.
	maxCountersQuoted = 8
	maxPartiesNamed   = 3
)

// partyTotal is some events' total at one party.
type partyTotal struct {
	party *counters.Party
	counters.Total
}

// partyTotals are the parties at which some events happened, most first.
type partyTotals []partyTotal

// movedAt returns the parties whose counters of the events rose.
func movedAt(parties []*counters.Party, events ...counters.Event) partyTotals {
	return movedBy(parties, func(rows []counters.Row) counters.Total { return counters.Sum(rows, events...) })
}

// onRise makes a check that has one finding written for all the parties whose counters of an event rose.
func onRise(event counters.Event, write func(partyTotals) finding.Finding) Check {
	return fromCounters(func(facts *Facts) []finding.Finding {
		if moved := movedAt(facts.Parties, event); len(moved) > 0 {
			return []finding.Finding{write(moved)}
		}
		return nil
	})
}

// movedBy is movedAt for a total that takes more than a sum.
func movedBy(parties []*counters.Party, total func([]counters.Row) counters.Total) partyTotals {
	var moved partyTotals
	for _, party := range parties {
		if t := total(party.Rows); t.Count > 0 {
			moved = append(moved, partyTotal{party, t})
		}
	}
	return moved.sorted()
}

func (ts partyTotals) sorted() partyTotals {
	slices.SortStableFunc(ts, func(a, b partyTotal) int { return cmp.Compare(b.Count, a.Count) })
	return ts
}

func hostsAmong(parties []*counters.Party) []*counters.Party {
	return where(parties, func(p *counters.Party) bool { return !p.Switch })
}

// rowsAt is movedAt for states: it counts the rows that pass a test.
func rowsAt(parties []*counters.Party, test func(counters.Row) bool) partyTotals {
	return movedBy(parties, func(rows []counters.Row) counters.Total {
		rows = where(rows, test)
		return counters.Total{Count: uint64(len(rows)), Rows: rows}
	})
}

// raisedAt returns the parties that have a gauge of the event at 1: a state that holds now.
func raisedAt(parties []*counters.Party, event counters.Event) partyTotals {
	return rowsAt(parties, func(row counters.Row) bool { return row.Event == event && row.After.Value == 1 })
}

// beyond totals the largest of some events on each device, less another event that they take in.
func beyond(less counters.Event, events ...counters.Event) func([]counters.Row) counters.Total {
	return perDevice(func(rows []counters.Row) counters.Total {
		most := largestOf(rows, events...)
		most.Count -= min(most.Count, counters.Sum(rows, less).Count)
		return most
	})
}

// largestOf totals the one of some events that happened most, where they are views of one thing.
func largestOf(rows []counters.Row, events ...counters.Event) (most counters.Total) {
	for _, event := range events {
		if t := counters.Sum(rows, event); t.Count > most.Count {
			most = t
		}
	}
	return most
}

// perDevice applies total to each device alone, and adds up those where it is not zero.
func perDevice(total func([]counters.Row) counters.Total) func([]counters.Row) counters.Total {
	return func(rows []counters.Row) counters.Total {
		var sum counters.Total
		for _, device := range counters.ByDevice(rows) {
			if t := total(device); t.Count > 0 {
				sum.Count, sum.Rows, sum.Rounded = sum.Count+t.Count, append(sum.Rows, t.Rows...), sum.Rounded || t.Rounded
			}
		}
		return sum
	}
}

// sumAcross totals events over all the parties.
func sumAcross(parties []*counters.Party, events ...counters.Event) counters.Total {
	var sum counters.Total
	for _, party := range parties {
		t := counters.Sum(party.Rows, events...)
		sum.Count, sum.Rows, sum.Doubtful = sum.Count+t.Count, append(sum.Rows, t.Rows...), sum.Doubtful || t.Doubtful
	}
	return sum
}

func (ts partyTotals) index(party *counters.Party) int {
	return slices.IndexFunc(ts, func(t partyTotal) bool { return t.party == party })
}

func (ts partyTotals) count() uint64 {
	return sumOver(ts, func(t partyTotal) uint64 { return t.Count })
}

func (ts partyTotals) names() string {
	return human.List(each(ts, func(t partyTotal) string { return t.party.Name() }), maxPartiesNamed)
}

// did writes a clause such as "a and b received 18 sequence NAKs", or "" if nothing moved. format takes the count.
func (ts partyTotals) did(format, noun string) string {
	if len(ts) == 0 {
		return ""
	}
	return ts.names() + " " + ts.say(format, noun)
}

// say is did without the names.
func (ts partyTotals) say(format, noun string) string {
	if len(ts) == 0 {
		return ""
	}
	count := human.Count(ts.count(), noun)
	if slices.ContainsFunc(ts, func(t partyTotal) bool { return t.Rounded }) {
		count = "roughly " + count
	}
	return fmt.Sprintf(format, count)
}

// joinClauses joins those that are not empty.
func joinClauses(clauses ...string) string {
	clauses = slices.DeleteFunc(clauses, func(c string) bool { return c == "" })
	return human.List(clauses, len(clauses))
}

// counterFinding starts a finding whose evidence is the counters that moved in the totals. The first that has any gives the count.
func counterFinding(id string, severity finding.Severity, totals ...partyTotals) finding.Finding {
	f := finding.Finding{ID: id, Severity: severity}
	named := map[*counters.Party]bool{}
	totals = where(totals, func(ts partyTotals) bool { return len(ts) > 0 })
	for _, ts := range totals {
		f.Count = cmp.Or(f.Count, ts.count())
		quoted := 0
		for _, t := range ts {
			if !named[t.party] {
				named[t.party], f.Point = true, t.party.Point
				f.Hosts = append(f.Hosts, partyHosts(t.party)...)
			}
			for _, row := range t.Rows {
				// Each kind of evidence gets its turn.
				if (row.Moved() || !row.Delta.Known) && quoted < max(maxCountersQuoted/len(totals), 2) {
					quoteCounter(&f, row)
					quoted++
				}
			}
		}
	}
	if len(named) > 1 {
		f.Point = ""
	}
	return f
}

// partyHosts returns a party's addresses if they are known, and else its name if it has one.
func partyHosts(party *counters.Party) []string {
	if name := cmp.Or(party.Point, party.Host); len(party.Addresses) == 0 && name != "" {
		return []string{name}
	}
	return each(party.Addresses, netip.Addr.String)
}

// quoteCounters adds rows to a finding's evidence, moved or not.
func quoteCounters(f *finding.Finding, rows []counters.Row) {
	for _, row := range rows[:min(len(rows), maxCountersQuoted/2)] {
		quoteCounter(f, row)
	}
}

// quoteCounter adds one row, with the line where it stands if it came from text.
func quoteCounter(f *finding.Finding, row counters.Row) {
	text := row.Evidence()
	if slices.Contains(f.Evidence.Counters, text) {
		return
	}
	f.Evidence.Counters = append(f.Evidence.Counters, text)
	// One line shows where to look for each kind of counter.
	cited := func(l finding.Line) bool {
		return l.File == row.File && (l.Number == row.Line || strings.HasPrefix(l.Text, row.Label()+" "))
	}
	if row.Line > 0 && row.After.Value > 0 && len(f.Evidence.Lines) < maxCountersQuoted/2 && !slices.ContainsFunc(f.Evidence.Lines, cited) {
		f.Evidence.Lines = append(f.Evidence.Lines, finding.Line{File: row.File, Number: row.Line, Text: row.Label() + " " + row.After.Text(human.Number)})
	}
}

// countedPlace names where a row was counted, as in "leaf1 Ethernet0 UC3".
func countedPlace(party *counters.Party, row counters.Row) string {
	if row.Place() == "" {
		return party.Name()
	}
	if party.Point == "" {
		return row.Place()
	}
	return party.Point + " " + row.Place()
}

// worstPlace names where the largest of the counts was made.
func (ts partyTotals) worstPlace() string {
	return countedPlace(ts[0].party, ts[0].worstRow())
}

func (t partyTotal) worstRow() counters.Row {
	return slices.MaxFunc(t.Rows, func(a, b counters.Row) int { return cmp.Compare(a.Rise(), b.Rise()) })
}

// onlyPlace names the one port or device at which the counts were made; the party if it has several such, and "" for several parties.
func (ts partyTotals) onlyPlace() string {
	var ports []counters.Key
	for _, t := range ts {
		if t.party != ts[0].party {
			return ""
		}
		for _, row := range t.Rows {
			if port := (counters.Key{Device: row.Device}); (row.Rise() > 0 || row.State == counters.Gauge) && len(ports) < 2 && !slices.Contains(ports, port) {
				ports = append(ports, port)
			}
		}
	}
	if len(ports) == 0 {
		return ""
	} else if len(ports) > 1 || ports[0].Device == "" {
		return cmp.Or(ts[0].party.Point, ts[0].party.Host)
	}
	return countedPlace(ts[0].party, counters.Row{Key: ports[0]})
}
