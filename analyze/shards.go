package analyze

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/roce-pcap/roce-pcap/capture"
	"github.com/roce-pcap/roce-pcap/decode"
	"github.com/roce-pcap/roce-pcap/internal/pipeline"
)

// pairBits sizes the table that gives pairs of hosts their shards. Pairs that meet in it share one.
const pairBits = 12

// common is what all the shards of a capture are made from. They share what it points to.
type common struct {
	options Options
	intake  *intake
	budgets *budgets
	events  *eventList
	seed    seed
}

func newCommon(options Options) common {
	options.PauseGrace = cmp.Or(options.PauseGrace, DefaultPauseGrace)
	options.Rows = cmp.Or(options.Rows, DefaultRows)
	options.MaxConnections = cmp.Or(options.MaxConnections, DefaultMaxConnections)
	return common{
		options: options, budgets: newBudgets(options), events: &eventList{rows: options.Rows, faults: []Event{}},
		intake: &intake{selection: newSelection(options), clock: clock{resolution: int64(time.Second)}, end: noFrame},
		seed:   seed{rand.Uint64(), rand.Uint64(), rand.Uint64(), rand.Uint64()},
	}
}

func (c common) newShard() *Analyzer {
	a := &Analyzer{
		options: c.options, intake: c.intake, budgets: c.budgets, clock: c.intake.clock, cm: handshakes{}, pairing: newPairing(),
		table: table{slots: make([]slot, minSlots), flows: map[flowKey]*flow{}, budgets: c.budgets, seed: c.seed},
		log:   eventLog{list: c.events, budget: &c.budgets.tallies, tallies: map[tallyKey]*Tally{}, closed: connections{limit: c.options.Rows}},
	}
	a.point.Paused = a.pauses.Covered
	return a
}

// shards spreads one analysis over several Analyzers, by pair of hosts. Its methods are the pipeline's stages.
type shards struct {
	common
	all    []*Analyzer
	inTurn bool // the next batch must be taken frame by frame, as one shard would
	// Pairs are dealt out as they appear, so that a few of them spread evenly too.
	byPair [1 << pairBits]uint8 // 1 more than a shard's index
	pairs  int
	owners []uint8 // the shard of each packet in the batch that is being dealt
}

func newShards(options Options, n int) *shards {
	s := &shards{common: newCommon(options)}
	for range n {
		s.all = append(s.all, s.newShard())
	}
	return s
}

func (s *shards) prepare(inputs []capture.Input) {
	for _, a := range s.all {
		a.Prepare(inputs)
	}
}

func (s *shards) mustTakeTurns(frames int) bool {
	s.inTurn = len(s.all) > 1 && s.budgets.tight(frames)
	return s.inTurn
}

// finerClock stands in a share, in place of an index, where the timestamps turn out ten times finer.
const finerClock = -1

// deal passes a batch through the intake, and gives each shard its share.
func (s *shards) deal(b *pipeline.Batch) error {
	in := s.intake
	if observe := s.options.Observe; observe != nil {
		if err := observe(b.Packets); err != nil {
			return err
		}
	}
	s.hash(b)
	for i := 0; i < len(b.Packets); {
		from := i
		for !s.inTurn && i < len(b.Packets) && in.pass(&b.Packets[i]) {
			i++
		}
		if s.dealByPair(b, from, i); i < len(b.Packets) {
			s.dealOne(b, i)
			i++
		}
	}
	return nil
}

// hash finds each packet's key in the connection table, and the shard of its pair of hosts.
func (s *shards) hash(b *pipeline.Batch) {
	n := len(b.Packets)
	b.Keys, s.owners = slices.Grow(b.Keys[:0], n)[:n], slices.Grow(s.owners[:0], n)[:n]
	keys, owners := b.Keys[:n], s.owners[:n]
	for i := range b.Packets {
		p := &b.Packets[i]
		src, dst := s.seed.host(&p.Src), s.seed.host(&p.Dst)
		owner := &s.byPair[(src+dst)>>(64-pairBits)]
		if *owner == 0 && p.Kind == decode.RoCE {
			*owner = uint8(1 + s.pairs%len(s.all))
			s.pairs++
		}
		keys[i], owners[i] = s.seed.direction(src, dst, p.Tunnel, p.DestQP), *owner-1
	}
}

// dealByPair deals the packets in [from, to). It has a loop for each shard, since one that
// chose among them would keep waiting for its own stores.
func (s *shards) dealByPair(b *pipeline.Batch, from, to int) {
	for k, share := range b.Shares {
		n := len(share)
		share = slices.Grow(share, to-from)[:n+to-from]
		for i, owner := range s.owners[from:to] {
			share[n] = int32(from + i)
			n += int(one(owner == uint8(k)))
		}
		b.Shares[k] = share[:n]
	}
}

// dealOne deals a packet of any kind.
func (s *shards) dealOne(b *pipeline.Batch, i int) {
	toAll := func(index int) {
		for k := range b.Shares {
			b.Shares[k] = append(b.Shares[k], int32(index))
		}
	}
	in, p := s.intake, &b.Packets[i]
	resolution := in.clock.resolution
	selected := in.admit(p)
	for ; resolution > in.clock.resolution; resolution /= 10 {
		toAll(finerClock)
	}
	switch {
	case !selected:
	case p.Kind == decode.RoCE:
		s.dealByPair(b, i, i+1)
	case p.Kind == decode.Pause, p.Kind == decode.LLDP:
		toAll(i)
	}
	for k := 0; s.inTurn && k < len(b.Shares); k++ {
		s.follow(k, b)
		b.Shares[k] = b.Shares[k][:0]
	}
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
