package main

import (
	"context"

	"github.com/spf13/pflag"

	"github.com/roce-pcap/roce-pcap/internal/report"
)

func compareCommand() command {
	return command{
		name:    "compare",
		args:    "[NAME=]FILE...",
		summary: "Find the hop that dropped, delayed, reordered or remarked",
		about: `Follows each packet across two or more capture points, given in any order. Paths may fork, and one
file may hold several points, as a collector's does. The clocks need not agree, and the captures may
differ in start, end, format, snap length and tunnels. The report opens with one line for each hop,
and then gives the findings of all points, each cause once.

A point may be several files: NAME=FILE,FILE, the same NAME again, or NAME='PATTERN'. Each point is
read twice, so standard input (-) or a pipe is first copied to a temporary file. Ctrl-C reports what
has been read.`,
		examples: []example{
			{"both ends of a connection", "roce-pcap compare sender.pcap receiver.pcap"},
			{"three points, one of them a ring of files", "roce-pcap compare gpu1=a.pcap leaf='span.pcap*' gpu2=b.pcap"},
			{"two leaves and the spines between them", "roce-pcap compare leaf1.pcap spine1.pcap spine2.pcap leaf2.pcap"},
			{"a collector's file, by mirror session", "roce-pcap compare --points session collector.pcap"},
			{"with one host's counters", "roce-pcap compare a=a.pcap b=b.pcap --counters b=before.txt,after.txt"},
		},
		setup: func(flags *pflag.FlagSet) action {
			output, analysis := addOutputFlags(flags), addAnalyzeFlags(flags)
			output.addEvidenceFlag()
			output.addTraceFlag()
			analysis.addPointsFlag(flags)
			return func(ctx context.Context, args []string) error { return runCompare(ctx, args, output, analysis) }
		},
	}
}

func runCompare(ctx context.Context, args []string, output *outputFlags, analysis *analyzeFlags) error {
	named, err := parsePoints(args)
	if err != nil {
		return err
	}
	var files []string
	for _, p := range named {
		files = append(files, p.Files...)
	}
	if err := analysis.prepare(output, files); err != nil {
		return err
	}
	output.refuse = func(r *report.Report) error {
		if len(r.Points) < 2 {
			return usagef("%s holds one capture point, and compare needs two or more; for one, use '%s analyze'", args[0], program)
		}
		return nil
	}
	return output.report(ctx, analysis.job("compare", named...))
}
