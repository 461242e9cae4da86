package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/pflag"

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

// check makes the folders, and refuses one that cannot take the tables. inputs are the files that the command will read.
func (e *exportFlags) check(inputs []string) error {
	for _, t := range e.targets() {
		flag := "--" + string(t.Format)
		if info, err := os.Stat(t.Dir); err == nil && !info.IsDir() {
			return usagef("%s %s: that is a file, and the tables need a folder", flag, t.Dir)
		}
		if err := os.MkdirAll(t.Dir, 0o777); err != nil {
			return fmt.Errorf("%s %s cannot be made: %w", flag, t.Dir, causeOf(err))
		}
		for _, path := range t.Paths() {
			if err := checkTarget(flag, path, inputs); err != nil {
				return err
			}
		}
	}
	return nil
}

// write writes the tables of a finished report.
func (e *exportFlags) write(r *report.Report) error {
	var errs []error
	for i, t := range e.targets() {
		omitted, err := export.Write(t, r)
		if errs = append(errs, err); i == 0 && omitted.Connections+omitted.Events > 0 {
			warn("the tables leave out %s and %s; analysing with --rows all keeps them",
				human.Count(omitted.Connections, "connection"), human.Count(omitted.Events, "event"))
		}
	}
	return errors.Join(errs...)
}
