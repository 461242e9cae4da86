package rules

import "github.com/roce-pcap/roce-pcap/internal/finding"

// TicketFacts holds the logs and settings of a ticket, and what each of its inputs was taken for.
type TicketFacts struct{}

func (TicketFacts) accounts(*Facts) []finding.Account { return nil }
