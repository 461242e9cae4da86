package analyze

import (
	"encoding/binary"
	"slices"

	"github.com/roce-pcap/roce-pcap/capture"
	"github.com/roce-pcap/roce-pcap/decode"
	"github.com/roce-pcap/roce-pcap/internal/pipeline"
)

// pairBits sizes the table that gives pairs of hosts their shards. Pairs that meet in it share one.
const pairBits = 12

// shards spreads one analysis over several Analyzers, by pair of hosts. Its methods are the pipeline's stages.
type shards struct {
	all    []*Analyzer
	inTurn bool // the next batch must be taken frame by frame, as one shard would
	// Pairs are dealt out as they appear, so that a few of them spread evenly too.
	byPair [1 << pairBits]uint8 // 1 more than a shard's index
	pairs  int
}

func newShards(options Options, n int) *shards {
	s := &shards{}
	for range n {
		a := New(options)
		s.all = append(s.all, a)
		a.intake, a.budgets, a.table.budgets = s.all[0].intake, s.all[0].budgets, s.all[0].budgets
	}
	return s
}

func (s *shards) prepare(inputs []capture.Input) {
	for _, a := range s.all {
		a.Prepare(inputs)
	}
}

func (s *shards) mustTakeTurns(frames int) bool {
	s.inTurn = len(s.all) > 1 && s.all[0].budgets.tight(frames)
	return s.inTurn
}

// shardOf is the same for both directions.
func (s *shards) shardOf(p *decode.Packet) int {
	const golden = 0x9e3779b97f4a7c15 // 2^64 over the golden ratio, which spreads similar keys
	word := binary.BigEndian.Uint64
	x, y := word(p.Src[:])^word(p.Src[8:]), word(p.Dst[:])^word(p.Dst[8:])
	slot := &s.byPair[(x+y+x*y)*golden>>(64-pairBits)]
	if *slot == 0 {
		*slot = uint8(1 + s.pairs%len(s.all))
		s.pairs++
	}
	return int(*slot - 1)
}

// finerClock stands in a share, in place of an index, where the timestamps turn out ten times finer.
const finerClock = -1

// deal passes a batch through the intake, and gives each shard its share.
func (s *shards) deal(b *pipeline.Batch) error {
	in, shares := s.all[0].intake, b.Shares
	if observe := s.all[0].options.Observe; observe != nil {
		if err := observe(b.Packets); err != nil {
			return err
		}
	}
	toAll := func(index int32) {
		for k := range shares {
			shares[k] = append(shares[k], index)
		}
	}
	resolution := in.clock.resolution
	for i := range b.Packets {
		p := &b.Packets[i]
		selected := in.admit(p)
		for ; resolution > in.clock.resolution; resolution /= 10 {
			toAll(finerClock)
		}
		switch {
		case !selected:
		case p.Kind == decode.RoCE, p.Kind == decode.ICMPError:
			k := s.shardOf(p)
			shares[k] = append(shares[k], int32(i))
		case p.Kind == decode.Pause, p.Kind == decode.LLDP:
			toAll(int32(i))
		}
		if s.inTurn {
			for k := range shares {
				s.follow(k, b)
				shares[k] = shares[k][:0]
			}
		}
	}
	return nil
}

// groupSize is how many frames' directions are looked up together. With many connections
// each is a wait for memory, and the processor overlaps waits that come close together.
const groupSize = 32

// follow gives a shard its share of a batch.
func (s *shards) follow(shard int, b *pipeline.Batch) {
	a, packets := s.all[shard], b.Packets
	var directions [groupSize]*direction
	for group := range slices.Chunk(b.Shares[shard], groupSize) {
		a.table.findAll(packets, group, directions[:len(group)])
		for n, i := range group {
			if i == finerClock {
				a.clock.resolution /= 10
			} else {
				a.take(&packets[i], directions[n])
			}
		}
	}
}
