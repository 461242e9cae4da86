package evidence

import (
	"context"
	"errors"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/internal/compare"
	"github.com/roce-pcap/roce-pcap/internal/diagnose"
	"github.com/roce-pcap/roce-pcap/internal/finding"
)

// options keep every event, so that none goes unchecked.
func (e *Exhibits) options(point, frames int) analyze.Options {
	return analyze.Options{Port: e.points[point].Capture.Port, Rows: frames + 1}
}

func (e *Exhibits) analyse(ctx context.Context, point int, frames []*frame) (*analyze.Result, error) {
	result, err := analyze.Run(ctx, e.replay(point, frames), e.options(point, len(frames)))
	return result, errors.Join(err, ctx.Err())
}

func diagnoseAlone(r *analyze.Result) []finding.Finding {
	return diagnose.Capture(r, diagnose.Expect{})
}

func (e *Exhibits) compare(context.Context, [][]*frame) ([]compare.Hop, []finding.Finding, error) {
	return nil, nil, errors.New("an excerpt of several points cannot be checked")
}
