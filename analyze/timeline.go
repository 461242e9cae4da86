package analyze

import "time"

// A timeline has up to maxBins. When time runs past them, neighbours merge and the step doubles.
const (
	maxBins   = 256
	firstStep = int64(time.Microsecond)
)

type bin struct{ bytes, ce, cnps, naks, resends, xoff, paused uint64 }

type timeline struct {
	now         *bin  // that of the latest frame
	from, width int64 // its span
	start, step int64 // the step is 0 before the first frame
	used        int   // bins that hold anything
	bins        [maxBins]bin
}

// seek makes now the bin of a moment. What lies before the first frame counts in the first bin.
func (t *timeline) seek(at int64) {
	if uint64(at-t.from) >= uint64(t.width) {
		t.move(at)
	}
}

func (t *timeline) move(at int64) {
	if t.step == 0 {
		t.start, t.step = at, firstStep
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
		t.bins[i] = bin{x.bytes + y.bytes, x.ce + y.ce, x.cnps + y.cnps, x.naks + y.naks, x.resends + y.resends, x.xoff + y.xoff, x.paused + y.paused}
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

// seekFirst returns the current bin, which before any frame is the first.
func (t *timeline) seekFirst() *bin {
	if t.now == nil {
		t.now = &t.bins[0]
	}
	return t.now
}
