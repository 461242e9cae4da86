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
	counts   *hdrhistogram.Histogram
	min, max int64
	// Samples in a row are often alike. These many, all in the rank of latest, are not yet in counts.
	latest, waiting int64
}

// Add takes one sample. A negative one, which only a faulty clock gives, ranks as 0.
func (h *Histogram) Add(ns int64) {
	if h.counts == nil {
		*h = Histogram{counts: hdrhistogram.New(1, longestSample, significantDigits), min: ns, max: ns}
	}
	h.min, h.max = min(h.min, ns), max(h.max, ns)
	if ns = min(max(ns, 0), longestSample); (ns^h.latest)>>max(bits.Len64(uint64(ns))-rankBits, 0) != 0 {
		h.flush()
		h.latest = ns
	}
	h.waiting++
}

func (h *Histogram) flush() {
	_ = h.counts.RecordValues(h.latest, h.waiting) // fails only out of range
	h.waiting = 0
}

// Distribution returns nil if there is no sample.
func (h *Histogram) Distribution() *Distribution {
	if h.counts == nil {
		return nil
	}
	h.flush()
	at := func(percent float64) int64 { return min(max(h.counts.ValueAtPercentile(percent), h.min), h.max) }
	d := &Distribution{Count: uint64(h.counts.TotalCount()), Min: h.min, P50: at(50), P99: at(99), Max: h.max}
	for _, bar := range h.counts.Distribution() {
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
