package report

import "github.com/roce-pcap/roce-pcap/internal/rules"

// TimePart is what several points or two runs add about time to a report.
type TimePart struct{}

func newTimePart(*rules.Facts) TimePart { return TimePart{} }
