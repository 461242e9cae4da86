package main

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"
	"golang.org/x/term"

	"github.com/roce-pcap/roce-pcap/internal/recorder"
	"github.com/roce-pcap/roce-pcap/internal/render"
	"github.com/roce-pcap/roce-pcap/internal/rules"
	"github.com/roce-pcap/roce-pcap/internal/watch"
)

// minRingSize holds a few thousand headers.
const minRingSize = 256 << 10

func watchCommand() command {
	return command{
		name:    "watch",
		args:    "-i DEVICE [FILTER]",
		summary: "Analyse a device's traffic as it passes",
		about: `Runs the analysis of 'analyze' live, on what 'capture' would take. A terminal gets a
			view that refreshes, and the full report at the end. A pipe gets JSON Lines: a status for
			each interval, and a line whenever a finding is new or changes. Idle connections are
			summed up and forgotten, so it can run for days.

			--trigger keeps the latest frames in memory. When that finding first appears, it saves
			the moments before and after it to a file, and ends.`,
		examples: []example{
			{"see faults as they happen", "roce-pcap watch -i mlx5_0"},
			{"log the findings", `roce-pcap watch -i eth2 | jq -c 'select(.type == "finding")'`},
			{"on a host that has only tcpdump", "ssh span1 sudo tcpdump -i eth2 -s 128 -U -w - udp port 4791 | roce-pcap watch -i -"},
			{"for Prometheus", "roce-pcap watch -i mlx5_0 --listen 9791 > /dev/null"},
			{"catch a rare drop", "roce-pcap watch -i eth2 --trigger packet-loss -w drop.pcapng"},
		},
		setup: func(flags *pflag.FlagSet) action {
			w := addWatchFlags(flags)
			return func(ctx context.Context, filter []string) error {
				if flags.ArgsLenAtDash() >= 0 {
					return usagef("watch runs no command; '%s capture' does", program)
				}
				for _, name := range []string{"write", "force", "after", "ring"} {
					if flags.Changed(name) && w.triggers == nil {
						return usagef("--%s needs --trigger; to save every frame, use '%s capture'", name, program)
					}
				}
				return w.run(ctx, filter)
			}
		},
	}
}

type watchFlags struct {
	flags                *pflag.FlagSet
	job                  watch.Job
	format, failOn, ring string
	triggers             []string
	after                span
	device               *deviceFlags
	analysis             *analyzeFlags
}

func addWatchFlags(flags *pflag.FlagSet) *watchFlags {
	w := &watchFlags{flags: flags, after: span(time.Second)}
	w.job.Interval = time.Second
	flags.StringVarP(&w.job.Device, "interface", "i", "", "watch `DEVICE`, or - for a capture that is piped in")
	flags.VarP((*span)(&w.job.Duration), "duration", "d", "stop after `DURATION`")
	flags.Uint64VarP(&w.job.Count, "count", "c", 0, "stop after `COUNT` frames")
	flags.Var((*span)(&w.job.Interval), "interval", "report every `DURATION`")
	flags.StringVar(&w.format, "format", "", "write `FORMAT`: text (on a terminal, the default) or json")
	flags.StringVar(&w.failOn, "fail-on", "", "at the end, exit 1 if a finding reaches `SEVERITY`: warning or critical; else 3 if too little could be judged")
	flags.StringVar(&w.job.Listen, "listen", "", "serve Prometheus metrics at `[HOST:]PORT`; on loopback unless HOST is given")
	flags.Var(listValue(&w.triggers, parseTrigger), "trigger", "save the frames around the first `FINDING`, such as packet-loss; a list is allowed")
	flags.StringVarP(&w.job.File.Path, "write", "w", "", "save them to `FILE` (default {host}-{device}-FINDING.pcapng)")
	flags.BoolVar(&w.job.File.Force, "force", false, "replace an existing file, once there is something to save")
	flags.Var(&w.after, "after", "go on for `DURATION` after the finding, or until that fills a third of the ring")
	flags.StringVar(&w.ring, "ring", "64MB", "keep `SIZE` of frames in memory for the trigger; a bare number is MB")
	w.device, w.analysis = addDeviceFlags(flags), addAnalysisFlags(flags)
	return w
}

// checkPipe refuses what only a device could heed.
func (w *watchFlags) checkPipe(filter []string) error {
	if w.job.Device != watch.Pipe {
		return nil
	}
	deviceOnly := []string{"snaplen", "storage-headers", "buffer-size", "no-promiscuous-mode", "hardware-time", "backend"}
	switch i := slices.IndexFunc(deviceOnly, w.flags.Changed); {
	case i >= 0:
		return usagef("--%s is for a device; with -i - it is up to the program that captures", deviceOnly[i])
	case len(filter) > 0:
		return usagef("with -i -, give the filter to the program that captures, or use --host and --qp")
	case isTerminal(os.Stdin):
		return usagef("standard input is a terminal; pipe a capture into it")
	}
	return nil
}

func parseTrigger(id string) (string, error) {
	if !slices.Contains(rules.LiveIDs(), id) {
		return "", fmt.Errorf("want a finding that one live capture can give: %s", strings.Join(rules.LiveIDs(), ", "))
	}
	return id, nil
}

// prepare checks the flags, and makes the trigger.
func (w *watchFlags) prepare() error {
	size, sizeOK := parseSize(w.ring, 1e6)
	switch failOnErr := checkFailOn(w.failOn); {
	case w.job.Device == "":
		return usagef("-i DEVICE is needed; '%s devices' lists them", program)
	case !slices.Contains([]string{"", "text", "json"}, w.format):
		return usagef("--format %q: want text or json", w.format)
	case failOnErr != nil:
		return failOnErr
	case w.job.File.Path == recorder.Stdout:
		return usagef("-w -: standard output is taken by the report")
	case !sizeOK || size < minRingSize || size > math.MaxInt:
		return usagef("--ring %q: want a size of at least 256KiB, such as 1GB", w.ring)
	}
	if w.triggers != nil {
		w.job.Trigger = watch.NewTrigger(w.triggers, int(size), time.Duration(w.after))
	}
	return w.analysis.check()
}

func (w *watchFlags) run(ctx context.Context, filter []string) (err error) {
	if err := cmp.Or(w.checkPipe(filter), w.prepare()); err != nil {
		return err
	}
	job := w.job
	if job.Live, err = w.device.options(filter, w.analysis.options.Port); err != nil {
		return err
	}
	job.Analysis, job.Expect = w.analysis.options, w.analysis.expect.expect()
	job.Version, job.File.Application, job.Display = version(), application(), w.display()
	ctx, release := liveContext(ctx)
	defer release()
	r, err := job.Watch(ctx)
	if err != nil {
		return err
	}
	return status(r, w.failOn)
}

func (w *watchFlags) display() watch.Display {
	return watch.Display{
		Out: os.Stdout, JSON: w.format == "json" || w.format == "" && !isTerminal(os.Stdout), Redraws: redraws(os.Stdout), Warn: warn,
		Style: func() render.Style { return styleOf(os.Stdout) },
		Height: func() int {
			_, height, _ := term.GetSize(int(os.Stdout.Fd()))
			return height
		},
	}
}
