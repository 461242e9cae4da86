package main

import (
	"context"
	"slices"

	"github.com/spf13/pflag"

	"github.com/roce-pcap/roce-pcap/internal/report"
)

func runsCommand() command {
	return command{
		name:    "diff",
		args:    "GOOD BAD",
		summary: "Say what changed between two runs of one job",
		about: `Matches two runs by host pair, and says what changed and what did not: goodput, ACK time, the
account of time, markings, MTU, loss, congestion marks, pause and storage latency. A finding that
only the second run has is named too.

Each run is a capture, or the JSON report that analyze wrote of it, so a good run can be kept as a
small file. Take both at the same place, and in the same phase of the job. The flags that choose
frames apply to captures only.`,
		examples: []example{
			{"yesterday's run against today's", "roce-pcap diff good.pcap bad.pcap --link-speed 400G"},
			{"keep a baseline", "roce-pcap analyze good.pcap --link-speed 400G -o baseline.json"},
			{"fail a test after a firmware change", "roce-pcap diff baseline.json new.pcap --link-speed 400G --fail-on warning"},
		},
		setup: func(flags *pflag.FlagSet) action {
			output, analysis := addOutputFlags(flags), addAnalysisFlags(flags)
			return func(ctx context.Context, names []string) error {
				if len(names) != 2 || slices.Contains(names, "") {
					return usagef("diff takes two runs, the good one first, and got %d; for counter dumps, use 'counters diff'", len(names))
				} else if names[0] == "-" && names[1] == "-" {
					return usagef("only one of the runs can be standard input")
				}
				if err := analysis.prepare(output, names); err != nil {
					return err
				}
				job := newJob("diff")
				job.GoodRun, job.BadRun = names[0], names[1]
				job.AnalyzeRun = func(ctx context.Context, name string) (*report.Report, error) {
					return analysis.files(ctx, []string{name})
				}
				return output.report(ctx, job)
			}
		},
	}
}
