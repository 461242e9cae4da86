package analyze

import "time"

// A timeline has up to maxBins. When time runs past them, neighbours merge and the step doubles.
const (
	maxBins   = 256
	firstStep = int64(time.Microsecond)
)

type bin struct{ bytes, ce, cnps, naks, resends, xoff, repeatedXOFF, paused uint64 }

// addTraffic adds what each shard counts for itself. They all count the same pauses.
func (b *bin) addTraffic(other bin) {
	b.bytes, b.ce, b.cnps = b.bytes+other.bytes, b.ce+other.ce, b.cnps+other.cnps
	b.naks, b.resends = b.naks+other.naks, b.resends+other.resends
}

type timeline struct {
	now         *bin  // that of the latest frame
	from, width int64 // its span
	start, step int64 // the step is 0 before the first frame
	used        int   // bins that hold anything
	bins        [maxBins]bin
}

// holds reports whether a moment lies in the bin now.
func (t *timeline) holds(at int64) bool { return uint64(at-t.from) < uint64(t.width) }

// seek makes now the bin of a moment. What lies before the start counts in the first bin.
func (t *timeline) seek(start, at int64) {
	if t.step == 0 {
		t.start, t.step = start, firstStep
	}
	offset := max(at-t.start, 0)
	for offset/t.step >= maxBins {
		t.halve()
	}
	i := offset / t.step
	t.now, t.from, t.width, t.used = &t.bins[i], t.start+i*t.step, t.step, max(t.used, int(i)+1)
}

func (t *timeline) halve() {
	for i := range maxBins / 2 {
		x, y := t.bins[2*i], t.bins[2*i+1]
		x.addTraffic(y)
		x.xoff, x.repeatedXOFF, x.paused = x.xoff+y.xoff, x.repeatedXOFF+y.repeatedXOFF, x.paused+y.paused
		t.bins[i] = x
	}
	clear(t.bins[maxBins/2:])
	t.step, t.used = 2*t.step, (t.used+1)/2
}

// addPaused spreads [from, to) over the bins that it covers.
func (t *timeline) addPaused(from, to int64) {
	from, to = max(from-t.start, 0), to-t.start
	for i := from / t.step; i < int64(t.used) && i*t.step < to; i++ {
		t.bins[i].paused += uint64(max(min(to, (i+1)*t.step)-max(from, i*t.step), 0))
	}
}

func (t *timeline) result(withPaused bool) Timeline {
	series := func(of func(*bin) uint64) []uint64 {
		values := make([]uint64, t.used)
		for i := range values {
			values[i] = of(&t.bins[i])
		}
		return values
	}
	r := Timeline{
		Start: t.start, Step: t.step,
		Bytes:   series(func(b *bin) uint64 { return b.bytes }),
		CE:      series(func(b *bin) uint64 { return b.ce }),
		CNP:     series(func(b *bin) uint64 { return b.cnps }),
		NAK:     series(func(b *bin) uint64 { return b.naks }),
		Resends: series(func(b *bin) uint64 { return b.resends }),
		XOFF:    series(func(b *bin) uint64 { return b.xoff }),
	}
	if withPaused {
		r.Paused = series(func(b *bin) uint64 { return b.paused })
	}
	return r
}

// mergeTimelines returns a copy that holds all shards' counts, up to the latest selected frame.
func mergeTimelines(shards []*Analyzer) *timeline {
	in, merged := shards[0].intake, &timeline{}
	if in.end == noFrame {
		return merged
	}
	*merged = shards[0].timeline
	merged.seek(in.start, in.end)
	for _, a := range shards[1:] {
		other := a.timeline
		other.seek(in.start, in.end)
		for i := range merged.used {
			merged.bins[i].addTraffic(other.bins[i])
		}
	}
	return merged
}

// dropRepeats takes out the pause frames that have turned out to be a mirror's copies.
func (t *timeline) dropRepeats() {
	for i := range t.used {
		t.bins[i].xoff -= t.bins[i].repeatedXOFF
	}
}
