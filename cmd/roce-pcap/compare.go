package main

import (
	"context"
	"errors"

	"github.com/spf13/pflag"

	"github.com/roce-pcap/roce-pcap/internal/compare"
	"github.com/roce-pcap/roce-pcap/internal/report"
	"github.com/roce-pcap/roce-pcap/internal/rules"
)

func compareCommand() command {
	return command{
		name:    "compare",
		args:    "[NAME=]FILE [NAME=]FILE...",
		summary: "Find the hop that dropped, delayed, reordered or remarked",
		about: `Follows each packet across two or more capture points, given in path order. The clocks need not
agree, and the captures may differ in start, end, format, snap length and tunnels. The report opens
with one line for each hop, and then gives the findings of all points, each cause once.

A point may be several files: NAME=FILE,FILE, the same NAME again, or NAME='PATTERN'. Each point is
read twice, so standard input (-) or a pipe is first copied to a temporary file. Ctrl-C reports what
has been read.`,
		examples: []example{
			{"both ends of a connection", "roce-pcap compare sender.pcap receiver.pcap"},
			{"three points, one of them a ring of files", "roce-pcap compare gpu1=a.pcap leaf='span.pcap*' gpu2=b.pcap"},
			{"with one host's counters", "roce-pcap compare a=a.pcap b=b.pcap --counters b=before.txt,after.txt"},
		},
		setup: func(flags *pflag.FlagSet) action {
			output, analysis := addOutputFlags(flags), addAnalyzeFlags(flags)
			output.addEvidenceFlag(flags)
			return func(ctx context.Context, args []string) error {
				return runCompare(ctx, args, output, analysis)
			}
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
		files = append(files, p.files...)
	}
	if err := output.check(files); err != nil {
		return err
	}
	if err := analysis.prepare(); err != nil {
		return err
	}
	points, done, err := openPoints(ctx, named)
	if err != nil {
		return err
	}
	r, err := analysis.points(ctx, points)
	done()
	if errors.Is(err, context.Canceled) {
		return errInterrupted
	} else if err != nil {
		return err
	}
	return output.write(ctx, r)
}

// points compares capture points. Call prepare first.
func (a *analyzeFlags) points(ctx context.Context, points []compare.Point) (*report.Report, error) {
	result, err := compare.Run(ctx, points, a.input.options)
	if err != nil {
		return nil, err
	}
	expect := a.expect.expect()
	r := &report.Report{Command: "compare", Findings: rules.Path(result, expect), Legs: rules.PathLoop(result)}
	r.Hops, r.Bypasses, r.PathInterrupted = result.Hops, result.Bypasses, result.Interrupted
	for i, name := range result.Names {
		r.Points = append(r.Points, report.Point{Name: name, Result: result.Points[i]})
	}
	return r, a.counters.apply(r, expect)
}
