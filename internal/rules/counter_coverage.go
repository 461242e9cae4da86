package rules

import (
	"slices"

	"github.com/roce-pcap/roce-pcap/internal/counters"
	"github.com/roce-pcap/roce-pcap/internal/counters/reconcile"
	"github.com/roce-pcap/roce-pcap/internal/finding"
)

// CounterFacts holds the hosts and switches whose counters were read.
type CounterFacts struct {
	Parties []*counters.Party
	// Placed holds the same parties, each set beside a capture. It is empty without captures.
	Placed []reconcile.Placed
}

func (c CounterFacts) accounts(facts *Facts) []finding.Account {
	if len(c.Parties) == 0 {
		return nil
	}
	var rows []counters.Row
	for _, party := range c.Parties {
		rows = append(rows, party.Rows...)
	}
	a := finding.Account{Stage: "counters", Unit: "counter", Read: uint64(len(rows)), Judged: uint64(len(rows))}
	switch {
	case len(facts.Captures) > 0:
	case !slices.ContainsFunc(rows, counters.Row.Moved):
		a.Block("idle", "no counter moved, so there was no traffic between the dumps, or they are of the wrong device")
	case len(counters.Sum(rows, counters.OutOfSequence, counters.NAKReceived, counters.Timeout).Rows) == 0:
		a.Block("no-sequence-counters", "no RDMA sequence counter is among these; add 'rdma statistic show' from the hosts")
	}
	return []finding.Account{a}
}
