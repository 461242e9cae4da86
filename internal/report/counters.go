package report

// CountersPart is what counters add to a report.
type CountersPart struct{}

// writeCounters shows the counters that moved.
func writeCounters(*Page, *Report) {}
