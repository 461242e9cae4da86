package account

import "math"

// Typical is a geometric mean, which a few outliers hardly move. It is within 7%, and exact for equal samples.
type Typical struct {
	// Count is the weight of the samples.
	Count uint64
	// logs sums the samples' floating-point bits, which rise nearly as their logarithms do.
	logs uint64
}

// Add takes a sample with a weight. Past a total weight of 2^32 it takes no more.
func (t *Typical) Add(value float32, weight uint64) {
	t.Merge(Typical{weight, uint64(math.Float32bits(value)) * weight})
}

// Merge takes all of other's samples.
func (t *Typical) Merge(other Typical) {
	if t.Count+other.Count < 1<<32 {
		t.Count, t.logs = t.Count+other.Count, t.logs+other.logs
	}
}

// Value returns the mean, or 0 without a sample.
func (t Typical) Value() float64 {
	return float64(math.Float32frombits(uint32(t.logs / max(t.Count, 1))))
}
