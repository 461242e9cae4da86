package main

import (
	"context"
	"errors"

	"github.com/roce-pcap/roce-pcap/internal/report"
	"github.com/roce-pcap/roce-pcap/internal/triage"
)

var errInterrupted = errors.New("the run was interrupted")

func newJob(command string) triage.Job {
	return triage.Job{Command: command, Version: version(), Warn: warn}
}

// runJob is how every command gets its report.
func runJob(ctx context.Context, job triage.Job) (*report.Report, error) {
	r, err := triage.Run(ctx, job)
	if errors.Is(err, context.Canceled) {
		return nil, errInterrupted
	}
	return r, err
}
