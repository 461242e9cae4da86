package analyze

import (
	"slices"

	"github.com/roce-pcap/roce-pcap/decode"
	"github.com/roce-pcap/roce-pcap/internal/brief"
	"github.com/roce-pcap/roce-pcap/internal/prefetch"
)

// This file and the steady ones make batches fast, and must not make them differ from Add.
// A test holds the two to equal results, and BenchmarkAdd shows the gain.

const (
	// groupSize is how many frames are prefetched for at a time. More would overflow the core's queue of misses.
	groupSize = prefetch.Group
	// blockSize is how many frames are looked up at a time.
	blockSize = 4 * groupSize
	// framesAhead is how far ahead frames are prefetched: past those being looked up.
	framesAhead = 3 * blockSize
)

// likelyHalves holds, for the frames of this block and the next, the half that had each one's hash, or nil.
type likelyHalves [2 * blockSize]*half

func (l *likelyHalves) of(frame int) *half { return l[uint(frame)%uint(len(l))] }

// batching is the space that batches need.
type batching struct {
	steady  steady
	halves  likelyHalves
	wrapped brief.Batch
	scratch decode.Packet
}

// AddAll is Add for a run of frames, and faster. If marks is not nil, it gets the mark of each.
func (a *Analyzer) AddAll(packets []decode.Packet, marks []Mark) {
	b := &a.batching.wrapped
	for some := range slices.Chunk(packets, 4*blockSize) {
		b.Wrap(some)
		a.AddBatch(b, marks)
		marks = marks[min(len(marks), len(some)):]
	}
	b.Wrap(nil)
}

// AddBatch is AddAll for the form in which this module reads captures. Other programs have no use for it.
//
// With many connections each frame's half is a wait for memory, so it is asked for one group before it is needed.
func (a *Analyzer) AddBatch(b *brief.Batch, marks []Mark) {
	clear(marks[:min(len(marks), len(b.Frames))])
	x := &a.batching
	a.findHalves(b, 0)
	a.startSteady(0, len(b.Frames))
	for i := 0; i < len(b.Frames); i += groupSize {
		if i%blockSize == 0 {
			a.findHalves(b, i+blockSize)
			b.AskForExtra(i+blockSize, blockSize)
		}
		next := i + groupSize
		prefetch.TwoLines((*[groupSize]*half)(x.halves[uint(next)%uint(len(x.halves)):]))
		prefetch.Ahead(&b.Frames[i], framesAhead)
		if a.selection == nil {
			a.addGroup(b, i, min(next, len(b.Frames)), marks)
		} else {
			a.addSingly(b, i, min(next, len(b.Frames)), marks)
		}
	}
	a.endSteady(len(b.Frames))
}

// addGroup takes the frames from index i up to end, and the steady ones the short way.
func (a *Analyzer) addGroup(b *brief.Batch, i, end int, marks []Mark) {
	x := &a.batching
	for ; i < end; i++ {
		var checkRecovery bool
		if i, checkRecovery = a.addData(b.Frames[:min(end, x.steady.end)], i); checkRecovery {
			x.halves.of(i).checkRecovery(x.steady.now)
		} else if i < end && !a.addACK(b, i) {
			a.addSingly(b, i, i+1, marks)
		}
	}
}

// addSingly takes the frames from index i up to end as Add does, between two steady stretches.
func (a *Analyzer) addSingly(b *brief.Batch, i, end int, marks []Mark) {
	x := &a.batching
	for a.endSteady(i); i < end; i++ {
		if mark := a.add(b.Packet(i, &x.scratch), x.halves.of(i)); marks != nil {
			marks[i] = mark
		}
	}
	a.startSteady(end, len(b.Frames))
}

// findHalves looks up the block of frames that starts at index first, unless the reader has, in the table as it is now.
func (a *Analyzer) findHalves(b *brief.Batch, first int) {
	if first >= len(b.Frames) {
		return
	}
	block := a.batching.halves[first%len(a.batching.halves):][:blockSize]
	if found, ok := b.Note.(*foundHalves); ok && b.Noted && found.in == a.table.shared {
		rest := found.halves[first+copy(block, found.halves[first:]):]
		prefetch.Slice(rest[:min(len(rest), blockSize)])
		return
	}
	a.table.findBlock(b.Frames[first:], block)
}

// findBlock gives the half with the hash of each frame, or nil, up to blockSize.
func (d *directory) findBlock(frames []brief.Frame, halves []*half) {
	slots, seed := d.slots, d.seed
	if len(slots) == 0 {
		return
	}
	var found [blockSize]*half // a store to the stack needs no word to the garbage collector
	mask := uint64(len(slots) - 1)
	for i := range min(len(frames), len(found)) {
		hash := seed.hash(frames[i].Route, frames[i].DestQP)
		s := &slots[hash&mask]
		if s.hash != hash {
			for at := hash + 1; s.hash != hash && s.half != nil; at++ {
				s = &slots[at&mask]
			}
		}
		found[i] = s.half
	}
	copy(halves, found[:])
}
