package analyze

import (
	"slices"

	"github.com/roce-pcap/roce-pcap/decode"
	"github.com/roce-pcap/roce-pcap/decode/bth"
	"github.com/roce-pcap/roce-pcap/internal/brief"
	"github.com/roce-pcap/roce-pcap/internal/prefetch"
)

// This file and steady.go make batches fast, and must not make them differ from Add.
// A test holds the two to equal results, and BenchmarkAdd shows the gain.

// groupSize is how many frames go through each step of a batch together. Half or twice as many are slower.
const groupSize = 16

// group is some frames in a row, on their way to being added.
type group struct {
	frames []brief.Frame
	first  int              // the index of frames[0] in the batch
	halves [groupSize]*half // those with the frames' hashes, as the table was two groups earlier
	odd    [groupSize]uint8 // the first odds are the frames that need more of their halves than most
	odds   int
}

// batching is the space that batches need.
type batching struct {
	groups  [4]group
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
// A frame leads to a half, and the half to its peer and its rarer state. With many
// connections each is a wait for memory, so each is asked for one group before it is needed.
func (a *Analyzer) AddBatch(b *brief.Batch, marks []Mark) {
	clear(marks[:min(len(marks), len(b.Frames))])
	groups := &a.batching.groups
	part := func(n int) []brief.Frame {
		return b.Frames[min(n*groupSize, len(b.Frames)):min((n+1)*groupSize, len(b.Frames))]
	}
	for n := 0; (n-2)*groupSize < len(b.Frames); n++ {
		b.AskFor((n+4)*groupSize, groupSize)
		groups[n&3].frames, groups[n&3].first = part(n), n*groupSize
		a.findHalves(&groups[n&3])
		groups[(n-1)&3].askForTheRest()
		a.addGroup(b, &groups[(n-2)&3], marks)
	}
}

func (a *Analyzer) findHalves(g *group) {
	var found [groupSize]*half
	slots, mask, seed, odds := a.table.slots, uint64(len(a.table.slots)-1), a.table.seed, uint(0)
	frames := g.frames[:min(len(g.frames), groupSize)]
	for i := range frames {
		f := &frames[i]
		hash := seed.hash(f.Route, f.DestQP)
		s := &slots[hash&mask]
		for at := hash + 1; s.hash != hash && s.half != nil; at++ {
			s = &slots[at&mask]
		}
		found[i], g.odd[odds%groupSize] = s.half, uint8(i)
		odds += uint(one(f.IsOdd()))
	}
	g.halves, g.odds = found, int(odds)
	prefetch.Each(found[:len(frames)], 0)
	prefetch.Each(found[:len(frames)], prefetch.LineSize)
	for _, i := range g.odd[:odds] {
		prefetch.Value(found[i%groupSize])
	}
}

func (g *group) askForTheRest() {
	for _, i := range g.odd[:g.odds] {
		if h := g.halves[i%groupSize]; h != nil {
			h.askForOdd(&g.frames[i])
		}
	}
}

// askForOdd asks for what lies behind the pointers that such a frame will follow.
func (h *half) askForOdd(f *brief.Frame) {
	if f.Has(decode.HasAETH) || f.Opcode == bth.CNP {
		prefetch.Value(h.peer)
	}
	if f.Marking&decode.CE == decode.CE || f.Opcode == bth.CNP {
		prefetch.Value(h.trouble)
		prefetch.Value(h.loop)
		prefetch.Value(h.flow)
	} else if f.Has(decode.HasRETH) && f.Payload == 0 {
		prefetch.Value(h.reads)
	}
}

func (a *Analyzer) addGroup(b *brief.Batch, g *group, marks []Mark) {
	for i := 0; i < len(g.frames); i++ {
		if i += a.addSteady(b, g.first+i, g.frames[i:], g.halves[i:]); i == len(g.frames) {
			break
		}
		if mark := a.add(b.Packet(g.first+i, &a.batching.scratch), g.halves[i]); marks != nil {
			marks[g.first+i] = mark
		}
	}
	g.frames, g.odds = nil, 0
}
