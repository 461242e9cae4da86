package analyze

import (
	"slices"

	"github.com/roce-pcap/roce-pcap/decode"
	"github.com/roce-pcap/roce-pcap/internal/brief"
	"github.com/roce-pcap/roce-pcap/internal/prefetch"
)

// This file and steady.go make batches fast, and must not make them differ from Add.
// A test holds the two to equal results, and BenchmarkAdd shows the gain.

// groupSize is how many frames go through each step of a batch together. Half or twice as many are slower.
const groupSize = 16

// batching is the space that batches need.
type batching struct {
	halves  [2][groupSize]*half // of this group and the next
	wrapped brief.Batch
	scratch decode.Packet
	unused  sequence // stands in for that of an ACK, which has none
}

// AddAll is Add for a run of frames, and faster. If marks is not nil, it gets the mark of each.
func (a *Analyzer) AddAll(packets []decode.Packet, marks []Mark) {
	b := &a.batching.wrapped
	for some := range slices.Chunk(packets, 16*groupSize) {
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
	group := func(first int) []brief.Frame {
		return b.Frames[min(first, len(b.Frames)):min(first+groupSize, len(b.Frames))]
	}
	halves, next := &a.batching.halves[0], &a.batching.halves[1]
	a.findHalves(group(0), halves)
	for first := 0; first < len(b.Frames); first, halves, next = first+groupSize, next, halves {
		b.AskFor(first+5*groupSize, groupSize)
		a.findHalves(group(first+groupSize), next)
		for i, frames := 0, group(first); i < len(frames); i++ {
			if i += a.addSteady(b, first+i, frames[i:], halves[i:]); i == len(frames) {
				break
			}
			if mark := a.add(b.Packet(first+i, &a.batching.scratch), halves[i]); marks != nil {
				marks[first+i] = mark
			}
		}
	}
}

// findHalves finds the half with the hash of each frame of a group, or nil, and asks for its first two cache lines.
func (a *Analyzer) findHalves(frames []brief.Frame, halves *[groupSize]*half) {
	var found [groupSize]*half
	slots, mask, seed := a.table.slots, uint64(len(a.table.slots)-1), a.table.seed
	frames = frames[:min(len(frames), groupSize)]
	for i := range frames {
		hash := seed.hash(frames[i].Route, frames[i].DestQP)
		s := &slots[hash&mask]
		for at := hash + 1; s.hash != hash && s.half != nil; at++ {
			s = &slots[at&mask]
		}
		found[i] = s.half
	}
	*halves = found
	prefetch.Each(found[:len(frames)], 0)
	prefetch.Each(found[:len(frames)], prefetch.LineSize)
}
