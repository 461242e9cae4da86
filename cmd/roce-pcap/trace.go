package main

import (
	"context"
	"fmt"
	"io"

	"github.com/spf13/pflag"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/capture"
	"github.com/roce-pcap/roce-pcap/internal/human"
	"github.com/roce-pcap/roce-pcap/internal/report"
	"github.com/roce-pcap/roce-pcap/internal/safefile"
	"github.com/roce-pcap/roce-pcap/internal/trace"
)

// traceFlag is --trace. A nil one, on a command that lacks the flag, does nothing.
type traceFlag struct {
	path    string
	options *analyze.Options
}

// addTraceFlag is for the commands that read captures, as the input flags say.
func addTraceFlag(flags *pflag.FlagSet, input *inputFlags) *traceFlag {
	t := &traceFlag{options: &input.options}
	flags.StringVar(&t.path, "trace", "", "also save messages, waits and events in `FILE`, as a Chrome trace for Perfetto")
	return t
}

func (t *traceFlag) check(o *outputFlags) error {
	if t == nil || t.path == "" {
		return nil
	}
	if t.path == "-" {
		return usagef("--trace needs a file; standard output is the report's")
	}
	for _, other := range []string{o.path, o.evidence} {
		if other != "" && safefile.Same(t.path, other) {
			return usagef("--trace and another output both name %s", t.path)
		}
	}
	for _, name := range o.inputs {
		if err := rereadable(name); err != nil {
			return usagef("--trace reads %s a second time, and %v; save it to a file first", name, err)
		}
	}
	return o.checkTarget("--trace", t.path)
}

func (t *traceFlag) write(ctx context.Context, o *outputFlags, r *report.Report) error {
	if t == nil || t.path == "" {
		return nil
	}
	var points []trace.Point
	for _, p := range r.Captures() {
		open := func(ctx context.Context) (capture.Source, error) { return o.openPoint(ctx, p) }
		points = append(points, trace.Point{Name: p.Name, Result: p.Result, Open: open})
	}
	if len(points) == 0 {
		return fmt.Errorf("--trace %s was not written: no capture was read", t.path)
	}
	options, cut := *t.options, false
	options.Hosts = r.Analysis.Hosts // under --anonymize, as the frames then have them
	err := safefile.Write(t.path, 0o666, func(w io.Writer) (err error) {
		cut, err = trace.Write(ctx, w, points, options)
		return err
	})
	if err == nil && cut {
		warn("%s stops after %s; --from, --to, --host and --qp choose another part", t.path, human.Count(trace.MaxEvents, "event"))
	}
	return err
}
