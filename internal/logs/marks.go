package logs

import "encoding/binary"

// A log is searched for all the formats' marks in one pass. Four bytes are looked up at every
// stride-th place, and a mark of gram+stride-1 bytes or more cannot lie between two of them.
const (
	gram     = 4
	stride   = 5
	minMark  = gram + stride - 1
	hashBits = 14
)

// candidate is a mark that holds some four bytes at offset.
type candidate struct {
	mark   string
	offset int
	format int // index into the list of formats
}

// marks finds the phrases that make a line worth parsing.
type marks struct {
	slots      [1 << hashBits]uint8 // index into candidates, whose first entry is empty
	candidates [][]candidate
}

func hashGram(b []byte) uint32 { return binary.LittleEndian.Uint32(b) * 0x9e3779b1 >> (32 - hashBits) }

func newMarks(formats []format) *marks {
	m := &marks{candidates: make([][]candidate, 1)}
	for i := range formats {
		for _, mark := range formats[i].marks {
			if len(mark) < minMark {
				panic("logs: the mark " + mark + " is too short to be found")
			}
			// The end of a mark is rarer than its start, which is often the program's name.
			for offset := len(mark) - minMark; offset+gram <= len(mark); offset++ {
				slot := &m.slots[hashGram([]byte(mark[offset:]))]
				if *slot == 0 {
					// Past 255 lists, slots share them, which costs only time.
					if len(m.candidates) < 256 {
						m.candidates = append(m.candidates, nil)
					}
					*slot = uint8(len(m.candidates) - 1)
				}
				m.candidates[*slot] = append(m.candidates[*slot], candidate{mark, offset, i})
			}
		}
	}
	return m
}

// find returns where a mark starts in the first line of text that has one, and whose it is; or -1.
func (m *marks) find(text []byte) (at, format int) {
	for i := 0; i+gram <= len(text); i += stride {
		slot := m.slots[hashGram(text[i:i+gram])]
		if slot == 0 {
			continue
		}
		for _, c := range m.candidates[slot] {
			start := i - c.offset
			if end := start + len(c.mark); start >= 0 && end <= len(text) && text[start] == c.mark[0] && string(text[start:end]) == c.mark {
				return start, c.format
			}
		}
	}
	return -1, 0
}
