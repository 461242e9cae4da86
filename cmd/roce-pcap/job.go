package main

import (
	"context"
	"errors"
	"os"
	"slices"

	"github.com/roce-pcap/roce-pcap/internal/compare"
	"github.com/roce-pcap/roce-pcap/internal/intake"
	"github.com/roce-pcap/roce-pcap/internal/outputs"
	"github.com/roce-pcap/roce-pcap/internal/report"
	"github.com/roce-pcap/roce-pcap/internal/triage"
)

func newJob(command string) triage.Job {
	return triage.Job{Command: command, Version: version(), Warn: warn}
}

// runJob is how every command gets its report. A long read of captures has a progress bar.
func runJob(ctx context.Context, job triage.Job) (*report.Report, error) {
	if err := checkCaptures(job.CaptureSets); err != nil {
		return nil, err
	}
	bar := newProgress()
	defer bar.clear()
	job.CaptureProgress = bar.update
	r, err := triage.Run(ctx, job)
	return r, inWords(err)
}

// inWords gives the error of a cancelled context as a user would.
func inWords(err error) error {
	if errors.Is(err, context.Canceled) {
		return outputs.ErrInterrupted
	}
	return err
}

// checkCaptures refuses what could not be read, or would be waited on for ever.
func checkCaptures(captures []compare.Capture) error {
	var piped []string
	for _, c := range captures {
		if len(c.Files) == 0 {
			return usagef("no capture file given; - reads standard input")
		}
		for _, file := range slices.Compact(slices.Sorted(slices.Values(c.Files))) {
			switch {
			case file == "-" && isTerminal(os.Stdin):
				return usagef("standard input is a terminal; pipe a capture into it")
			case slices.Contains(piped, file):
				return usagef("%s: a pipe can be read only once", file)
			case intake.ReadsOnce(file):
				piped = append(piped, file)
			}
		}
	}
	return nil
}
