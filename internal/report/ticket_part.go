package report

import "github.com/roce-pcap/roce-pcap/internal/rules"

// TicketPart is what triage adds to a report.
type TicketPart struct{}

func newTicketPart(*rules.Facts) TicketPart { return TicketPart{} }
