package main

import (
	"context"
	"slices"

	"github.com/spf13/pflag"

	"github.com/roce-pcap/roce-pcap/internal/fleet"
)

func fleetCommand() command {
	return command{
		name:    "fleet",
		args:    "REPORT_OR_FOLDER...",
		summary: "Merge many hosts' reports, and rank the culprits",
		about: `Reads the JSON reports of collect, or of analyze --format json, plain or compressed. It groups their findings by
cause, ranks hosts and pairs of hosts, and looks for the host that the bad pairs have in common, for
incast targets, for hosts that mark differently from the rest, and for CNPs that go missing. What
both ends of a connection saw counts once. It ends with the command to run next.

A node that gave no report, and a file that cannot be read, are named in a warning, and the rest
still count.`,
		examples: []example{
			{"who is sick?", "roce-pcap fleet reports/"},
			{"where is the congestion?", "roce-pcap fleet reports/ --rank-by marks"},
			{"a page with the host-by-host heat map, and tables for SQL", "roce-pcap fleet reports/ -o fleet.html --parquet tables/"},
		},
		setup: func(flags *pflag.FlagSet) action {
			by := flags.String("rank-by", string(fleet.ByLoss), "rank hosts and pairs by `MEASURE`: loss, resends, marks or pause")
			output := addOutputFlags(flags)
			return func(ctx context.Context, paths []string) error {
				return runFleet(ctx, paths, fleet.Measure(*by), output)
			}
		},
	}
}

func runFleet(ctx context.Context, paths []string, by fleet.Measure, output *outputFlags) error {
	if !slices.Contains(fleet.Measures(), by) {
		return usagef("--rank-by %q: want loss, resends, marks or pause", by)
	}
	if len(paths) == 0 {
		return usagef("no report given; '%s collect' makes them", program)
	}
	files, err := fleet.List(paths)
	if err != nil {
		return err
	}
	if err := output.check(files.Reports); err != nil {
		return err
	}
	job := newJob("fleet")
	job.ReportFiles, job.RankBy = files, by
	return output.report(ctx, job)
}
