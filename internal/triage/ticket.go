package triage

import (
	"context"

	"github.com/roce-pcap/roce-pcap/internal/rules"
)

// Ticket is a job's inputs of unknown kind.
type Ticket struct{}

func readTicket(context.Context, *Job, *rules.Facts) error { return nil }
