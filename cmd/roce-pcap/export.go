package main

import (
	"errors"
	"fmt"

	"github.com/spf13/pflag"

	"github.com/roce-pcap/roce-pcap/internal/anonymize"
	"github.com/roce-pcap/roce-pcap/internal/export"
	"github.com/roce-pcap/roce-pcap/internal/human"
	"github.com/roce-pcap/roce-pcap/internal/report"
)

// exportFlags ask for a report's rows as tables, beside the report itself.
type exportFlags struct{ csv, parquet string }

func addExportFlags(flags *pflag.FlagSet) *exportFlags {
	e := &exportFlags{}
	flags.StringVar(&e.csv, "csv", "", "also write connections, events, counters and time series as CSV files in `FOLDER`")
	flags.StringVar(&e.parquet, "parquet", "", "also write those tables as Parquet files in `FOLDER`")
	return e
}

func (e *exportFlags) targets() []export.Target {
	var targets []export.Target
	for _, t := range []export.Target{{Dir: e.csv, Format: export.CSV}, {Dir: e.parquet, Format: export.Parquet}} {
		if t.Dir != "" {
			targets = append(targets, t)
		}
	}
	return targets
}

// write writes the tables of a finished report.
func (e *exportFlags) write(r *report.Report, anonymizer *anonymize.Map) error {
	var errs []error
	for i, t := range e.targets() {
		omitted, err := export.Write(t, r, anonymizer)
		if errs = append(errs, err); i == 0 && omitted.Connections+omitted.Events > 0 {
			warn("the tables leave out %s and %s; analysing with --rows all keeps them",
				human.Count(omitted.Connections, "connection"), human.Count(omitted.Events, "event"))
		}
	}
	return errors.Join(errs...)
}

func (e *exportFlags) check(inputs []string, force bool) error {
	for _, t := range e.targets() {
		if err := t.Check(inputs, force); err != nil {
			return fmt.Errorf("--%s %w", t.Format, err)
		}
	}
	return nil
}
