package triage

import (
	"context"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/internal/compare"
	"github.com/roce-pcap/roce-pcap/internal/rules"
)

// Captures are a job's capture points.
type Captures struct {
	Points []compare.Point
}

// readCaptures analyses one point, or compares several.
func readCaptures(ctx context.Context, job *Job, facts *rules.Facts) error {
	switch len(job.Points) {
	case 0:
		return nil
	case 1:
		source, err := job.Points[0].Open(ctx)
		if err != nil {
			return err
		}
		defer source.Close()
		result, err := analyze.Run(ctx, source, job.Analysis)
		facts.Captures = []rules.Point{{Result: result}}
		return err
	}
	result, err := compare.Run(ctx, job.Points, job.Analysis)
	if err == nil {
		facts.SetPath(result)
	}
	return err
}
