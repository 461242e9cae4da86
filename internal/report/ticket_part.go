package report

import (
	"github.com/roce-pcap/roce-pcap/internal/finding"
	"github.com/roce-pcap/roce-pcap/internal/rules"
)

// TicketPart is what triage adds to a report.
type TicketPart struct{}

func newTicketPart(*rules.Facts, []finding.Finding) TicketPart { return TicketPart{} }

func describeTicket(*Report, *Verdict) {}
