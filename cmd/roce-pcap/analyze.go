package main

import (
	"context"

	"github.com/spf13/pflag"

	"github.com/roce-pcap/roce-pcap/internal/compare"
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
			output.addEvidenceFlag()
			analysis.addPointsFlag(flags)
			output.addTraceFlag()
			return func(ctx context.Context, names []string) error {
				if err := analysis.prepare(output, names); err != nil {
					return err
				}
				return output.report(ctx, analysis.job("analyze", compare.Capture{Files: names}))
			}
		},
	}
}
