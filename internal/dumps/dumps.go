// Package dumps saves or watches this host's counters, and reads pairs of dumps back.
package dumps

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/roce-pcap/roce-pcap/internal/counters"
	"github.com/roce-pcap/roce-pcap/internal/counters/host"
	"github.com/roce-pcap/roce-pcap/internal/counters/reconcile"
	"github.com/roce-pcap/roce-pcap/internal/formats"
	"github.com/roce-pcap/roce-pcap/internal/human"
	"github.com/roce-pcap/roce-pcap/internal/safefile"
)

// Host is this host's devices: those named, or with no name all.
type Host struct {
	Sysfs   string
	Devices []string
	// Warn tells what was done, and what was skipped.
	Warn func(format string, args ...any)
}

func (h Host) take() (*counters.Snapshot, error) {
	snapshot, err := host.Take(h.Sysfs, h.Devices...)
	if errors.Is(err, host.ErrNoDevice) && len(h.Devices) == 0 {
		err = fmt.Errorf("%w; run this on a RoCE host, or name a netdev to save its ethtool statistics alone", err)
	}
	return snapshot, err
}

// Save writes a snapshot to a file, or with no path to stdout. force lets it replace an earlier one.
func (h Host) Save(path string, force bool, stdout io.Writer) error {
	toFile := path != "" && path != "-"
	if toFile {
		if err := safefile.Check(path, nil, force); err != nil {
			return err
		}
	}
	snapshot, err := h.take()
	if err != nil {
		return err
	}
	data, err := snapshot.JSON()
	if err != nil {
		return err
	}
	for _, note := range snapshot.Skipped {
		h.Warn("skipped %s", note)
	}
	write := func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	}
	if !toFile {
		return write(stdout)
	}
	if err := safefile.Write(path, safefile.Shared, write); err != nil {
		return err
	}
	h.Warn("saved %s of %s in %s", human.Count(len(snapshot.Dump().Readings), "counter"), human.Count(len(snapshot.Ports), "port"), path)
	return nil
}

// Watch shows the counters after each interval, until ctx ends or, unless it is 0, count is reached.
func (h Host) Watch(ctx context.Context, interval time.Duration, count uint, show func(time.Time, []counters.Row) error) error {
	before, err := h.take()
	if err != nil {
		return err
	}
	h.Warn("watching %s every %v; a line appears when one moves", human.Count(len(before.Dump().Readings), "counter"), interval)
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for n := uint(0); count == 0 || n < count; n++ {
		select {
		case <-ctx.Done():
			return nil
		case <-ticker.C:
		}
		after, err := h.take()
		if err != nil {
			return err
		}
		parties, err := counters.Diff("", []counters.Dump{before.Dump()}, []counters.Dump{after.Dump()})
		if err != nil {
			return err
		}
		if err := show(after.Time, parties[0].Rows); err != nil {
			return err
		}
		before = after
	}
	return nil
}

// Pair is the files of two dumps, and the name of their host or switch if it was given.
type Pair struct{ Name, Before, After string }

// Load reads the pairs, and returns the hosts and switches that they tell of.
func Load(pairs []Pair) (given []reconcile.Given, _ error) {
	var parties []*counters.Party
	for _, pair := range pairs {
		before, err := formats.ReadDumps(pair.Before)
		if err != nil {
			return nil, err
		}
		after, err := formats.ReadDumps(pair.After)
		if err != nil {
			return nil, err
		}
		found, err := counters.Diff(pair.Name, before, after)
		if err != nil {
			return nil, err
		}
		parties = append(parties, found...)
	}
	for _, party := range counters.Merge(parties) {
		given = append(given, reconcile.Given{Party: party})
	}
	return given, nil
}
