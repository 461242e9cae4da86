package triage

import (
	"context"

	"github.com/roce-pcap/roce-pcap/internal/rules"
)

// Runs are the two runs that a job sets side by side.
type Runs struct{}

func readRuns(context.Context, *Job, *rules.Facts) error { return nil }
