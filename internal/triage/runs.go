package triage

import (
	"context"
	"fmt"

	"github.com/roce-pcap/roce-pcap/internal/report"
	"github.com/roce-pcap/roce-pcap/internal/rules"
	"github.com/roce-pcap/roce-pcap/internal/runs"
)

// Runs are the two runs that a job sets side by side.
type Runs struct {
	// GoodRun and BadRun each name a capture, or its JSON report.
	GoodRun, BadRun string
	// AnalyzeRun reports on one that is a capture.
	AnalyzeRun func(ctx context.Context, name string) (*report.Report, error)
}

func readRuns(ctx context.Context, job *Job, facts *rules.Facts) error {
	if job.GoodRun == "" {
		return nil
	}
	good, err := job.readRun(ctx, job.GoodRun)
	if err != nil {
		return err
	}
	bad, err := job.readRun(ctx, job.BadRun)
	if err == nil {
		facts.Diff = runs.Compare(good, bad)
	}
	return err
}

func (job *Job) readRun(ctx context.Context, name string) (runs.Run, error) {
	if run, isReport, err := runs.ReadReport(name); isReport {
		return run, err
	}
	r, err := job.AnalyzeRun(ctx, name)
	if err != nil {
		return runs.Run{}, err
	}
	if r.Result == nil {
		return runs.Run{}, fmt.Errorf("%s holds several capture points; diff needs one", name)
	}
	return runs.Run{File: name, Result: r.Result, Findings: r.Findings, Complete: r.Verdict.Coverage.Complete}, nil
}
