package stats

import (
	"math/bits"
	"time"
)

const (
	longestSample = int64(24 * time.Hour) // longer ones rank as this
	rankBits      = 8                     // a sample's leading bits, which place it within 1%
)

// Histogram collects durations. The zero value is ready, and takes 1 kB for each doubling of its longest sample.
type Histogram struct {
	ranks    []uint64 // counts samples by their leading rankBits
	count    uint64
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
func (h *Histogram) Add(ns int64) { h.AddN(ns, 1) }

// AddN takes n equal samples.
func (h *Histogram) AddN(ns int64, n uint64) {
	if n > 0 {
		h.widen(ns, ns)
		h.count += n
		h.ranks[rankOf(min(max(ns, 0), longestSample))] += n
	}
}

func (h *Histogram) widen(least, most int64) {
	if h.ranks == nil {
		h.min, h.max = least, most
	} else if h.min = min(h.min, least); most <= h.max {
		return
	}
	h.max = most
	h.ranks = append(h.ranks, make([]uint64, rankOf(min(max(most, 0), longestSample))+1-len(h.ranks))...)
}

// Merge takes all of other's samples.
func (h *Histogram) Merge(other *Histogram) {
	if other.count == 0 {
		return
	}
	h.widen(other.min, other.max)
	h.count += other.count
	for rank, count := range other.ranks {
		h.ranks[rank] += count
	}
}

// Distribution returns nil if there is no sample.
func (h *Histogram) Distribution() *Distribution {
	if h.count == 0 {
		return nil
	}
	d := &Distribution{Count: h.count, Min: h.min, P50: h.percentile(50), P99: h.percentile(99), Max: h.max}
	for rank, count := range h.ranks {
		if count == 0 {
			continue
		}
		if least := leastOf(rank); len(d.Buckets) == 0 || least >= d.Buckets[len(d.Buckets)-1].To {
			step := int64(1) << max(bits.Len64(uint64(least))-2, 0)
			d.Buckets = append(d.Buckets, Bucket{From: least / step * step, To: least/step*step + step})
		}
		d.Buckets[len(d.Buckets)-1].Count += count
	}
	return d
}

// percentile returns the top of the rank that holds it, so that it is never understated.
func (h *Histogram) percentile(percent uint64) int64 {
	wanted, rank := max((h.count*percent+50)/100, 1), 0
	for seen := h.ranks[0]; seen < wanted; seen += h.ranks[rank] {
		rank++
	}
	return min(max(leastOf(rank+1)-1, h.min), h.max)
}
