package rules

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"sync"

	"github.com/roce-pcap/roce-pcap/internal/counters"
	"github.com/roce-pcap/roce-pcap/internal/counters/reconcile"
	"github.com/roce-pcap/roce-pcap/internal/finding"
	"github.com/roce-pcap/roce-pcap/internal/human"
)

// CounterFacts holds the hosts and switches whose counters were read.
type CounterFacts struct {
	Parties []*counters.Party
	// Placed holds the same parties, each set beside a capture. It is empty without captures.
	Placed []reconcile.Placed
}

// counterGap is a reason why counters keep a verdict from being clean. why follows a list of them.
type counterGap struct{ reason, why string }

var (
	gapUnknownError = counterGap{"unknown-error", "rose, which looks like an error and has no known meaning"}
	gapError        = counterGap{"error-counter", "rose, which may be an error"}
	gapsByState     = map[counters.State]counterGap{
		counters.OnlyBefore:  {"missing", "is missing from the later dump"},
		counters.OnlyAfter:   {"missing-before", "is missing from the earlier dump"},
		counters.NotReadable: {"unreadable", "could not be read"},
		counters.RoundedOff:  {"rounded", "is rounded, so its rise is not known"},
		counters.Saturated:   {"saturated", "is stuck at its maximum"},
		counters.Reset:       {"reset", "fell"},
		counters.Unpaired:    {"unpaired", "could not be paired, since the lists name no device and differ in number"},
		counters.SinceBoot:   {"since-boot", "is not zero, and one dump cannot say when it rose"},
	}
)

func (c CounterFacts) accounts(facts *Facts) []finding.Account {
	if len(c.Parties) == 0 {
		return nil
	}
	a := finding.Account{Stage: "counters", Unit: "counter"}
	// A known error is accounted for once there is an alarm. No rule has to remember to say so.
	alarmed := sync.OnceValue(func() bool { return finding.Reaches(Judge(facts), finding.Warning) })
	var order []counterGap
	var harmless uint64
	first, counts := map[counterGap]string{}, map[counterGap]uint64{}
	leave := func(gap counterGap, example func() string) {
		if counts[gap]++; counts[gap] == 1 {
			order, first[gap] = append(order, gap), example()
		}
	}
	for _, party := range c.Parties {
		a.Read += uint64(len(party.Rows) + len(party.Drops))
		benign := c.benignErrors(party)
		for _, row := range party.Rows {
			switch gap, judged := gapOf(party, row); {
			case gap.reason != "" && !benign(row) && (gap != gapError || !alarmed()):
				leave(gap, func() string { return strings.Join(strings.Fields(row.Point+" "+row.Place()+" "+row.Label()), " ") })
			case judged:
				a.Judged++
			default:
				harmless++
			}
		}
		for _, d := range party.Drops {
			if id, sure := dropCause(d); id != "" && !sure {
				leave(counterGap{"logged-drop", "was logged, and may have hit RoCE"}, func() string { return d.Reason })
			} else {
				a.Judged++
			}
		}
	}
	for _, gap := range order {
		why := first[gap] + " " + gap.why
		if counts[gap] > 1 {
			why += " (and " + human.Number(counts[gap]-1) + " more like it)"
		}
		a.Omit(gap.reason, counts[gap], finding.Blocks, why)
	}
	a.Omit("no-delta", harmless, finding.Harmless, "some counters that tell of no fault have no delta")
	c.blockMissing(&a)
	if len(facts.Captures) == 0 {
		c.blockBlind(&a)
	} else if a.Read == 0 && len(a.LeftOut) == 0 {
		return nil // an empty table takes nothing from a capture
	}
	return []finding.Account{a}
}

// gapOf says what keeps a row from showing that all is well, if anything, and whether it has a value to judge.
func gapOf(party *counters.Party, row counters.Row) (gap counterGap, judged bool) {
	switch {
	case row.Delta.Known && !row.Moved(), row.State == counters.Gauge, row.State == counters.SinceBoot && row.After.Value == 0:
		return counterGap{}, true
	case row.Moved() || row.State == counters.SinceBoot:
		if !row.MayBeError() {
			return counterGap{}, true
		} else if row.Moved() && row.Event == "" {
			return gapUnknownError, true
		}
		return cmp.Or(gapsByState[row.State], gapError), true
	case !row.MayBeError() && row.Group != counters.Congestion && row.Group != counters.Pause:
	case row.State == counters.NotReadable && party.Switch && !row.Before.Known && !row.After.Known: // a queue that the switch does not have
	case strings.HasPrefix(row.Set, counters.BoundSet("")) && row.After.Value == 0 && row.State != counters.NotReadable: // sets of QPs come and go
	default:
		return gapsByState[row.State], false
	}
	return counterGap{}, false
}

// benignErrors returns a test for the rises that are known to be no fault: teardown, our own sniffer, and the bytes of drops that are counted in packets too.
func (c CounterFacts) benignErrors(party *counters.Party) func(counters.Row) bool {
	teardown := counters.Sum(party.Rows, counters.FailedWork).Count <= counters.Sum(party.Rows, counters.FlushedWork).Count
	dropped, sniffed := counters.Sum(party.Rows, dropEvents()...).Count > 0, c.sniffed(party)
	return func(row counters.Row) bool {
		return row.Moved() && (row.Event == counters.FailedWork && teardown || row.CountsOverruns() && sniffed ||
			row.Event == "" && dropped && (strings.Contains(row.As, "bytes") || strings.Contains(row.As, "byts")))
	}
}

// sniffed reports whether a sniffer is known to have run on the party's card.
func (c CounterFacts) sniffed(party *counters.Party) bool {
	return slices.ContainsFunc(c.Placed, func(p reconcile.Placed) bool { return p.Party == party && p.Sniffer })
}

// blockMissing accounts for what never became a counter.
func (c CounterFacts) blockMissing(a *finding.Account) {
	var hosts, files []string
	unread := 0
	for _, party := range c.Parties {
		if hosts = append(hosts, party.Missing...); party.Unread > 0 {
			unread, files = unread+party.Unread, append(files, party.Files...)
		}
	}
	if i := slices.IndexFunc(c.Parties, func(p *counters.Party) bool { return p.Reordered }); i >= 0 {
		a.Block("order", "the counters of "+c.Parties[i].Name()+" were reset, or its dumps are wrongly named")
	}
	slices.Sort(hosts)
	slices.Sort(files)
	if len(hosts) > 0 {
		a.Block("missing-hosts", "the counters of "+human.List(slices.Compact(hosts), maxPartiesNamed)+" are missing from a dump")
	}
	if unread > 0 {
		a.Block("unread-lines", human.Count(unread, "line")+" among the counters in "+human.List(slices.Compact(files), maxPartiesNamed)+" could not be used")
	}
}

// blockBlind says why counters alone could not have shown a fault, if so.
func (c CounterFacts) blockBlind(a *finding.Account) {
	anyRow := func(test func(counters.Row) bool) bool {
		return slices.ContainsFunc(c.Parties, func(p *counters.Party) bool { return slices.ContainsFunc(p.Rows, test) })
	}
	traffic := sumAcross(c.Parties, counters.PacketsSent, counters.PacketsReceived, counters.VportSent, counters.VportReceived)
	busy := cmp.Or(traffic.Count, sumAcross(c.Parties, counters.Requests, counters.Completions, counters.WordsSent, counters.WordsReceived).Count) > 0
	switch moved := anyRow(counters.Row.Moved); {
	case !moved && anyRow(func(row counters.Row) bool { return row.State == counters.SinceBoot }):
		a.LeftOut = append(a.LeftOut, vagueGap("one-dump", "one dump shows only totals since boot; save another while the job runs"))
	case !moved && anyRow(func(row counters.Row) bool { return row.Delta.Known }):
		a.Block("idle", "no counter moved, so there was no traffic between the dumps, or they are of the wrong device")
	case len(sumAcross(c.Parties, counters.OutOfSequence, counters.NAKReceived, counters.Timeout).Rows) == 0:
		a.LeftOut = append(a.LeftOut, vagueGap("no-sequence-counters", "no RDMA sequence counter is among these; add 'rdma statistic show' from the hosts"))
	case traffic.Flat() && !busy:
		a.Block("idle", "no RDMA packet was counted, so the job was not running between the dumps, or uses another device")
	}
}

// vagueGap blocks a clean verdict, and leaves the headline to any other gap, which says more.
func vagueGap(reason, why string) finding.Omission {
	return finding.Omission{Reason: reason, Effect: finding.Blocks, Why: why, Share: math.SmallestNonzeroFloat64}
}
