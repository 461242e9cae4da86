package compare

import (
	"iter"

	"github.com/roce-pcap/roce-pcap/internal/hashing"
	"github.com/roce-pcap/roce-pcap/internal/prefetch"
)

// table maps a halfID, which is already a hash, to a value that it holds in
// place. Every packet looks one up in each pass, and with a thousand
// connections this takes one cache miss where a Go map of pointers takes three.
type table[T any] struct {
	slots []slot[T]
	count int
}

// slot is free if its id is 0, which no halfID is.
type slot[T any] struct {
	id    uint64
	value T
}

// find returns nil if id is not there. The pointer lasts until the next add.
func (t *table[T]) find(id uint64) *T {
	if t.count == 0 {
		return nil
	}
	if s := t.locate(id); s.id != 0 {
		return &s.value
	}
	return nil
}

const slotsAtOnce = 32

// askFor prefetches the slots of up to slotsAtOnce ids. t may be nil.
func (t *table[T]) askFor(ids []uint64) {
	if t == nil || t.count == 0 {
		return
	}
	var wanted [slotsAtOnce]*slot[T]
	slots := t.slots
	for i, id := range ids[:min(len(ids), slotsAtOnce)] {
		wanted[i] = &slots[id>>1&uint64(len(slots)-1)]
	}
	prefetch.Each(wanted[:len(ids)], 0)
}

func (t *table[T]) locate(id uint64) *slot[T] {
	mask := uint64(len(t.slots) - 1)
	for at := id >> 1; ; at++ {
		if s := &t.slots[at&mask]; s.id == id || s.id == 0 {
			return s
		}
	}
}

// add wants an id that is not there.
func (t *table[T]) add(id uint64, value T) *T {
	if t.count++; t.count*hashing.Room(t.count) > len(t.slots) {
		old := t.slots
		t.slots = make([]slot[T], max(2*len(old), 16))
		for _, s := range old {
			if s.id != 0 {
				*t.locate(s.id) = s
			}
		}
	}
	s := t.locate(id)
	*s = slot[T]{id, value}
	return &s.value
}

func (t *table[T]) all() iter.Seq2[uint64, *T] {
	return func(yield func(uint64, *T) bool) {
		for i := range t.slots {
			if s := &t.slots[i]; s.id != 0 && !yield(s.id, &s.value) {
				return
			}
		}
	}
}
