package rules

import (
	"cmp"
	"fmt"
	"slices"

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

// movedBy is movedAt for a total that takes more than a sum.
func movedBy(parties []*counters.Party, total func([]counters.Row) counters.Total) partyTotals {
	var moved partyTotals
	for _, party := range parties {
		if t := total(party.Rows); t.Count > 0 {
			moved = append(moved, partyTotal{party, t})
		}
	}
	slices.SortStableFunc(moved, func(a, b partyTotal) int { return cmp.Compare(b.Count, a.Count) })
	return moved
}

// perDevice applies total to each device alone, and adds up those where it is not zero.
func perDevice(total func([]counters.Row) counters.Total) func([]counters.Row) counters.Total {
	return func(rows []counters.Row) counters.Total {
		var sum counters.Total
		for _, device := range counters.ByDevice(rows) {
			if t := total(device); t.Count > 0 {
				sum.Count, sum.Rows = sum.Count+t.Count, append(sum.Rows, t.Rows...)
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

func (ts partyTotals) count() (n uint64) {
	for _, t := range ts {
		n += t.Count
	}
	return n
}

func (ts partyTotals) names() string {
	names := make([]string, len(ts))
	for i, t := range ts {
		names[i] = t.party.Name()
	}
	return human.List(names, maxPartiesNamed)
}

// did writes a clause such as "a and b received 18 sequence NAKs", or "" if nothing moved. format takes the count.
func (ts partyTotals) did(format, noun string) string {
	if len(ts) == 0 {
		return ""
	}
	return ts.names() + " " + fmt.Sprintf(format, human.Count(ts.count(), noun))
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
					f.Evidence.Counters = append(f.Evidence.Counters, row.Evidence())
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
	var hosts []string
	for _, address := range party.Addresses {
		hosts = append(hosts, address.String())
	}
	if name := cmp.Or(party.Point, party.Host); len(hosts) == 0 && name != "" {
		return []string{name}
	}
	return hosts
}

// quoteCounters adds rows to a finding's evidence, moved or not.
func quoteCounters(f *finding.Finding, rows []counters.Row) {
	for _, row := range rows[:min(len(rows), maxCountersQuoted/2)] {
		if text := row.Evidence(); !slices.Contains(f.Evidence.Counters, text) {
			f.Evidence.Counters = append(f.Evidence.Counters, text)
		}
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
	return countedPlace(ts[0].party, slices.MaxFunc(ts[0].Rows, func(a, b counters.Row) int { return cmp.Compare(a.Delta.Value, b.Delta.Value) }))
}
