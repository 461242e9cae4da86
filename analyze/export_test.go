package analyze

import "github.com/roce-pcap/roce-pcap/internal/brief"

// Lookahead returns a function that does what [Run] does between two batches, on one goroutine.
func Lookahead(a *Analyzer) func(next *brief.Batch) {
	ahead := &lookahead{}
	return func(next *brief.Batch) {
		ahead.offer(&a.table, a.totals.Frames)
		ahead.find(next)
	}
}
