package compare

import "github.com/roce-pcap/roce-pcap/analyze"

// mark is what a point's analysis said of a RoCE frame, as far as the later passes need it.
type mark uint8

const (
	plain mark = iota
	unselected
	copied   // by the mirror
	cutShort // by a switch that trims
)

func markOf(m analyze.Mark) mark {
	switch {
	case m&analyze.MarkUnselected != 0:
		return unselected
	case m&analyze.MarkCopy != 0:
		return copied
	case m&analyze.MarkTrimmed != 0:
		return cutShort
	}
	return plain
}

const marksPerPage, marksPerByte, markBits = 1 << 14, 4, 2

// marks keeps two bits for each frame, which spares analysing the point again. A page of plain frames takes no room.
type marks struct {
	count uint64
	pages []*[marksPerPage / marksPerByte]uint8
}

func (m *marks) add(mark mark) {
	n := m.count
	if m.count++; mark == plain {
		return
	}
	for uint64(len(m.pages)) <= n/marksPerPage {
		m.pages = append(m.pages, nil)
	}
	page := &m.pages[n/marksPerPage]
	if *page == nil {
		*page = new([marksPerPage / marksPerByte]uint8)
	}
	(*page)[n%marksPerPage/marksPerByte] |= uint8(mark) << (n % marksPerByte * markBits)
}

// at returns the mark of frame n, from 0.
func (m *marks) at(n uint64) mark {
	if n/marksPerPage >= uint64(len(m.pages)) || m.pages[n/marksPerPage] == nil {
		return plain
	}
	return mark(m.pages[n/marksPerPage][n%marksPerPage/marksPerByte] >> (n % marksPerByte * markBits) & (1<<markBits - 1))
}
