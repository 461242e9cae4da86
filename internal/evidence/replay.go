package evidence

import (
	"context"
	"errors"
	"io"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/capture"
	"github.com/roce-pcap/roce-pcap/internal/compare"
	"github.com/roce-pcap/roce-pcap/internal/finding"
	"github.com/roce-pcap/roce-pcap/internal/rules"
)

// analyse keeps every event, so that none goes unchecked.
func (e *exhibits) analyse(ctx context.Context, point int, frames []*frame) (*analyze.Result, error) {
	options := analyze.Options{Port: e.points[point].Capture.Port, Rows: len(frames) + 1}
	result, err := analyze.Run(ctx, e.replay(point, frames), options)
	return result, errors.Join(err, ctx.Err())
}

func diagnoseAlone(r *analyze.Result) []finding.Finding {
	return rules.Judge(rules.OfCapture(r, rules.Expect{}))
}

func (e *exhibits) compare(ctx context.Context, frames [][]*frame) ([]compare.Hop, []finding.Finding, error) {
	var points []compare.Point
	for i, point := range e.points {
		points = append(points, compare.Point{Name: point.Name, Open: func(context.Context) (capture.Source, error) {
			return e.replay(i, frames[i]), nil
		}})
	}
	result, err := compare.Run(ctx, points, analyze.Options{Port: e.points[0].Capture.Port})
	if err = errors.Join(err, ctx.Err()); err != nil {
		return nil, nil, err
	}
	return result.Hops, rules.Judge(rules.OfPath(result, rules.Expect{})), nil
}

// replay is a source that gives the frames of an excerpt, as its file will.
type replay struct {
	input   capture.Input
	records []capture.Record
}

func (e *exhibits) replay(point int, frames []*frame) *replay {
	interfaces, records := e.renumber(point, frames)
	return &replay{records: records, input: capture.Input{
		Name: e.points[point].Name, Format: "pcapng", Frames: uint64(len(records)), Interfaces: interfaces,
		Attachments: map[string][]byte{excerptAttachment: []byte(excerptVersion)},
	}}
}

func (r *replay) Next() (*capture.Record, error) {
	if len(r.records) == 0 {
		return nil, io.EOF
	}
	next := &r.records[0]
	r.records = r.records[1:]
	return next, nil
}

func (r *replay) Inputs() []capture.Input { return []capture.Input{r.input} }
func (r *replay) Close() error            { return nil }
