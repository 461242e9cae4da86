// Package outputs writes all that is asked for of a finished report: the report itself, its tables, its evidence and its trace.
package outputs

import (
	"context"
	"errors"
	"io"
	"slices"

	"github.com/roce-pcap/roce-pcap/capture"
	"github.com/roce-pcap/roce-pcap/internal/anonymize"
	"github.com/roce-pcap/roce-pcap/internal/export"
	"github.com/roce-pcap/roce-pcap/internal/human"
	"github.com/roce-pcap/roce-pcap/internal/plots"
	"github.com/roce-pcap/roce-pcap/internal/render"
	"github.com/roce-pcap/roce-pcap/internal/report"
)

// ErrInterrupted stands for a cancelled context in what the user reads.
var ErrInterrupted = errors.New("the run was interrupted")

// Plan says what to write, and where.
type Plan struct {
	// Format is one of [ChooseFormat]'s. With no Path, the report goes to Stdout, in Style.
	Format, Path string
	Stdout       io.Writer
	Style        render.Style
	// AllCounters makes the text list every counter that moved.
	AllCounters bool
	// CSV and Parquet are folders, and Evidence and Trace files. Each is empty if it is not wanted.
	CSV, Parquet, Evidence, Trace string

	// Inputs are the files that the command reads, which no output may replace. Force lets one replace others of value.
	Inputs []string
	Force  bool
	// Anonymizer is the one that the report is made with, or nil.
	Anonymizer *anonymize.Map
	// Open, if set, gives the frames of captures that are not the files of their names.
	Open func(ctx context.Context, names []string) (capture.Source, error)
	// Warn tells of something that does not stop the writing.
	Warn func(format string, args ...any)
}

// Write writes every output. One that fails does not stop the others.
func (p *Plan) Write(ctx context.Context, r *report.Report) (err error) {
	r.AllCounters = p.AllCounters
	var plotted *plots.Plots
	if p.Format == "html" {
		if plotted, err = plots.Gather(ctx, r, p.opener(r)); err != nil {
			p.Warn("the report has no plots of connections: %v", err)
		}
	}
	if (p.Format == "html" || p.Format == "markdown") && p.Anonymizer == nil {
		r.Files, r.MoreFiles = identify(ctx, p.filesOf(r))
	}
	return errors.Join(p.writeReport(r, plotted), p.writeTables(r), p.writeEvidence(ctx, r), p.writeTrace(ctx, r))
}

// Tables lists the folders of tables that are wanted.
func (p *Plan) Tables() []export.Target {
	targets := []export.Target{{Dir: p.CSV, Format: export.CSV}, {Dir: p.Parquet, Format: export.Parquet}}
	return slices.DeleteFunc(targets, func(t export.Target) bool { return t.Dir == "" })
}

func (p *Plan) writeTables(r *report.Report) error {
	var errs []error
	for i, t := range p.Tables() {
		omitted, err := export.Write(t, r, p.Anonymizer)
		if errs = append(errs, err); i == 0 && omitted.Connections+omitted.Events > 0 {
			p.Warn("the tables leave out %s and %s; analysing with --rows all keeps them",
				human.Count(omitted.Connections, "connection"), human.Count(omitted.Events, "event"))
		}
	}
	return errors.Join(errs...)
}
