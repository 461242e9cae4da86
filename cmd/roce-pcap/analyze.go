package main

import (
	"context"

	"github.com/spf13/pflag"

	"github.com/roce-pcap/roce-pcap/internal/compare"
	"github.com/roce-pcap/roce-pcap/internal/report"
	"github.com/roce-pcap/roce-pcap/internal/topology"
	"github.com/roce-pcap/roce-pcap/internal/triage"
)

func analyzeCommand() command {
	return command{
		name:    "analyze",
		args:    "FILE...",
		summary: "Say what went wrong in a capture",
		about: `Reads pcap or pcapng, plain or compressed, and follows every RoCE connection in it. The report
opens with the verdict and how far the capture can be trusted. Each finding has its proof, a
Wireshark filter and the next check.

Several files are merged by time, as the parts of one point (rotated files, the halves of a TAP). Files,
interfaces or mirror sessions that hold the same packets are different points, and are compared. A file
named - is standard input. Ctrl-C reports what has been read.`,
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
			addPointsFlag(flags, &analysis.points)
			output.trace = addTraceFlag(flags, analysis.input)
			return func(ctx context.Context, names []string) error {
				if err := output.check(names); err != nil {
					return err
				}
				if err := analysis.prepare(); err != nil {
					return err
				}
				r, err := runOnCaptures(ctx, analysis.job("analyze"), []compare.Capture{{Files: names}}, output.run)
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
	points   topology.Choice
}

func addAnalyzeFlags(flags *pflag.FlagSet) *analyzeFlags {
	return &analyzeFlags{input: addAnalysisFlags(flags), expect: addExpectFlags(flags), counters: addCounterFlags(flags)}
}

// prepare refuses wrong flags and dumps before any capture is read.
func (a *analyzeFlags) prepare() error {
	if err := a.input.check(); err != nil {
		return err
	}
	return a.counters.load()
}

// job returns what the flags ask for, with no capture yet. Call prepare first.
func (a *analyzeFlags) job(command string) triage.Job {
	job := newJob(command)
	job.Analysis, job.Expect, job.Given = a.input.options, a.expect.expect(), a.counters.given
	job.PointChoice = a.points
	return job
}

// files analyses the parts of one capture point.
func (a *analyzeFlags) files(ctx context.Context, names []string) (*report.Report, error) {
	return runOnCaptures(ctx, a.job("analyze"), []compare.Capture{{Files: names}}, runJob)
}
