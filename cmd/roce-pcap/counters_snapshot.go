package main

import (
	"context"
	"encoding/json"
	"os"
	"slices"
	"time"

	"github.com/spf13/pflag"

	"github.com/roce-pcap/roce-pcap/internal/counters"
	"github.com/roce-pcap/roce-pcap/internal/dumps"
	"github.com/roce-pcap/roce-pcap/internal/render"
	"github.com/roce-pcap/roce-pcap/internal/report"
	"github.com/roce-pcap/roce-pcap/internal/sysfs"
)

// minSnapshotInterval keeps polling from loading the NIC's firmware, which answers each read.
const minSnapshotInterval = 100 * time.Millisecond

type snapshotFlags struct {
	host         dumps.Host
	path, format string
	interval     time.Duration
	count        uint
	all, force   bool
}

func setupSnapshot(flags *pflag.FlagSet) action {
	s := snapshotFlags{host: dumps.Host{Warn: warn}}
	flags.StringSliceVarP(&s.host.Devices, "interface", "i", nil, "read only `DEVICE`; the same as naming it")
	flags.StringVarP(&s.path, "output", "o", "", "write the snapshot to `FILE`, not to standard output")
	flags.BoolVar(&s.force, "force", false, "let -o replace an earlier snapshot, a dump or a capture")
	flags.DurationVar(&s.interval, "interval", 0, "save nothing, but print the counters that moved every `DURATION`, such as 1s")
	flags.UintVarP(&s.count, "count", "c", 0, "with --interval, stop after `N` intervals")
	flags.BoolVar(&s.all, "all", false, "with --interval, also print counters whose meaning is not known")
	flags.StringVar(&s.format, "format", "", "with --interval, print as `FORMAT`: text, or json for one object a line")
	flags.StringVar(&s.host.Sysfs, "sysfs", sysfs.Root, "read a copy of sysfs in `FOLDER`, and leave netlink and ethtool alone")
	return func(ctx context.Context, args []string) error {
		s.host.Devices = append(s.host.Devices, args...)
		switch watching := flags.Changed("interval"); {
		case !slices.Contains([]string{"", "text", "json"}, s.format):
			return usagef("--format %q: want text or json", s.format)
		case !watching && (s.count > 0 || s.all || s.format == "text"):
			return usagef("--count, --all and --format text need --interval")
		case !watching:
			return s.host.Save(s.path, s.force, os.Stdout)
		case s.interval < minSnapshotInterval:
			return usagef("--interval %v: want %v or more", s.interval, minSnapshotInterval)
		case s.path != "":
			return usagef("--interval prints changes and saves no snapshot, so it takes no -o")
		}
		return s.host.Watch(ctx, s.interval, s.count, s.printMoves)
	}
}

func (s *snapshotFlags) printMoves(now time.Time, rows []counters.Row) error {
	if s.format == "json" {
		return json.NewEncoder(os.Stdout).Encode(struct {
			Schema   int            `json:"schema"`
			Time     time.Time      `json:"time"`
			Counters []counters.Row `json:"counters"`
		}{report.Schema, now, slices.DeleteFunc(rows, func(row counters.Row) bool { return row.Before == row.After })})
	}
	page := render.NewPage(styleOf(os.Stdout))
	report.WriteCounterMoves(page, now.Local().Format("15:04:05.0"), rows, s.all)
	return page.Print(os.Stdout)
}
