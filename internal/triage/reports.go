package triage

import (
	"cmp"
	"context"
	"fmt"

	"github.com/roce-pcap/roce-pcap/internal/fleet"
	"github.com/roce-pcap/roce-pcap/internal/human"
	"github.com/roce-pcap/roce-pcap/internal/rules"
)

// Reports are the stored reports of a job, to be merged.
type Reports struct {
	ReportFiles fleet.Listing
	// Absent are hosts that were asked for a capture, and gave none.
	Absent []fleet.Origin
	RankBy fleet.Measure
}

func readReports(ctx context.Context, job *Job, facts *rules.Facts) error {
	if facts.Absent = job.Absent; len(job.ReportFiles.Reports) == 0 {
		return nil
	}
	merged, err := fleet.Merge(ctx, job.ReportFiles, cmp.Or(job.RankBy, fleet.ByLoss))
	if err != nil {
		return err
	}
	if len(merged.Reports)+len(merged.Missing) == 0 {
		first := merged.Unreadable[0]
		if others := len(job.ReportFiles.Reports) - 1; others > 0 {
			first.Why += "; nor can any of the " + human.Count(others, "other file") + " be used"
		}
		return fmt.Errorf("%s: %s", first.File, first.Why)
	}
	facts.Fleet = merged
	return nil
}
