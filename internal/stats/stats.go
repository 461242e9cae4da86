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

// BitRate returns bits per second, which are unknown if no time passed.
func BitRate(bytes uint64, ns int64) Maybe[float64] {
	if ns <= 0 {
		return Maybe[float64]{}
	}
	return Some(float64(bytes) * 8e9 / float64(ns))
}
