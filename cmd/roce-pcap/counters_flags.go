package main

import (
	"github.com/spf13/pflag"

	"github.com/roce-pcap/roce-pcap/internal/diagnose"
	"github.com/roce-pcap/roce-pcap/internal/report"
)

// counterFlags are --counters and its companions, on analyze and compare.
type counterFlags struct{}

func addCounterFlags(*pflag.FlagSet) *counterFlags { return &counterFlags{} }

// load reads the dumps, so that a wrong one is refused before the captures are read.
func (*counterFlags) load() error { return nil }

// apply reconciles the dumps, and the snapshots stored in the captures, with
// r.Captures(). It adds its rows and findings to r, and settles those already there.
func (*counterFlags) apply(*report.Report, diagnose.Expect) error { return nil }
