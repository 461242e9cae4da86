package analyze

import (
	"math/bits"
	"math/rand/v2"
	"slices"

	"github.com/roce-pcap/roce-pcap/decode"
	"github.com/roce-pcap/roce-pcap/internal/brief"
	"github.com/roce-pcap/roce-pcap/internal/hashing"
)

// table finds the half that a packet belongs to. It is open-addressed, since a
// Go map keyed on 40 bytes costs as much as all the rest of a packet's analysis.
type table struct {
	directory
	shared *directory // the same, if another goroutine may be reading its slots
	used   int
	halves []*half // in order of first sight; retired ones linger until compact
	flows  map[flowKey]*flow
	order  []*flow
	lastID uint32
}

// directory is the part of a table that leads from a hash to a half.
type directory struct {
	slots []slot // a power of two
	seed  seed
}

type slot struct {
	hash uint64
	half *half
}

const minSlots = 64

func newTable() table {
	return table{directory: directory{make([]slot, minSlots), seed{rand.Uint64(), rand.Uint64()}}, flows: map[flowKey]*flow{}}
}

// seed is random, so that no input can aim for collisions.
type seed struct{ route, qp uint64 }

func (s seed) hash(route uint64, qp uint32) uint64 {
	return hashing.Mix(route^s.route, uint64(qp)^s.qp)
}

func (t *table) hash(src, dst *decode.Addr, tunnel, qp uint32) uint64 {
	return t.seed.hash(brief.RouteOf(src, dst, tunnel), qp)
}

func (t *table) find(p *decode.Packet) *half {
	return t.locate(t.hash(&p.Src, &p.Dst, p.Tunnel, p.DestQP), &p.Src, &p.Dst, p.Tunnel, p.DestQP).half
}

// locate returns the slot that holds a half, or the empty one where it would go.
func (t *table) locate(hash uint64, src, dst *decode.Addr, tunnel, qp uint32) *slot {
	mask := uint64(len(t.slots) - 1)
	for i := hash; ; i++ {
		s := &t.slots[i&mask]
		if s.half == nil || s.hash == hash && s.half.is(src, dst, tunnel, qp) {
			return s
		}
	}
}

func (h *half) is(src, dst *decode.Addr, tunnel, qp uint32) bool {
	k := &h.flow.key
	return h.qp == qp && k.tunnel == tunnel && k.src == *src && k.dst == *dst
}

func (t *table) slotOf(f *flow, qp uint32) (*slot, uint64) {
	hash := t.hash(&f.key.src, &f.key.dst, f.key.tunnel, qp)
	return t.locate(hash, &f.key.src, &f.key.dst, f.key.tunnel, qp), hash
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
	t.order = append(t.order, f)
	return f
}

// share sets shared to a directory that will never change.
func (t *table) share() { t.shared = &directory{t.slots, t.seed} }

// put makes a new half, which takes the place of any with the same name.
func (t *table) put(f *flow, qp uint32) *half {
	if hashing.Room(t.used)*t.used >= len(t.slots) || len(t.halves) > 2*t.used+minSlots {
		t.compact()
	} else if t.shared != nil {
		t.slots, t.shared = slices.Clone(t.slots), nil
	}
	t.lastID++
	h := newHalf(f, qp, t.lastID)
	s, hash := t.slotOf(f, qp)
	if s.half == nil {
		t.used++
	}
	*s = slot{hash, h}
	t.halves = append(t.halves, h)
	return h
}

// compact forgets retired halves, and sizes the slots for those that remain.
func (t *table) compact() {
	t.halves = slices.DeleteFunc(t.halves, func(h *half) bool { return h.has(retired) })
	old := t.slots
	t.used, t.shared = len(t.halves), nil
	t.slots = make([]slot, max(minSlots, 1<<bits.Len(uint(hashing.Room(t.used)*t.used*3/2))))
	mask := uint64(len(t.slots) - 1)
	for _, s := range old {
		if s.half == nil || s.half.has(retired) {
			continue
		}
		i := s.hash
		for t.slots[i&mask].half != nil {
			i++
		}
		t.slots[i&mask] = s
	}
}
