package outputs

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/roce-pcap/roce-pcap/capture"
	"github.com/roce-pcap/roce-pcap/internal/evidence"
	"github.com/roce-pcap/roce-pcap/internal/human"
	"github.com/roce-pcap/roce-pcap/internal/intake"
	"github.com/roce-pcap/roce-pcap/internal/report"
	"github.com/roce-pcap/roce-pcap/internal/safefile"
	"github.com/roce-pcap/roce-pcap/internal/trace"
)

// opener reads the points of a report again, and anonymises them as the report was.
func (p *Plan) opener(r *report.Report) report.Opener {
	return func(ctx context.Context, point report.Point) (capture.Source, error) {
		source, err := p.openFiles(ctx, report.NamesOf(point.Capture.Inputs))
		switch {
		case err != nil && p.Anonymizer != nil:
			p.Warn("%v", err)
			return nil, errors.New("a capture could not be read again") // this goes into the report
		case err != nil:
			return nil, err
		}
		if source = r.OwnFrames(point.Name, source); p.Anonymizer != nil {
			source = p.Anonymizer.Source(source, point.Capture.Port)
		}
		return source, nil
	}
}

// openFiles takes the names as the report has them.
func (p *Plan) openFiles(ctx context.Context, names []string) (capture.Source, error) {
	for i, name := range names {
		names[i] = p.Anonymizer.Original(name)
	}
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case p.Open != nil:
		return p.Open(ctx, names)
	case slices.ContainsFunc(names, intake.ReadsOnce):
		return nil, intake.ErrReadOnce
	}
	return capture.Open(ctx, names, capture.Options{})
}

func (p *Plan) writeEvidence(ctx context.Context, r *report.Report) error {
	if p.Evidence == "" {
		return nil
	}
	if len(r.Captures()) == 0 {
		return fmt.Errorf("--evidence %s was not written: no capture was read", p.Evidence)
	}
	excerpt, err := evidence.Cut(ctx, r, p.opener(r))
	if err != nil && ctx.Err() != nil {
		p.Warn("%s was not written: %v", p.Evidence, ErrInterrupted)
		return nil //nolint:nilerr // the report is written, and stands without its evidence
	} else if err != nil {
		return fmt.Errorf("%s was not written: %w", p.Evidence, err)
	}
	paths := excerpt.Paths(p.Evidence)
	for _, path := range paths[1:] { // the first was checked before the captures were read
		if err := safefile.Check(path, append(p.filesOf(r), p.Path), p.Force); err != nil {
			return err
		}
	}
	for point, path := range paths {
		if err := safefile.Write(path, safefile.Private, func(w io.Writer) error { return excerpt.Write(w, point) }); err != nil {
			return err
		}
		from := ""
		if len(paths) > 1 {
			from = " from " + r.Points[point].Name
		}
		p.Warn("wrote %s%s to %s", human.Count(excerpt.Frames(point), "frame"), from, path)
	}
	if missing := excerpt.LeftOut; len(missing) > 0 {
		p.Warn("the evidence leaves out %s (%s): it takes the worst %d, and none whose frames would mislead on their own",
			human.Count(len(missing), "finding"), human.List(slices.Compact(missing), 4), evidence.MaxFindings)
	}
	return nil
}

func (p *Plan) writeTrace(ctx context.Context, r *report.Report) error {
	if p.Trace == "" {
		return nil
	}
	if len(r.Captures()) == 0 {
		return fmt.Errorf("--trace %s was not written: no capture was read", p.Trace)
	}
	var cut bool
	err := safefile.Write(p.Trace, safefile.Shared, func(w io.Writer) (err error) {
		cut, err = trace.Write(ctx, w, r, p.opener(r))
		return err
	})
	if err == nil && cut {
		p.Warn("%s stops after %s; --from, --to, --host and --qp choose another part", p.Trace, human.Count(trace.MaxEvents, "event"))
	}
	return err
}
