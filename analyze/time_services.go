package analyze

import (
	"cmp"
	"net/netip"
	"slices"

	"github.com/roce-pcap/roce-pcap/analyze/internal/storage"
	"github.com/roce-pcap/roce-pcap/internal/capsule"
	"github.com/roce-pcap/roce-pcap/internal/stats"
)

const maxServices = 256

// services joins the commands that each server's clients sent it, in a capture that ends at the given time.
func services(carriers []*Flow, end int64) []Service {
	clients := slices.DeleteFunc(slices.Clone(carriers), func(f *Flow) bool { return f.commands == nil })
	rows := []Service{}
	for _, group := range groupFlows(clients, func(f *Flow) netip.Addr { return f.Dst }) {
		for protocol := range capsule.Protocols {
			if row := serviceOf(group, protocol, end); row.Clients > 0 {
				rows = append(rows, row)
			}
		}
	}
	slices.SortStableFunc(rows, func(x, y Service) int { return cmp.Compare(y.Latency.P50, x.Latency.P50) })
	return rows[:min(len(rows), maxServices)]
}

func serviceOf(clients []*Flow, protocol capsule.Protocol, end int64) Service {
	row := Service{Server: clients[0].Dst, Protocol: protocol.String()}
	var all []*storage.Sum
	var byKind [capsule.Kinds][]*storage.Sum
	var open storage.Open
	for _, f := range clients {
		before := len(all)
		for kind, sum := range f.commands[protocol] {
			if sum != nil {
				all, byKind[kind] = append(all, sum), append(byKind[kind], sum)
			}
		}
		if len(all) > before { // only a completion confirms that what a client sends are commands
			row.Clients++
			open.Merge(f.open[protocol])
		}
	}
	if open.Count > 0 {
		row.Open, row.OpenFor, row.OldestOpen = open.Count, max(end-open.Oldest.Time, 0), cited(open.Oldest)
	}
	for kind, sums := range byKind {
		if len(sums) > 0 {
			row.Kinds = append(row.Kinds, CommandKind{Kind: capsule.Kind(kind).String(), Commands: commandsOf(sums)})
			row.Kinds[len(row.Kinds)-1].Latency.Buckets = nil
		}
	}
	if len(all) > 0 {
		row.Commands = commandsOf(all)
	}
	return row
}

func commandsOf(sums []*storage.Sum) (c Commands) {
	var latencies stats.Histogram
	var total, transfer int64
	least, slowest := sums[0].Min, sums[0]
	for _, s := range sums {
		for ns, count := range s.Latencies {
			latencies.AddN(ns, count)
		}
		total, transfer, least, c.Failed = total+s.Total, transfer+s.Transfer, min(least, s.Min), c.Failed+s.Failed
		if s.Max > slowest.Max {
			slowest = s
		}
	}
	d := latencies.Distribution()
	d.Min, d.Max = least, slowest.Max
	d.P50, d.P99 = min(max(d.P50, d.Min), d.Max), min(max(d.P99, d.Min), d.Max)
	c.Latency, c.Transfer, c.ServerTime = d, transfer/int64(d.Count), (total-transfer)/int64(d.Count)
	c.SlowestCommand, c.SlowestCompletion = cited(slowest.Command), cited(slowest.Completion)
	return c
}
