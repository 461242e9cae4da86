package main

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/roce-pcap/roce-pcap/capture"
	"github.com/roce-pcap/roce-pcap/internal/report"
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
			output := addOutputFlags(flags)
			analysis := &analyzeFlags{input: addAnalysisFlags(flags), expect: addExpectFlags(flags), counters: &counterFlags{}}
			output.addEvidenceFlag(flags)
			output.trace = addTraceFlag(flags, analysis.input)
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
	files := slices.DeleteFunc(slices.Clone(inputs.Names), func(name string) bool { return rereadable(name) != nil })
	if err := cmp.Or(output.check(files), analysis.prepare()); err != nil {
		return err
	}
	// A report in a folder that is being read is no input: the shell has just emptied it, or it is the last run's.
	if output.path == "" {
		inputs.Output, _ = os.Stdout.Stat()
	} else if isOldReport(output.path) {
		inputs.Output, _ = os.Stat(output.path)
	}
	ticket, err := triage.Sort(ctx, inputs)
	if errors.Is(err, context.Canceled) {
		return errInterrupted
	} else if err != nil {
		return err
	}
	defer ticket.Close()
	if err := output.check(ticket.Files); err != nil {
		return err
	}
	bar, job := newProgress(), analysis.job("triage")
	job.Sorted, job.CaptureProgress = ticket, bar.update
	r, err := output.run(ctx, job)
	bar.clear()
	if err != nil {
		return err
	}
	output.reopen = func(p report.Point) (capture.Source, error) {
		var names []string
		for _, input := range p.Capture.Inputs {
			names = append(names, input.Name)
		}
		return ticket.OpenCaptures(ctx, names)
	}
	return output.write(ctx, r)
}

// reportStart matches how triage's reports begin, in each format.
var reportStart = regexp.MustCompile(`(?i)^(?:## )?(?:critical|warning|clean|inconclusive): |^<!DOCTYPE html>|"command": "triage"|^# HELP roce_`)

func isOldReport(path string) bool {
	if rereadable(path) != nil {
		return false
	}
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	head, _ := io.ReadAll(io.LimitReader(file, 256)) // what cannot be read is no report
	return reportStart.Match(head)
}
