package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"net/netip"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/internal/compare"
	"github.com/roce-pcap/roce-pcap/internal/report"
	"github.com/roce-pcap/roce-pcap/internal/topology"
	"github.com/roce-pcap/roce-pcap/internal/triage"
)

// analyzeFlags are all that decide what an analysis finds. A command may declare only some of them.
type analyzeFlags struct {
	options  analyze.Options
	expect   expectFlags
	counters counterFlags
	points   topology.Choice
}

// addInputFlags declares the flags that choose frames.
func addInputFlags(flags *pflag.FlagSet) *analyzeFlags {
	a := &analyzeFlags{}
	o := &a.options
	addSelectionFlags(flags, &o.Hosts, &o.QPs)
	flags.Var(singleValue(&o.From, parseMoment), "from", "start at `TIME`: an offset from the first frame (1.5s) or a date (2026-01-31T02:00:00Z)")
	flags.Var(singleValue(&o.To, parseMoment), "to", "stop at `TIME`")
	flags.Uint16Var(&o.Port, "port", 0, "also read UDP `PORT` as RoCEv2")
	return a
}

func addSelectionFlags(flags *pflag.FlagSet, hosts *[]netip.Prefix, qps *[]uint32) {
	flags.Var(listValue(hosts, parseNetwork), "host", "keep traffic to or from `ADDRESS`, which may be a network; a list is allowed")
	flags.Var(listValue(qps, parseQP), "qp", "keep the connections with queue pair `N` (decimal or 0x hex) at either end")
}

// addAnalysisFlags declares those, and the flags that steer the frames' analysis.
func addAnalysisFlags(flags *pflag.FlagSet) *analyzeFlags {
	a := addInputFlags(flags)
	o := &a.options
	flags.Var(singleValue(&o.LinkSpeed, parseSpeed), "link-speed", "the link's `SPEED`, such as 100G, which turns pause quanta into time")
	flags.Var(singleValue(&o.PauseGrace, parsePositive), "pause-grace", fmt.Sprintf("`TIME` that a sender may take to obey a pause (default %v)", asciiDuration(analyze.DefaultPauseGrace)))
	flags.Var(singleValue(&o.Rows, parseRows), "rows", fmt.Sprintf("keep `N` connections and events in the report, or \"all\" (default %d)", analyze.DefaultRows))
	a.expect.add(flags)
	return a
}

// addAnalyzeFlags declares those, and the flags that set counters beside the frames.
func addAnalyzeFlags(flags *pflag.FlagSet) *analyzeFlags {
	a := addAnalysisFlags(flags)
	a.counters.add(flags)
	return a
}

// addPointsFlag declares the flag that overrules the guess at a capture's points.
func (a *analyzeFlags) addPointsFlag(flags *pflag.FlagSet) {
	flags.Var(&a.points, "points", "`HOW` to tell a capture's points apart: auto, one, or a list of file, interface, session, direction, mac and ttl")
}

// check refuses a selection that can hold nothing.
func (a *analyzeFlags) check() error {
	from, to := a.options.From, a.options.To
	if to.Offset != 0 && to.Offset <= from.Offset || !to.At.IsZero() && !from.At.IsZero() && !to.At.After(from.At) {
		return usagef("--to must come after --from")
	}
	return nil
}

// prepare refuses wrong flags, outputs and dumps before any of the inputs is read.
func (a *analyzeFlags) prepare(output *outputFlags, inputs []string) error {
	if err := cmp.Or(output.check(inputs), a.check()); err != nil {
		return err
	}
	return a.counters.load()
}

// job returns what the flags ask for. Call prepare first.
func (a *analyzeFlags) job(command string, captures ...compare.Capture) triage.Job {
	job := newJob(command)
	job.Analysis, job.Expect, job.Given = a.options, a.expect.expect(), a.counters.given
	job.CaptureSets, job.PointChoice = captures, a.points
	return job
}

// files analyses the parts of one capture point.
func (a *analyzeFlags) files(ctx context.Context, names []string) (*report.Report, error) {
	return runJob(ctx, a.job("analyze", compare.Capture{Files: names}))
}

func parseNetwork(s string) (netip.Prefix, error) {
	if address, err := netip.ParseAddr(s); err == nil {
		address = address.Unmap().WithZone("")
		return netip.PrefixFrom(address, address.BitLen()), nil
	}
	network, err := netip.ParsePrefix(s)
	if err != nil {
		return network, errors.New("want an IP address or network, such as 10.0.0.7 or 10.0.0.0/24")
	}
	return network.Masked(), nil
}

func parseQP(s string) (uint32, error) {
	digits, isHex := strings.CutPrefix(strings.ToLower(s), "0x")
	base := 10
	if isHex {
		base = 16
	}
	qp, err := strconv.ParseUint(digits, base, 24)
	if err != nil {
		return 0, errors.New("want a queue pair number up to 0xffffff, such as 291 or 0x123")
	}
	return uint32(qp), nil
}

// parseMoment reads an offset, in seconds if it has no unit, or a date, in local time if it has no zone.
func parseMoment(s string) (analyze.Moment, error) {
	for _, text := range []string{s, s + "s"} {
		if offset, err := time.ParseDuration(text); err == nil && offset >= 0 {
			const year = 365 * 24 * time.Hour
			if offset > year {
				return analyze.Moment{At: time.Unix(0, int64(offset))}, nil // seconds since 1970
			}
			return analyze.Moment{Offset: offset}, nil
		}
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04"} {
		if at, err := time.ParseInLocation(layout, strings.Replace(s, " ", "T", 1), time.Local); err == nil {
			return analyze.Moment{At: at}, nil
		}
	}
	return analyze.Moment{}, errors.New("want an offset such as 1.5s, or a date such as 2026-01-31T02:00:00Z")
}

// parseSpeed reads bits per second, as 100G, 100GbE, 100 Gb/s or ethtool's 100000Mb/s.
func parseSpeed(s string) (uint64, error) {
	text := strings.ToLower(strings.ReplaceAll(s, " ", ""))
	for _, suffix := range []string{"bit/s", "b/s", "b/sec", "bps", "bit", "be", "b", "e"} {
		text = strings.TrimSuffix(text, suffix)
	}
	scale := 1.0
	for suffix, factor := range map[string]float64{"m": 1e6, "g": 1e9, "t": 1e12} {
		if strings.HasSuffix(text, suffix) {
			scale = factor
		}
	}
	if scale > 1 {
		text = text[:len(text)-1]
	}
	const slowest, fastest = 1e6, 1e14
	value, err := strconv.ParseFloat(text, 64)
	if value *= scale; err != nil || !(value >= slowest && value <= fastest) {
		return 0, errors.New("want a speed with its unit, such as 100G")
	}
	return uint64(value), nil
}

func parsePositive(s string) (time.Duration, error) {
	d, err := time.ParseDuration(s)
	if err != nil || d <= 0 {
		return 0, errors.New("want a time with its unit, such as 10us or 100ms")
	}
	return d, nil
}

func asciiDuration(d time.Duration) string { return strings.ReplaceAll(d.String(), "µ", "u") }

func parseRows(s string) (int, error) {
	if s == "all" {
		return math.MaxInt32, nil
	}
	rows, err := strconv.ParseInt(s, 10, 32)
	if err != nil || rows < 1 {
		return 0, errors.New(`want a number from 1, or "all"`)
	}
	return int(rows), nil
}
