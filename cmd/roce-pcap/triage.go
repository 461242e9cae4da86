package main

import (
	"context"
	"os"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/roce-pcap/roce-pcap/internal/intake"
	"github.com/roce-pcap/roce-pcap/internal/outputs"
	"github.com/roce-pcap/roce-pcap/internal/triage"
)

func triageCommand() command {
	return command{
		name:    "triage",
		args:    "INPUT...",
		summary: "Read everything in a ticket, and give one answer",
		about: `Takes any mix of files, folders and tar or zip archives, and tells them apart by their content:
captures, counters of hosts and switches, the logs of NCCL, UCX, perftest, SPDK and the kernel,
settings, and stored reports. An input named - is standard input.

It works out the hosts, the capture points and which dumps are before and after, and says what it
took each file for. What several inputs show is one finding, and a cause comes before its symptoms.
Where the inputs cannot settle the matter, the report ends with the commands to run next.`,
		examples: []example{
			{"all that came with the ticket", "roce-pcap triage ticket.tar.gz"},
			{"which host do a job's errors have in common?", "roce-pcap triage slurm-4711.out"},
			{"is this port set up as the design says?", "mlnx_qos -i eth2 | roce-pcap triage - --profile dscp26"},
			{"an answer to paste into the ticket", "roce-pcap triage job.log dumps/ leaf1.txt tap.pcap --format markdown"},
		},
		setup: func(flags *pflag.FlagSet) action {
			output, analysis := addOutputFlags(flags), addAnalysisFlags(flags)
			output.addEvidenceFlag()
			output.addTraceFlag()
			return func(ctx context.Context, names []string) error {
				switch {
				case len(names) == 0:
					return usagef("no input given; name files, folders or archives, or - for standard input")
				case slices.Contains(names, "-") && isTerminal(os.Stdin):
					warn("paste the text, then press Ctrl-D")
				}
				inputs := triage.Inputs{Names: names, Stdin: os.Stdin, StdinName: "standard input"}
				flags.Visit(func(f *pflag.Flag) {
					if f.Name == "profile" || f.Name == "link-speed" || strings.HasPrefix(f.Name, "expect-") {
						inputs.Flags = append(inputs.Flags, "--"+f.Name+"="+f.Value.String())
					}
				})
				return runTriage(ctx, inputs, analysis, output)
			}
		},
	}
}

func runTriage(ctx context.Context, inputs triage.Inputs, analysis *analyzeFlags, output *outputFlags) error {
	// Evidence is taken from the copies of what came through a pipe, so only real files count as inputs.
	files := slices.DeleteFunc(slices.Clone(inputs.Names), intake.ReadsOnce)
	if err := analysis.prepare(output, files); err != nil {
		return err
	}
	// A report in a folder that is being read is no input: the shell has just emptied it, or it is the last run's.
	if output.Path == "" {
		inputs.Output, _ = os.Stdout.Stat()
	} else if outputs.IsOldReport(output.Path) {
		inputs.Output, _ = os.Stat(output.Path)
	}
	ticket, err := triage.Sort(ctx, inputs)
	if err != nil {
		return inWords(err)
	}
	defer ticket.Close()
	if err := output.check(ticket.Files); err != nil {
		return err
	}
	job := analysis.job("triage")
	job.Sorted, output.Open = ticket, ticket.OpenCaptures
	return output.report(ctx, job)
}
