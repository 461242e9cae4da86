package plots

import "slices"

// Band says which state something was in, over time. It keeps each stretch exactly until it has
// too many, and then joins neighbours into cells that keep each state's share.
type Band struct {
	Label  string   `json:"label"`
	States []string `json:"states"`
	Cells  []Cell   `json:"cells"`
	// Rank orders the lanes of a collective, whichever points they are at.
	Rank int `json:"rank,omitempty"`

	most  int   // cells
	grain int64 // stretches that fit within this are joined
	// pinned has the starts of the cells that stay exact.
	pinned map[int64]bool
}

// Cell is a start, a length, the first frame, and then pairs of a state's index and its time.
type Cell []int64

const cellStart, cellLength, cellFrame, cellStates = 0, 1, 2, 3

// add takes the next stretch, in order of time.
func (b *Band) add(state int, from, to int64, frame Frame) {
	b.append(Cell{from, to - from, int64(frame), int64(state), to - from})
	// A pinned cell also parts the one that it lies in.
	for len(b.Cells) > max(b.most, 2)+2*len(b.pinned) {
		cells := b.Cells
		span := cells[len(cells)-1].end() - cells[0][cellStart]
		b.Cells, b.grain = cells[:0], max(b.grain+b.grain/2+1, span/int64(len(cells)))
		for _, c := range cells {
			b.append(c)
		}
	}
}

// pin keeps the next stretch exact, and reports whether that takes a cell of its own.
func (b *Band) pin(state int, from int64) bool {
	if n := len(b.Cells); n > 0 && b.Cells[n-1].runsInto(Cell{from, 1, 0, int64(state), 1}) && b.pinned[b.Cells[n-1][cellStart]] {
		return false
	}
	if b.pinned == nil {
		b.pinned = map[int64]bool{}
	}
	b.pinned[from] = true
	return true
}

// held sums the time in each state.
func (b *Band) held() map[int64]int64 {
	times := map[int64]int64{}
	for _, c := range b.Cells {
		for i := cellStates; i < len(c); i += 2 {
			times[c[i]] += c[i+1]
		}
	}
	return times
}

func (c Cell) end() int64 { return c[cellStart] + c[cellLength] }

func (b *Band) append(c Cell) {
	if len(b.Cells) > 0 {
		last := &b.Cells[len(b.Cells)-1]
		free := !b.pinned[c[cellStart]] && !b.pinned[(*last)[cellStart]]
		if free && c.end()-(*last)[cellStart] <= b.grain || last.runsInto(c) {
			last.join(c)
			return
		}
	}
	b.Cells = append(b.Cells, c)
}

// runsInto reports whether two cells are one unbroken stretch of one state.
func (c Cell) runsInto(next Cell) bool {
	pure := func(c Cell) bool { return len(c) == cellStates+2 && c[cellStates+1] == c[cellLength] }
	return pure(c) && pure(next) && c[cellStates] == next[cellStates] && c.end() == next[cellStart]
}

func (c *Cell) join(next Cell) {
	(*c)[cellLength] = max(c.end(), next.end()) - (*c)[cellStart]
	for i := cellStates; i < len(next); i += 2 {
		// States stay in order, so that they stack alike in every cell.
		j := cellStates
		for j < len(*c) && (*c)[j] < next[i] {
			j += 2
		}
		if j == len(*c) || (*c)[j] != next[i] {
			*c = slices.Insert(*c, j, next[i], 0)
		}
		(*c)[j+1] += next[i+1]
	}
}
