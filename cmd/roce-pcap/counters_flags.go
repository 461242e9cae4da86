package main

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/roce-pcap/roce-pcap/internal/compare"
	"github.com/roce-pcap/roce-pcap/internal/counters"
	"github.com/roce-pcap/roce-pcap/internal/counters/reconcile"
	"github.com/roce-pcap/roce-pcap/internal/report"
	"github.com/roce-pcap/roce-pcap/internal/rules"
)

// counterFlags are --counters and its companions, on analyze and compare.
type counterFlags struct {
	specs, hosts []string
	given        []reconcile.Given
}

func addCounterFlags(flags *pflag.FlagSet) *counterFlags {
	c := &counterFlags{}
	flags.StringArrayVar(&c.specs, "counters", nil,
		"set the counter dumps `[NAME=]BEFORE,AFTER` beside the packets; NAME is a capture point or another device (repeatable)")
	flags.StringArrayVar(&c.hosts, "counted-host", nil,
		"the counted host has `[NAME=]ADDRESS` in the capture, for when that cannot be worked out (repeatable)")
	return c
}

// load reads the dumps, so that a wrong one is refused before the captures are read.
func (c *counterFlags) load() error {
	pairs, err := parseDumpPairs(c.specs)
	if err != nil {
		return err
	}
	parties, err := loadParties(pairs)
	if err != nil {
		return err
	}
	for _, party := range parties {
		c.given = append(c.given, reconcile.Given{Party: party})
	}
	for _, spec := range c.hosts {
		if err := c.addAddress(spec); err != nil {
			return err
		}
	}
	return nil
}

func (c *counterFlags) addAddress(spec string) error {
	name, text, named := strings.Cut(spec, "=")
	if !named {
		text = spec
	}
	address, err := netip.ParseAddr(text)
	if err != nil {
		return usagef("--counted-host %q: want [NAME=]ADDRESS, with an IPv4 or IPv6 address", spec)
	}
	var meant []*reconcile.Given
	for i := range c.given {
		if g := &c.given[i]; named && g.Point == name || !named && !g.Switch {
			meant = append(meant, g)
		}
	}
	switch {
	case len(meant) == 0:
		return usagef("--counted-host %q: no such host was given with --counters", spec)
	case len(meant) > 1:
		return usagef("--counted-host %q: several hosts were given with --counters, so write NAME=%s", spec, text)
	}
	meant[0].Addresses = append(meant[0].Addresses, address.Unmap().WithZone(""))
	return nil
}

// apply reconciles the dumps, and the snapshots stored in the captures, with
// r.Captures(). It adds its rows and findings to r, and settles those already there.
func (c *counterFlags) apply(r *report.Report, expect rules.Expect) error {
	var points []reconcile.Point
	given := slices.Clone(c.given)
	for _, point := range r.Captures() {
		points = append(points, reconcile.Point{Name: point.Name, Result: point.Result, Beyond: hostsBeyond(r.Hops, point.Name)})
		// The capture is worth reading whatever became of its snapshots.
		stored, err := reconcile.Stored(point.Capture.Inputs)
		if err != nil {
			warn("the stored counters were left out: %v", err)
		}
		if stored == nil {
			continue
		}
		stored.Rename(cmp.Or(point.Name, stored.Host))
		if !slices.ContainsFunc(c.given, func(g reconcile.Given) bool { return !g.Switch && (g.Point == stored.Point || g.Point == "") }) {
			given = append(given, reconcile.Given{Party: stored})
		} else {
			warn("--counters stands in for the snapshots in %s; to use both, give it another NAME", stored.Files[0])
		}
	}
	if len(given) == 0 {
		return nil
	}
	for _, g := range given {
		for _, address := range g.Addresses {
			if !reconcile.MayHold(points, address) {
				return usagef("--counted-host %s: no RoCE packet in the capture has that address", address)
			}
		}
	}
	placed := reconcile.All(given, points)
	r.Findings = rules.WithCounters(r.Findings, placed, points, expect)
	var parties []*counters.Party
	for _, p := range placed {
		parties = append(parties, p.Party)
	}
	r.CountersPart = report.NewCountersPart(parties)
	return nil
}

// hostsBeyond returns the addresses that lie across the path from its first or last point, and none for a point between.
func hostsBeyond(hops []compare.Hop, point string) map[netip.Addr]bool {
	if len(hops) == 0 {
		return nil
	}
	hop := &hops[0]
	if hop.From != point {
		if hop = &hops[len(hops)-1]; hop.To != point {
			return nil
		}
	}
	beyond := map[netip.Addr]bool{}
	for _, direction := range hop.Directions() {
		for _, flow := range direction.Flows {
			switch {
			case flow.DirectionBy == "order": // a mere assumption
			case direction.Upstream == point:
				beyond[flow.Dst] = true
			default:
				beyond[flow.Src] = true
			}
		}
	}
	return beyond
}
