package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"github.com/spf13/pflag"

	"github.com/roce-pcap/roce-pcap/internal/counters"
	"github.com/roce-pcap/roce-pcap/internal/counters/host"
	"github.com/roce-pcap/roce-pcap/internal/human"
	"github.com/roce-pcap/roce-pcap/internal/render"
	"github.com/roce-pcap/roce-pcap/internal/report"
	"github.com/roce-pcap/roce-pcap/internal/safefile"
	"github.com/roce-pcap/roce-pcap/internal/sysfs"
)

// minSnapshotInterval keeps polling from loading the NIC's firmware, which answers each read.
const minSnapshotInterval = 100 * time.Millisecond

type snapshotFlags struct {
	devices  []string
	path     string
	root     string
	format   string
	interval time.Duration
	count    uint
	all      bool
	force    bool
}

func setupSnapshot(flags *pflag.FlagSet) action {
	var s snapshotFlags
	flags.StringSliceVarP(&s.devices, "interface", "i", nil, "read only `DEVICE`; the same as naming it")
	flags.StringVarP(&s.path, "output", "o", "", "write the snapshot to `FILE`, not to standard output")
	flags.BoolVar(&s.force, "force", false, "let -o replace an earlier snapshot, a dump or a capture")
	flags.DurationVar(&s.interval, "interval", 0, "save nothing, but print the counters that moved every `DURATION`, such as 1s")
	flags.UintVarP(&s.count, "count", "c", 0, "with --interval, stop after `N` intervals")
	flags.BoolVar(&s.all, "all", false, "with --interval, also print counters whose meaning is not known")
	flags.StringVar(&s.format, "format", "", "with --interval, print as `FORMAT`: text, or json for one object a line")
	flags.StringVar(&s.root, "sysfs", sysfs.Root, "read a copy of sysfs in `FOLDER`, and leave netlink and ethtool alone")
	return func(ctx context.Context, args []string) error {
		s.devices = append(s.devices, args...)
		switch watching := flags.Changed("interval"); {
		case !slices.Contains([]string{"", "text", "json"}, s.format):
			return usagef("--format %q: want text or json", s.format)
		case !watching && (s.count > 0 || s.all || s.format == "text"):
			return usagef("--count, --all and --format text need --interval")
		case !watching:
			return s.save()
		case s.interval < minSnapshotInterval:
			return usagef("--interval %v: want %v or more", s.interval, minSnapshotInterval)
		case s.path != "":
			return usagef("--interval prints changes and saves no snapshot, so it takes no -o")
		}
		return s.watch(ctx)
	}
}

func (s *snapshotFlags) take() (*counters.Snapshot, error) {
	snapshot, err := host.Take(s.root, s.devices...)
	if errors.Is(err, host.ErrNoDevice) && len(s.devices) == 0 {
		err = fmt.Errorf("%w; run this on a RoCE host, or name a netdev to save its ethtool statistics alone", err)
	}
	return snapshot, err
}

func (s *snapshotFlags) save() error {
	toFile := s.path != "" && s.path != "-"
	if toFile {
		if err := safefile.Check(s.path, nil, s.force); err != nil {
			return err
		}
	}
	snapshot, err := s.take()
	if err != nil {
		return err
	}
	data, err := snapshot.JSON()
	if err != nil {
		return err
	}
	for _, note := range snapshot.Skipped {
		warn("skipped %s", note)
	}
	if !toFile {
		_, err = os.Stdout.Write(data)
		return err
	}
	err = safefile.Write(s.path, safefile.Shared, func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	})
	if err != nil {
		return err
	}
	warn("saved %s of %s in %s", human.Count(len(snapshot.Dump().Readings), "counter"), human.Count(len(snapshot.Ports), "port"), s.path)
	return nil
}

func (s *snapshotFlags) watch(ctx context.Context) error {
	before, err := s.take()
	if err != nil {
		return err
	}
	warn("watching %s every %v; a line appears when one moves", human.Count(len(before.Dump().Readings), "counter"), s.interval)
	ticker := time.NewTicker(s.interval)
	defer ticker.Stop()
	for n := uint(0); s.count == 0 || n < s.count; n++ {
		select {
		case <-ctx.Done():
			return nil
		case <-ticker.C:
		}
		after, err := s.take()
		if err != nil {
			return err
		}
		parties, err := counters.Diff("", []counters.Dump{before.Dump()}, []counters.Dump{after.Dump()})
		if err != nil {
			return err
		}
		if err := s.printMoves(after.Time, parties[0].Rows); err != nil {
			return err
		}
		before = after
	}
	return nil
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
