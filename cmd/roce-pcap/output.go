package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/roce-pcap/roce-pcap/capture"
	"github.com/roce-pcap/roce-pcap/internal/finding"
	"github.com/roce-pcap/roce-pcap/internal/htmlview"
	"github.com/roce-pcap/roce-pcap/internal/report"
)

// outputFlags are shared by every command that ends in a report.
type outputFlags struct {
	format   string
	path     string
	failOn   string
	evidence string
	export   *exportFlags

	flags  *pflag.FlagSet
	inputs []string
	// reopen, if set, gives a point's frames again where they did not come from files.
	reopen func(report.Point) (capture.Source, error)
}

func addOutputFlags(flags *pflag.FlagSet) *outputFlags {
	o := &outputFlags{flags: flags}
	flags.StringVar(&o.format, "format", "", "write the report as `FORMAT`: text, json, markdown or html (default: by -o's ending, else text)")
	flags.StringVarP(&o.path, "output", "o", "", "write the report to `FILE`, not to standard output")
	flags.StringVar(&o.failOn, "fail-on", "", "exit 1 if a finding reaches `SEVERITY`: warning or critical; else 3 if too little could be judged")
	o.export = addExportFlags(flags)
	return o
}

// formatOf guesses a format from a file's ending.
func formatOf(path string) string {
	switch strings.ToLower(filepath.Ext(path)) {
	case ".json":
		return "json"
	case ".md", ".markdown":
		return "markdown"
	case ".html", ".htm":
		return "html"
	}
	return "text"
}

// check refuses wrong flags before any long work starts. inputs are the files that the command will read.
func (o *outputFlags) check(inputs []string) error {
	o.inputs = slices.Concat(inputs, o.counterDumps())
	if o.format == "" {
		o.format = formatOf(o.path)
	}
	if !slices.Contains([]string{"text", "json", "markdown", "html"}, o.format) {
		return usagef("--format %q: want text, json, markdown or html", o.format)
	}
	if s := finding.Severity(o.failOn); s != "" && s != finding.Warning && s != finding.Critical {
		return usagef("--fail-on %q: want warning or critical", o.failOn)
	}
	if o.path == "-" {
		o.path = ""
	}
	if o.path != "" {
		if err := checkTarget("-o", o.path, o.inputs); err != nil {
			return err
		}
		// In "analyze -o *.pcap" the first capture is no input, and would be lost.
		if strings.HasPrefix(filepath.Ext(o.path), ".pcap") {
			return usagef("-o %s: the report is not a capture; to save frames, use --evidence", o.path)
		}
	}
	if err := o.checkEvidence(); err != nil {
		return err
	}
	return o.export.check(o.inputs)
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
	look := o.secondLook(ctx, r)
	if o.format == "html" {
		r.Traces, r.NoTraces = tracesOf(look)
	}
	if o.format == "html" || o.format == "markdown" {
		r.Files, r.MoreFiles = identify(ctx, o.filesOf(r))
	}
	failures := []error{o.writeReport(r), o.export.write(r), o.writeEvidence(ctx, r, look)}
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

func (o *outputFlags) writeReport(r *report.Report) error {
	var err error
	if o.path == "" {
		err = o.render(os.Stdout, r, styleOf(os.Stdout))
	} else {
		err = o.renderFile(r)
	}
	if err != nil {
		return fmt.Errorf("writing the report: %w", err)
	}
	return nil
}

func (o *outputFlags) renderFile(r *report.Report) error {
	file, err := os.OpenFile(o.path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o666)
	if err != nil {
		return err
	}
	return errors.Join(o.render(file, r, report.Style{}), file.Close())
}

func (o *outputFlags) render(to io.Writer, r *report.Report, style report.Style) error {
	var err error
	w := bufio.NewWriter(to)
	switch o.format {
	case "json":
		err = report.JSON(w, r)
	case "markdown":
		err = report.Markdown(w, r)
	case "html":
		err = htmlview.Write(w, r)
	default:
		err = report.Text(w, r, style)
	}
	return cmp.Or(err, w.Flush())
}
