package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"github.com/spf13/pflag"

	"github.com/roce-pcap/roce-pcap/capture"
	"github.com/roce-pcap/roce-pcap/internal/anonymize"
	"github.com/roce-pcap/roce-pcap/internal/finding"
	"github.com/roce-pcap/roce-pcap/internal/plots"
	"github.com/roce-pcap/roce-pcap/internal/report"
	"github.com/roce-pcap/roce-pcap/internal/safefile"
	"github.com/roce-pcap/roce-pcap/internal/triage"
)

// outputFlags are shared by every command that ends in a report.
type outputFlags struct {
	format    string
	path      string
	failOn    string
	evidence  string
	force     bool
	anonymize bool
	key       *string
	// anonymizer is set by check, under --anonymize.
	anonymizer *anonymize.Map
	export     *exportFlags

	flags  *pflag.FlagSet
	inputs []string
	trace  *traceFlag
	// found tells the points of one file apart, by their frames as they were captured.
	found report.PathPart
	plots *plots.Plots
	// reopen, if set, gives a point's frames again where they did not come from files.
	reopen func(report.Point) (capture.Source, error)
}

func addOutputFlags(flags *pflag.FlagSet) *outputFlags {
	o := &outputFlags{flags: flags}
	flags.StringVar(&o.format, "format", "", "write the report as `FORMAT`: text, json, markdown, html or prometheus (default: by -o's ending, else text)")
	flags.StringVarP(&o.path, "output", "o", "", "write the report to `FILE`, not to standard output")
	flags.StringVar(&o.failOn, "fail-on", "", "exit 1 if a finding reaches `SEVERITY`: warning or critical; else 3 if too little could be judged")
	o.export = addExportFlags(flags)
	flags.BoolVar(&o.anonymize, "anonymize", false, "replace addresses, names and keys in every output, and quote no input")
	o.key = addKeyFlag(flags)
	flags.BoolVar(&o.force, "force", false, "let an output replace a capture, a compressed file, a dump, a log, a key or another program's table")
	return o
}

// check refuses wrong flags before any long work starts. inputs are the files that the command will read.
func (o *outputFlags) check(inputs []string) error {
	o.inputs = slices.Concat(inputs, o.counterDumps())
	if *o.key != "" {
		o.inputs = append(o.inputs, *o.key)
	}
	if s := finding.Severity(o.failOn); s != "" && s != finding.Warning && s != finding.Critical {
		return usagef("--fail-on %q: want warning or critical", o.failOn)
	}
	if o.path == "-" {
		o.path = ""
	}
	if o.path != "" {
		if err := o.checkTarget("-o", o.path); err != nil {
			return err
		}
	}
	if err := o.chooseFormat(); err != nil {
		return err
	}
	if err := o.checkEvidence(); err != nil {
		return err
	}
	if err := o.trace.check(o); err != nil {
		return err
	}
	if err := o.export.check(o.inputs, o.force); err != nil {
		return err
	}
	var err error
	if o.anonymize && o.anonymizer == nil {
		o.anonymizer, err = mapOf(*o.key)
	} else if !o.anonymize && *o.key != "" {
		err = usagef("--key needs --anonymize")
	}
	return err
}

// run does the job, as the outputs need it done.
func (o *outputFlags) run(ctx context.Context, job triage.Job) (*report.Report, error) {
	job.Anonymize = o.anonymizer
	return runJob(ctx, job)
}

func (o *outputFlags) checkTarget(flag, path string) error {
	if err := safefile.Check(path, o.inputs, o.force); err != nil {
		return fmt.Errorf("%s %w", flag, err)
	}
	return nil
}

// counterDumps lists the files behind --counters, on a command that has it. Its own code reports a wrong value.
func (o *outputFlags) counterDumps() []string {
	specs, _ := o.flags.GetStringArray("counters")
	pairs, _ := parseDumpPairs(specs)
	return dumpFiles(pairs)
}

// write writes all that was asked for; one output that
// fails does not stop the others. It ends with the report's status.
func (o *outputFlags) write(ctx context.Context, r *report.Report) error {
	if o.anonymize && !r.Anonymized {
		return usagef("%s cannot anonymise its report", r.Command)
	}
	// A reader that stops early must not end the program before its files are written.
	closed := make(chan os.Signal, 1)
	signal.Notify(closed, syscall.SIGPIPE)
	defer signal.Stop(closed)

	o.found.Places = slices.Clone(r.Places)
	for i := range r.Places {
		r.Places[i].Holds = nil // openPoint gives a point's own frames
	}
	if o.format == "html" {
		var err error
		if o.plots, err = plots.Gather(ctx, r, o.openPoint); err != nil {
			warn("the report has no plots of connections: %v", err)
		}
	}
	if (o.format == "html" || o.format == "markdown") && !o.anonymize {
		r.Files, r.MoreFiles = identify(ctx, o.filesOf(r))
	}
	failures := []error{o.writeReport(r), o.export.write(r, o.anonymizer), o.writeEvidence(ctx, r), o.trace.write(ctx, o, r)}
	if err := errors.Join(failures...); err != nil {
		return err
	}
	return o.status(r)
}

// status returns what --fail-on makes of a report.
func (o *outputFlags) status(r *report.Report) error {
	switch {
	case o.failOn == "":
	case finding.Reaches(r.Findings, finding.Severity(o.failOn)):
		return errFailOn
	case !r.Verdict.Coverage.Complete:
		return errIncomplete
	}
	return nil
}
