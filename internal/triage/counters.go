package triage

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"slices"

	"github.com/roce-pcap/roce-pcap/internal/compare"
	"github.com/roce-pcap/roce-pcap/internal/counters/reconcile"
	"github.com/roce-pcap/roce-pcap/internal/rules"
)

// readCounters reconciles the dumps, and the snapshots stored in the captures, with the packets.
func readCounters(_ context.Context, job *Job, facts *rules.Facts) error {
	var points []reconcile.Point
	var hops []compare.Hop
	if facts.Path != nil {
		hops = facts.Path.Hops
	}
	given := slices.Clone(job.Given)
	for _, point := range facts.Captures {
		points = append(points, reconcile.Point{Name: point.Name, Result: point.Result, Beyond: hostsBeyond(hops, point.Name)})
		// The capture is worth reading whatever became of its snapshots.
		stored, err := reconcile.Stored(point.Capture.Inputs)
		if err != nil {
			job.Warn("the stored counters were left out: %v", err)
		}
		if stored == nil {
			continue
		}
		stored.Rename(cmp.Or(point.Name, stored.Host))
		if !slices.ContainsFunc(job.Given, func(g reconcile.Given) bool { return !g.Switch && (g.Point == stored.Point || g.Point == "") }) {
			given = append(given, reconcile.Given{Party: stored})
		} else {
			job.Warn("--counters stands in for the snapshots in %s; to use both, give it another NAME", stored.Files[0])
		}
	}
	for _, g := range given {
		facts.Parties = append(facts.Parties, g.Party)
		for _, address := range g.Addresses {
			if !reconcile.MayHold(points, address) {
				return fmt.Errorf("--counted-host %s: no RoCE packet in the capture has that address", address)
			}
		}
	}
	if len(given) > 0 && len(points) > 0 {
		facts.Placed = reconcile.All(given, points)
	}
	return nil
}

// hostsBeyond returns the addresses that lie across the path from a point: the
// destinations of the flows that pass it first, and the sources of those that pass it last.
func hostsBeyond(hops []compare.Hop, point string) map[netip.Addr]bool {
	type route struct{ src, dst netip.Addr }
	leaves, arrives := map[route]bool{}, map[route]bool{}
	for i := range hops {
		for _, direction := range hops[i].Directions() {
			for _, flow := range direction.Flows {
				switch r := (route{flow.Src, flow.Dst}); {
				case flow.DirectionBy == "order": // a mere assumption
				case direction.Upstream == point:
					leaves[r] = true
				case direction.Downstream == point:
					arrives[r] = true
				}
			}
		}
	}
	beyond := map[netip.Addr]bool{}
	for r := range leaves {
		beyond[r.dst] = beyond[r.dst] || !arrives[r]
	}
	for r := range arrives {
		beyond[r.src] = beyond[r.src] || !leaves[r]
	}
	return beyond
}
