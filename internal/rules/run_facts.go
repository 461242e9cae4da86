package rules

import "github.com/roce-pcap/roce-pcap/internal/finding"

// RunFacts holds two runs of one workload, side by side.
type RunFacts struct{}

func (RunFacts) accounts(*Facts) []finding.Account { return nil }
