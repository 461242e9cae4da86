package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/pflag"

	"github.com/roce-pcap/roce-pcap/internal/finding"
	"github.com/roce-pcap/roce-pcap/internal/intake"
	"github.com/roce-pcap/roce-pcap/internal/outputs"
	"github.com/roce-pcap/roce-pcap/internal/report"
	"github.com/roce-pcap/roce-pcap/internal/safefile"
	"github.com/roce-pcap/roce-pcap/internal/triage"
)

// outputFlags are shared by every command that ends in a report.
type outputFlags struct {
	outputs.Plan
	flags       *pflag.FlagSet
	failOn, key string
	anonymize   bool
	// refuse, if set, may turn a report down before anything is written.
	refuse func(*report.Report) error
}

func addOutputFlags(flags *pflag.FlagSet) *outputFlags {
	o := &outputFlags{flags: flags}
	flags.StringVar(&o.Format, "format", "", "write the report as `FORMAT`: text, json, markdown, html or prometheus (default: by -o's ending, else text)")
	flags.StringVarP(&o.Path, "output", "o", "", "write the report to `FILE`, not to standard output")
	flags.StringVar(&o.failOn, "fail-on", "", "exit 1 if a finding reaches `SEVERITY`: warning or critical; else 3 if too little could be judged")
	flags.StringVar(&o.CSV, "csv", "", "also write connections, events, counters and time series as CSV files in `FOLDER`")
	flags.StringVar(&o.Parquet, "parquet", "", "also write those tables as Parquet files in `FOLDER`")
	flags.BoolVar(&o.anonymize, "anonymize", false, "replace addresses, names and keys in every output, and quote no input")
	addKeyFlag(flags, &o.key)
	flags.BoolVar(&o.Force, "force", false, "let an output replace a capture, a compressed file, a dump, a log, a key or another program's table")
	return o
}

// addEvidenceFlag and addTraceFlag are for the commands that read captures.
func (o *outputFlags) addEvidenceFlag() {
	o.flags.StringVar(&o.Evidence, "evidence", "", "also save the frames around each finding, without payloads, as pcapng in `FILE`")
}

func (o *outputFlags) addTraceFlag() {
	o.flags.StringVar(&o.Trace, "trace", "", "also save messages, waits and events in `FILE`, as a Chrome trace for Perfetto")
}

// check refuses wrong flags before any long work starts. inputs are the files that the command will read.
func (o *outputFlags) check(inputs []string) (err error) {
	if o.Inputs = slices.Concat(inputs, o.counterDumps()); o.key != "" {
		o.Inputs = append(o.Inputs, o.key)
	}
	if err := checkFailOn(o.failOn); err != nil {
		return err
	}
	if o.Path == "-" {
		o.Path = ""
	}
	if err := o.checkTarget("-o", o.Path); err != nil {
		return err
	}
	if o.Format, err = outputs.ChooseFormat(o.Format, o.Path); err != nil {
		return usagef("%v", err)
	}
	if err := cmp.Or(o.checkEvidence(), o.checkTrace()); err != nil {
		return err
	}
	for _, t := range o.Tables() {
		if err := t.Check(o.Inputs, o.Force); err != nil {
			return fmt.Errorf("--%s %w", t.Format, err)
		}
	}
	if o.anonymize && o.Anonymizer == nil {
		o.Anonymizer, err = mapOf(o.key)
	} else if !o.anonymize && o.key != "" {
		err = usagef("--key needs --anonymize")
	}
	return err
}

// counterDumps lists the files behind --counters, on a command that has it. Its own code reports a wrong value.
func (o *outputFlags) counterDumps() []string {
	specs, _ := o.flags.GetStringArray("counters")
	pairs, _ := parseDumpPairs(specs)
	return dumpFiles(pairs)
}

func (o *outputFlags) checkEvidence() error {
	if o.Evidence == "-" {
		return usagef("--evidence -: want a plain file")
	} else if sameOutput(o.Evidence, o.Path) {
		return usagef("-o and --evidence both name %s", o.Path)
	}
	return o.checkSecondLook("--evidence", o.Evidence)
}

func (o *outputFlags) checkTrace() error {
	if o.Trace == "-" {
		return usagef("--trace needs a file; standard output is the report's")
	} else if sameOutput(o.Trace, o.Path) || sameOutput(o.Trace, o.Evidence) {
		return usagef("--trace and another output both name %s", o.Trace)
	}
	return o.checkSecondLook("--trace", o.Trace)
}

func sameOutput(a, b string) bool { return a != "" && b != "" && safefile.Same(a, b) }

// checkSecondLook checks an output for which the inputs are read again.
func (o *outputFlags) checkSecondLook(flag, path string) error {
	if path == "" {
		return nil
	}
	if i := slices.IndexFunc(o.Inputs, intake.ReadsOnce); i >= 0 {
		return usagef("%s reads %s a second time, and %v; save it to a file first", flag, o.Inputs[i], intake.ErrReadOnce)
	}
	return o.checkTarget(flag, path)
}

func (o *outputFlags) checkTarget(flag, path string) error {
	if path == "" {
		return nil
	}
	if err := safefile.Check(path, o.Inputs, o.Force); err != nil {
		return fmt.Errorf("%s %w", flag, err)
	}
	return nil
}

// report does the job, writes all that was asked for, and ends with the report's status. Call check first.
func (o *outputFlags) report(ctx context.Context, job triage.Job) error {
	job.Anonymize = o.Anonymizer
	r, err := runJob(ctx, job)
	if err == nil && o.refuse != nil {
		err = o.refuse(r)
	}
	if err != nil {
		return err
	}
	catchBrokenPipe() // a reader that stops early must not end the program before its files are written
	o.Stdout, o.Style, o.Warn = os.Stdout, styleOf(os.Stdout), warn
	return cmp.Or(o.Write(ctx, r), status(r, o.failOn))
}

func checkFailOn(failOn string) error {
	if s := finding.Severity(failOn); s != "" && s != finding.Warning && s != finding.Critical {
		return usagef("--fail-on %q: want warning or critical", failOn)
	}
	return nil
}

// status returns what --fail-on makes of a report.
func status(r *report.Report, failOn string) error {
	switch {
	case failOn == "":
	case finding.Reaches(r.Findings, finding.Severity(failOn)):
		return errFailOn
	case !r.Verdict.Coverage.Complete:
		return errIncomplete
	}
	return nil
}
