package stats

import (
	"math/bits"
	"time"

	hdrhistogram "github.com/HdrHistogram/hdrhistogram-go"
)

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

const (
	longestSample     = int64(24 * time.Hour) // longer ones rank as this
	significantDigits = 2
	rankBits          = 8 // the leading bits that those digits keep apart
)

// Histogram collects durations. The zero value is ready, and takes about 40 kB from its first sample.
type Histogram struct {
	// ranks counts samples by their leading rankBits, which is much quicker than to record each in the library.
	ranks    []uint64
	min, max int64
}

func rankOf(ns int64) int {
	shift := max(bits.Len64(uint64(ns))-rankBits, 0)
	return shift<<(rankBits-1) + int(ns>>shift)
}

// leastOf is the shortest duration of a rank.
func leastOf(rank int) int64 {
	shift := max(rank>>(rankBits-1)-1, 0)
	return int64(rank-shift<<(rankBits-1)) << shift
}

// Add takes one sample. A negative one, which only a faulty clock gives, ranks as 0.
func (h *Histogram) Add(ns int64) {
	if h.ranks == nil {
		*h = Histogram{make([]uint64, rankOf(longestSample)+1), ns, ns}
	}
	h.min, h.max = min(h.min, ns), max(h.max, ns)
	h.ranks[rankOf(min(max(ns, 0), longestSample))]++
}

// Distribution returns nil if there is no sample.
func (h *Histogram) Distribution() *Distribution {
	if h.ranks == nil {
		return nil
	}
	counts := hdrhistogram.New(1, longestSample, significantDigits)
	for rank, count := range h.ranks {
		if count > 0 {
			_ = counts.RecordValues(leastOf(rank), int64(count)) // fails only out of range
		}
	}
	at := func(percent float64) int64 { return min(max(counts.ValueAtPercentile(percent), h.min), h.max) }
	d := &Distribution{Count: uint64(counts.TotalCount()), Min: h.min, P50: at(50), P99: at(99), Max: h.max}
	for _, bar := range counts.Distribution() {
		if bar.Count == 0 {
			continue
		}
		if len(d.Buckets) == 0 || bar.From >= d.Buckets[len(d.Buckets)-1].To {
			step := int64(1) << max(bits.Len64(uint64(bar.From))-2, 0)
			from := bar.From / step * step
			d.Buckets = append(d.Buckets, Bucket{From: from, To: from + step})
		}
		d.Buckets[len(d.Buckets)-1].Count += uint64(bar.Count)
	}
	return d
}
