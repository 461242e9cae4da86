package compare

import "github.com/roce-pcap/roce-pcap/internal/hashing"

// table maps a half's ID, which is already a hash, to an index. Every packet looks
// one up in each pass, and a Go map would hash it again.
type table struct {
	slots []slot
	count int
}

// slot is free if its id is 0, which no half's is.
type slot struct {
	id    uint64
	index int32
}

func (t *table) find(id uint64) (index int32, found bool) {
	if t.count == 0 {
		return 0, false
	}
	s := t.locate(id)
	return s.index, s.id != 0
}

func (t *table) locate(id uint64) *slot {
	mask := uint64(len(t.slots) - 1)
	for at := id >> 1; ; at++ {
		if s := &t.slots[at&mask]; s.id == id || s.id == 0 {
			return s
		}
	}
}

// set wants an id that is not there.
func (t *table) set(id uint64, index int32) {
	if t.count++; t.count*hashing.Room(t.count) > len(t.slots) {
		old := t.slots
		t.slots = make([]slot, max(2*len(old), 16))
		for _, s := range old {
			if s.id != 0 {
				*t.locate(s.id) = s
			}
		}
	}
	*t.locate(id) = slot{id, index}
}
