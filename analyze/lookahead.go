package analyze

import (
	"slices"
	"sync/atomic"

	"github.com/roce-pcap/roce-pcap/internal/brief"
)

// lookahead lets the goroutine that reads a capture spend its spare time on finding each frame's half.
// It only passes the pointers on: what they point to belongs to the analysis. BenchmarkLookahead shows the work that moves.
type lookahead struct {
	offered atomic.Pointer[directory] // nil while the table changes

	// These belong to the analysis.
	lastID uint32 // the table's, when it was last looked at
	since  uint64 // the count of frames when that changed
}

// foundHalves is the note that a batch gets.
type foundHalves struct {
	in     *directory
	halves []*half // one for each frame
}

// offer is for the analysis to call between batches, with its count of frames. A shared table must be
// copied before its next change, so it is shared only after a frame for each slot has passed without one.
func (l *lookahead) offer(t *table, frames uint64) {
	if l.lastID != t.lastID {
		l.lastID, l.since = t.lastID, frames
	}
	if t.shared == nil && frames-l.since >= uint64(len(t.slots)) {
		t.share()
	}
	if l.offered.Load() != t.shared {
		l.offered.Store(t.shared)
	}
}

// find is for the reader to call on a batch that it has filled.
func (l *lookahead) find(b *brief.Batch) {
	in := l.offered.Load()
	if in == nil {
		return
	}
	found, _ := b.Note.(*foundHalves)
	if found == nil {
		found = &foundHalves{}
	}
	found.in, found.halves = in, slices.Grow(found.halves[:0], len(b.Frames))[:len(b.Frames)]
	for i := 0; i < len(b.Frames); i += blockSize {
		in.findBlock(b.Frames[i:], found.halves[i:])
	}
	b.Note, b.Noted = found, true
}
