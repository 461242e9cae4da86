package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/pflag"

	"github.com/roce-pcap/roce-pcap/internal/finding"
	"github.com/roce-pcap/roce-pcap/internal/report"
)

// outputFlags are shared by every command that ends in a report.
type outputFlags struct {
	format string
	path   string
	failOn string
}

func addOutputFlags(flags *pflag.FlagSet) *outputFlags {
	o := &outputFlags{}
	flags.StringVar(&o.format, "format", "text", "write the report as `FORMAT`: text or json")
	flags.StringVarP(&o.path, "output", "o", "", "write the report to `FILE`, not to standard output")
	flags.StringVar(&o.failOn, "fail-on", "", "exit 1 if a finding reaches `SEVERITY`: warning or critical")
	return o
}

// check refuses wrong flags before any long work starts. inputs are the files that the command will read.
func (o *outputFlags) check(inputs []string) error {
	if o.format != "text" && o.format != "json" {
		return usagef("--format %q: want text or json", o.format)
	}
	if s := finding.Severity(o.failOn); s != "" && s != finding.Warning && s != finding.Critical {
		return usagef("--fail-on %q: want warning or critical", o.failOn)
	}
	if target, err := os.Stat(o.path); err == nil {
		for _, name := range inputs {
			if input, err := os.Stat(name); err == nil && os.SameFile(input, target) {
				return usagef("-o %s would overwrite an input", o.path)
			}
		}
	}
	return nil
}

// write finishes the report and writes it. It returns errFailOn if the findings call for that.
func (o *outputFlags) write(_ context.Context, r *report.Report) (err error) {
	r.Finish(version())
	out := os.Stdout
	if o.path != "" && o.path != "-" {
		if out, err = os.Create(o.path); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, out.Close()) }()
	}
	if o.format == "json" {
		err = report.JSON(out, r)
	} else {
		err = report.Text(out, r, styleOf(out))
	}
	if err != nil {
		return fmt.Errorf("writing the report: %w", err)
	}
	if o.failOn != "" && finding.Reaches(r.Findings, finding.Severity(o.failOn)) {
		return errFailOn
	}
	return nil
}
