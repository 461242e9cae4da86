package analyze

import (
	"encoding/binary"
	"slices"

	"github.com/roce-pcap/roce-pcap/decode"
	"github.com/roce-pcap/roce-pcap/internal/hashing"
)

// table finds the direction that a packet belongs to. It is open-addressed, since a
// Go map keyed on 40 bytes costs as much as all the rest of a packet's analysis.
//
// A direction is known by a 64-bit hash alone. Its seed is random, so no input can aim for
// a collision, and among a million connections one has a chance of 1 in 10 million.
type table struct {
	slots      []slot // a power of two
	seed       seed
	used       int
	directions []*direction // in order of first sight; retired ones linger until compact
	flows      map[flowKey]*flow
	order      []*flow
	lastID     uint32
	budgets    *budgets
	touched    uint64 // means nothing; see findAll
}

type slot struct {
	hash      uint64
	direction *direction
}

const minSlots = 64

type seed [4]uint64

func (s *seed) host(a *decode.Addr) uint64 {
	return hashing.Mix(binary.LittleEndian.Uint64(a[:8])^s[0], binary.LittleEndian.Uint64(a[8:])^s[1])
}

// direction takes two hashes from host.
func (s *seed) direction(src, dst uint64, tunnel, qp uint32) uint64 {
	return hashing.Mix(src+3*dst^s[2], (uint64(tunnel)<<32|uint64(qp))^s[3])
}

func (t *table) find(p *decode.Packet) *direction {
	return t.locate(t.seed.direction(t.seed.host(&p.Src), t.seed.host(&p.Dst), p.Tunnel, p.DestQP)).direction
}

// findAll finds the directions of the packets with those indexes and hashes, and brings both into the cache.
// Each loop's reads do not depend on each other, so they wait for memory together.
func (t *table) findAll(packets []decode.Packet, keys []uint64, indexes []int32, directions []*direction) {
	touched := t.touched
	for n, i := range indexes {
		i = max(i, 0)
		directions[n], touched = t.locate(keys[i]).direction, touched+uint64(packets[i].Time)+uint64(packets[i].Flags)
	}
	for _, h := range directions[:len(indexes)] {
		if h != nil {
			touched += h.frames
		}
	}
	t.touched = touched
}

// locate returns the slot that holds a direction, or the empty one where it would go.
func (t *table) locate(hash uint64) *slot {
	mask := uint64(len(t.slots) - 1)
	for i := hash; ; i++ {
		if s := &t.slots[i&mask]; s.hash == hash || s.direction == nil {
			return s
		}
	}
}

func (t *table) hashOf(f *flow, qp uint32) uint64 {
	return t.seed.direction(t.seed.host(&f.key.src), t.seed.host(&f.key.dst), f.key.tunnel, qp)
}

// flow returns the flow of a packet, and makes it and its reverse on first sight.
func (t *table) flow(p *decode.Packet) *flow {
	key := flowKey{p.Src, p.Dst, p.Tunnel}
	f := t.flows[key]
	if f == nil {
		f = t.addFlow(key)
		f.reverse = f // a host that talks to itself
		if p.Src != p.Dst {
			f.reverse = t.addFlow(flowKey{p.Dst, p.Src, p.Tunnel})
			f.reverse.reverse = f
		}
	}
	return f
}

func (t *table) addFlow(key flowKey) *flow {
	f := &flow{key: key}
	t.flows[key] = f
	t.budgets.flows.add(1)
	t.order = append(t.order, f)
	return f
}

// put makes a new direction, which takes the place of any with the same name.
func (t *table) put(f *flow, qp uint32) *direction {
	if t.used >= capacity(len(t.slots)) || len(t.directions) > 2*t.used+minSlots {
		t.compact()
	}
	t.lastID++
	h := newDirection(f, qp, t.lastID)
	hash := t.hashOf(f, qp)
	s := t.locate(hash)
	if s.direction == nil {
		t.used++
		t.budgets.directions.add(1)
	}
	*s = slot{hash, h}
	t.directions = append(t.directions, h)
	return h
}

// capacity returns how many directions that many slots may hold. A small table is kept
// sparse, since each collision is a mispredicted branch, and a large one is kept small.
func capacity(slots int) int {
	const small = 1 << 15
	if slots <= small {
		return slots / 8
	}
	return slots / 5 * 4
}

// compact forgets retired directions, and sizes the slots for those that remain.
func (t *table) compact() {
	t.directions = slices.DeleteFunc(t.directions, func(h *direction) bool { return h.has(retired) })
	old := t.slots
	t.budgets.directions.add(len(t.directions) - t.used)
	t.used = len(t.directions)
	size := minSlots
	for 2*capacity(size) < 3*t.used {
		size *= 2
	}
	t.slots = make([]slot, size)
	// Room for all that fit the slots, which append would reach by many small steps.
	t.directions = append(make([]*direction, 0, capacity(size)), t.directions...)
	for _, s := range old {
		if s.direction != nil && !s.direction.has(retired) {
			*t.locate(s.hash) = s
		}
	}
}

// lookUp returns the direction to a queue pair of a flow, or nil.
func (t *table) lookUp(f *flow, qp uint32) *direction { return t.locate(t.hashOf(f, qp)).direction }
