package analyze

import (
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
	seed   seed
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
		first := s.all[0]
		a.intake, a.budgets, a.table.budgets, a.table.seed = first.intake, first.budgets, first.budgets, first.table.seed
	}
	s.seed = s.all[0].table.seed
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

// shardOf takes the sum of two hosts' hashes, which is the same for both directions.
func (s *shards) shardOf(pair uint64) int {
	slot := &s.byPair[pair>>(64-pairBits)]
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
	b.Keys = slices.Grow(b.Keys[:0], len(b.Packets))[:len(b.Packets)]
	resolution, seed, keys := in.clock.resolution, &s.seed, b.Keys
	for i := range b.Packets {
		p := &b.Packets[i]
		selected := in.pass(p) || in.admit(p)
		for ; resolution > in.clock.resolution; resolution /= 10 {
			toAll(finerClock)
		}
		switch {
		case !selected:
		case p.Kind == decode.RoCE, p.Kind == decode.ICMPError:
			src, dst := seed.host(&p.Src), seed.host(&p.Dst)
			k := s.shardOf(src + dst)
			shares[k], keys[i] = append(shares[k], int32(i)), seed.direction(src, dst, p.Tunnel, p.DestQP)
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
		a.table.findAll(packets, b.Keys, group, directions[:])
		for n, i := range group {
			if i == finerClock {
				a.clock.resolution /= 10
			} else {
				a.take(&packets[i], directions[n])
			}
		}
	}
}
