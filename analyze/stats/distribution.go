package stats

// Distribution describes durations in nanoseconds. Min and Max are exact, and
// the percentiles are within 1%.
type Distribution struct {
	Count uint64 `json:"count"`
	Min   int64  `json:"min"`
	P50   int64  `json:"p50"`
	P99   int64  `json:"p99"`
	Max   int64  `json:"max"`
	// Buckets holds the samples by half octave, for drawing. Empty ones are left out.
	Buckets []Bucket `json:"buckets,omitempty"`
}

// Bucket counts the samples in [From, To).
type Bucket struct {
	From  int64  `json:"from_ns"`
	To    int64  `json:"to_ns"`
	Count uint64 `json:"count"`
}
