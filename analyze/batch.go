package analyze

import (
	"slices"

	"github.com/roce-pcap/roce-pcap/decode"
	"github.com/roce-pcap/roce-pcap/internal/brief"
	"github.com/roce-pcap/roce-pcap/internal/prefetch"
)

// This file and steady.go make batches fast, and must not make them differ from Add.
// A test holds the two to equal results, and BenchmarkAdd shows the gain.

// groupSize is how many frames go through each step of a batch together.
const groupSize = 32

// group is some frames in a row, on their way to being added.
type group struct {
	frames []brief.Frame
	first  int // the index of frames[0] in the batch
	hashes [groupSize]uint64
	halves [groupSize]*half // those with the hashes, as the table was a few groups earlier
}

// batching is the space that batches need.
type batching struct {
	groups  [4]group
	wrapped brief.Batch
	scratch decode.Packet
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
// A frame leads to a slot, the slot to a half, and the half to its peer and its place in the history.
// With many connections each is a wait for memory, so each is asked for one group before it is needed.
func (a *Analyzer) AddBatch(b *brief.Batch, marks []Mark) {
	clear(marks[:min(len(marks), len(b.Frames))])
	groups := &a.batching.groups
	part := func(n int) []brief.Frame {
		return b.Frames[min(n*groupSize, len(b.Frames)):min((n+1)*groupSize, len(b.Frames))]
	}
	for n := 0; (n-3)*groupSize < len(b.Frames); n++ {
		prefetch.Slice(part(n + 2))
		groups[n&3].frames, groups[n&3].first = part(n), n*groupSize
		a.askForSlots(&groups[n&3])
		a.askForHalves(&groups[(n-1)&3])
		a.askForTheRest(&groups[(n-2)&3])
		a.addGroup(b, &groups[(n-3)&3], marks)
	}
}

func (a *Analyzer) askForSlots(g *group) {
	var wanted [groupSize]*slot
	slots, seed := a.table.slots, a.table.seed
	frames := g.frames[:min(len(g.frames), groupSize)]
	for i := range frames {
		hash := seed.hash(frames[i].Route, frames[i].DestQP)
		g.hashes[i], wanted[i] = hash, &slots[hash&uint64(len(slots)-1)]
	}
	prefetch.Each(wanted[:len(frames)], 0)
}

func (a *Analyzer) askForHalves(g *group) {
	var found [groupSize]*half
	slots, mask := a.table.slots, uint64(len(a.table.slots)-1)
	for i, hash := range g.hashes[:len(g.frames)] {
		s := &slots[hash&mask]
		for at := hash + 1; s.hash != hash && s.half != nil; at++ {
			s = &slots[at&mask]
		}
		found[i] = s.half
	}
	g.halves = found
	prefetch.Each(found[:len(g.frames)], 0)
	prefetch.Each(found[:len(g.frames)], prefetch.LineSize)
}

func (a *Analyzer) askForTheRest(g *group) {
	var wanted [groupSize]*uint32
	var odd [groupSize]*half
	odds, y := 0, a.history
	frames := g.frames[:min(len(g.frames), groupSize)]
	for i := range frames {
		if h := g.halves[i]; h != nil {
			wanted[i], odd[odds&(groupSize-1)] = y.bucket(h.id, frames[i].PSN), h
			odds += int(one(frames[i].Has(decode.HasAETH | decode.AckRequest)))
		}
	}
	prefetch.Each(wanted[:len(frames)], 0)
	for _, h := range odd[:odds] {
		prefetch.Value(h)
		prefetch.Value(h.peer)
	}
}

func (a *Analyzer) addGroup(b *brief.Batch, g *group, marks []Mark) {
	for i := 0; i < len(g.frames); i++ {
		if i += a.addSteady(g.frames[i:], g.halves[i:]); i == len(g.frames) {
			break
		}
		if mark := a.add(b.Packet(g.first+i, &a.batching.scratch), g.halves[i]); marks != nil {
			marks[g.first+i] = mark
		}
	}
	g.frames = nil
}
