package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"github.com/roce-pcap/roce-pcap/capture"
	"github.com/roce-pcap/roce-pcap/internal/evidence"
	"github.com/roce-pcap/roce-pcap/internal/human"
	"github.com/roce-pcap/roce-pcap/internal/report"
	"github.com/roce-pcap/roce-pcap/internal/safefile"
)

// addEvidenceFlag is for the commands that read captures.
func (o *outputFlags) addEvidenceFlag(flags *pflag.FlagSet) {
	flags.StringVar(&o.evidence, "evidence", "", "also save the frames around each finding, without payloads, as pcapng in `FILE`")
}

func (o *outputFlags) checkEvidence() error {
	if o.evidence == "" {
		return nil
	}
	if o.evidence == "-" {
		return usagef("--evidence -: want a plain file")
	}
	if o.path != "" && safefile.Same(o.evidence, o.path) {
		return usagef("-o and --evidence both name %s", o.path)
	}
	for _, name := range o.inputs {
		if err := rereadable(name); err != nil {
			return usagef("--evidence reads %s a second time, and %v; save it to a file first", name, err)
		}
	}
	return o.checkTarget("--evidence", o.evidence)
}

// openPoint reads a point of the report again, and anonymises it as the report was.
func (o *outputFlags) openPoint(ctx context.Context, point report.Point) (capture.Source, error) {
	original := *point.Result
	original.Capture.Inputs = slices.Clone(original.Capture.Inputs)
	for i, input := range original.Capture.Inputs {
		original.Capture.Inputs[i].Name = o.anonymizer.Original(input.Name)
	}
	source, err := o.openFiles(ctx, report.Point{Result: &original})
	switch {
	case err != nil && o.anonymizer != nil:
		warn("%v", err)
		return nil, errors.New("a capture could not be read again") // this goes into the report
	case err != nil:
		return nil, err
	}
	if source = o.found.OwnFrames(point.Name, source); o.anonymizer != nil {
		source = o.anonymizer.Source(source, point.Capture.Port)
	}
	return source, nil
}

func (o *outputFlags) openFiles(ctx context.Context, point report.Point) (capture.Source, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if o.reopen != nil {
		return o.reopen(point)
	}
	var names []string
	for _, input := range point.Capture.Inputs {
		if err := rereadable(input.Name); err != nil {
			return nil, err
		}
		names = append(names, input.Name)
	}
	return capture.Open(ctx, names, capture.Options{})
}

func (o *outputFlags) writeEvidence(ctx context.Context, r *report.Report) error {
	if o.evidence == "" {
		return nil
	}
	if len(r.Captures()) == 0 {
		return fmt.Errorf("--evidence %s was not written: no capture was read", o.evidence)
	}
	exhibits, err := evidence.Gather(ctx, r, o.openPoint)
	var excerpt *evidence.Excerpt
	if err == nil {
		excerpt, err = exhibits.Excerpt(ctx)
	}
	if err != nil && ctx.Err() != nil {
		warn("%s was not written: %v", o.evidence, errInterrupted)
		return nil //nolint:nilerr // the report is written, and stands without its evidence
	} else if err != nil {
		return fmt.Errorf("%s was not written: %w", o.evidence, err)
	}
	paths, err := o.evidencePaths(r)
	if err != nil {
		return err
	}
	for point, path := range paths {
		if err := safefile.Write(path, safefile.Private, func(w io.Writer) error { return excerpt.Write(w, point) }); err != nil {
			return err
		}
		from := ""
		if len(paths) > 1 {
			from = " from " + r.Points[point].Name
		}
		warn("wrote %s%s to %s", human.Count(excerpt.Frames(point), "frame"), from, path)
	}
	var missing []string
	for _, f := range excerpt.LeftOut {
		missing = append(missing, f.ID)
	}
	if len(missing) > 0 {
		warn("the evidence leaves out %s (%s): it takes the worst %d, and none whose frames would mislead on their own",
			human.Count(len(missing), "finding"), human.List(slices.Compact(missing), 4), evidence.MaxFindings)
	}
	return nil
}

// evidencePaths names a file for each point: in one file, a packet seen at two
// points would look resent. The first has the name given, and the others add their own to it.
func (o *outputFlags) evidencePaths(r *report.Report) ([]string, error) {
	paths := []string{o.evidence}
	ending := filepath.Ext(o.evidence)
	for i, point := range r.Captures()[1:] {
		stem := strings.TrimSuffix(o.evidence, ending) + "-" + fileNamePart(point.Name)
		for slices.ContainsFunc(paths, func(taken string) bool { return strings.EqualFold(taken, stem+ending) }) {
			stem += "-" + strconv.Itoa(i+2)
		}
		if err := safefile.Check(stem+ending, append(o.filesOf(r), o.path), o.force); err != nil {
			return nil, err
		}
		paths = append(paths, stem+ending)
	}
	return paths, nil
}

// fileNamePart keeps what is harmless in a file name on any system.
func fileNamePart(name string) string {
	const longest = 40
	part := strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' || r == '-' {
			return r
		}
		return '_'
	}, name)
	return part[:min(len(part), longest)]
}
