package main

import (
	"context"

	"github.com/spf13/pflag"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/capture"
	"github.com/roce-pcap/roce-pcap/internal/report"
	"github.com/roce-pcap/roce-pcap/internal/rules"
)

func analyzeCommand() command {
	return command{
		name:    "analyze",
		args:    "FILE...",
		summary: "Say what went wrong at one capture point",
		about: `Reads pcap or pcapng, plain or compressed, and follows every RoCE connection in it. The report
opens with the verdict and how far the capture can be trusted. Each finding has its proof, a
Wireshark filter and the next check.

Several files are the parts of one capture point (rotated files, the halves of a TAP), and are
merged by time. For files from different places, use compare. A file named - is standard input.
Ctrl-C reports what has been read.`,
		examples: []example{
			{"the verdict on a capture", "roce-pcap analyze capture.pcap"},
			{"judge the classes too, and give pauses in time", "roce-pcap analyze --profile dscp26 --link-speed 400G tap.pcapng"},
			{"one host, in two seconds of a ring of files", "roce-pcap analyze --host 10.0.0.7 --from 10s --to 12s ring.pcap*"},
			{"set the host's counters beside the packets", "roce-pcap analyze capture.pcap --counters before.txt,after.txt"},
			{"in a script", "roce-pcap analyze capture.pcap --format json --fail-on warning"},
		},
		setup: func(flags *pflag.FlagSet) action {
			output, analysis := addOutputFlags(flags), addAnalyzeFlags(flags)
			output.addEvidenceFlag(flags)
			return func(ctx context.Context, names []string) error {
				if err := output.check(names); err != nil {
					return err
				}
				r, err := analysis.files(ctx, names)
				if err != nil {
					return err
				}
				return output.write(ctx, r)
			}
		},
	}
}

// analyzeFlags are all that decide what an analysis finds.
type analyzeFlags struct {
	input    *inputFlags
	expect   *expectFlags
	counters *counterFlags
}

func addAnalyzeFlags(flags *pflag.FlagSet) *analyzeFlags {
	return &analyzeFlags{addAnalysisFlags(flags), addExpectFlags(flags), addCounterFlags(flags)}
}

// prepare refuses wrong flags and dumps before any capture is read.
func (a *analyzeFlags) prepare() error {
	if err := a.input.check(); err != nil {
		return err
	}
	return a.counters.load()
}

// files analyses the parts of one capture point.
func (a *analyzeFlags) files(ctx context.Context, names []string) (*report.Report, error) {
	if err := a.prepare(); err != nil {
		return nil, err
	}
	source, done, err := openCaptures(ctx, names)
	if err != nil {
		return nil, err
	}
	defer done()
	return a.source(ctx, source)
}

// source analyses an open capture point. Call prepare first.
func (a *analyzeFlags) source(ctx context.Context, source capture.Source) (*report.Report, error) {
	result, err := analyze.Run(ctx, source, a.input.options)
	if err != nil {
		return nil, err
	}
	expect := a.expect.expect()
	r := &report.Report{
		Command: "analyze", Result: result,
		Findings: rules.Capture(result, expect), Legs: rules.Loop(result),
	}
	return r, a.counters.apply(r, expect)
}
