package main

import (
	"net/netip"
	"strings"

	"github.com/spf13/pflag"

	"github.com/roce-pcap/roce-pcap/internal/counters/reconcile"
	"github.com/roce-pcap/roce-pcap/internal/dumps"
)

// counterFlags are --counters and its companions, on analyze and compare.
type counterFlags struct {
	specs, hosts []string
	given        []reconcile.Given
}

func (c *counterFlags) add(flags *pflag.FlagSet) {
	flags.StringArrayVar(&c.specs, "counters", nil,
		"set the counter dumps `[NAME=]BEFORE,AFTER` beside the packets; NAME is a capture point or another device (repeatable)")
	flags.StringArrayVar(&c.hosts, "counted-host", nil,
		"the counted host has `[NAME=]ADDRESS` in the capture, for when that cannot be worked out (repeatable)")
}

// load reads the dumps, so that a wrong one is refused before the captures are read.
func (c *counterFlags) load() error {
	pairs, err := parseDumpPairs(c.specs)
	if err != nil {
		return err
	}
	if c.given, err = dumps.Load(pairs); err != nil {
		return err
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
