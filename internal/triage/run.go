// Package triage is the one flow from inputs to facts, and from facts to a report.
package triage

import (
	"context"
	"net/netip"
	"slices"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/internal/anonymize"
	"github.com/roce-pcap/roce-pcap/internal/counters/reconcile"
	"github.com/roce-pcap/roce-pcap/internal/report"
	"github.com/roce-pcap/roce-pcap/internal/rules"
)

// Job is what a reporting command was given. Any kind of input may be absent.
type Job struct {
	Command, Version string
	Analysis         analyze.Options
	Expect           rules.Expect
	// Anonymize, if set, replaces addresses and names in the facts, before any sentence is written from them.
	Anonymize *anonymize.Map
	// Warn tells of something that does not stop the job.
	Warn func(format string, args ...any)

	// Sorted holds the inputs whose kind was not given, and Given the counters.
	Sorted *Sorted
	Given  []reconcile.Given
	Captures
	Reports
	Runs
}

// Run reads the job's inputs and judges them. If ctx ends while captures are read, the report covers what was read.
func Run(ctx context.Context, job Job) (*report.Report, error) {
	facts, err := Gather(ctx, job)
	if err != nil {
		return nil, err
	}
	if job.Anonymize != nil {
		job.Analysis.Hosts = slices.Clone(job.Analysis.Hosts)
		job.Anonymize.Values(&struct {
			*rules.Facts
			Selected []netip.Prefix
		}{facts, job.Analysis.Hosts})
	}
	r := report.New(job.Command, job.Version, facts)
	r.Analysis, r.Anonymized = job.Analysis, job.Anonymize != nil
	return r, nil
}

// Gather turns the job's inputs into facts. Each step may use what the earlier ones found, or add to the job.
func Gather(ctx context.Context, job Job) (*rules.Facts, error) {
	facts := &rules.Facts{Expect: job.Expect}
	for _, step := range []func(context.Context, *Job, *rules.Facts) error{
		readTicket, readCaptures, refuseEmptySelection, readCounters, readReports, readRuns,
	} {
		if err := step(ctx, &job, facts); err != nil {
			return nil, err
		}
	}
	return facts, nil
}
