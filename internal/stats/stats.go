// Package stats collects the samples behind a result's summaries, whose types are public.
package stats

import public "github.com/roce-pcap/roce-pcap/analyze/stats"

// The summaries, so that one import serves code that both collects and reports.
type (
	// Maybe is a value that may be unknown.
	Maybe[T any] = public.Maybe[T]
	// Spread is the count, least, mean and greatest of some durations.
	Spread = public.Spread
	// Distribution adds their percentiles.
	Distribution = public.Distribution
	// Bucket is one bar of a Distribution.
	Bucket = public.Bucket
)

// Some returns a known value.
func Some[T any](value T) Maybe[T] { return public.Some(value) }
