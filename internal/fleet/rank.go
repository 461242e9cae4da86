package fleet

import (
	"cmp"
	"slices"
)

const (
	// maxPairs keeps the merged report to a few megabytes.
	maxPairs = 10_000
	// matrixSide is as many hosts as a heat map can label on one page.
	matrixSide = 48
)

func (m *merger) finish() *Result {
	m.nameHosts()
	m.joinViews()
	m.rank()
	m.balanceCNPs()
	m.findIncast()
	m.findSuspects()
	m.findOddMarkings()
	m.groupCauses()
	m.drawMatrix()
	m.chooseNext()
	result := m.Result // a copy, which lets the views go
	return &result
}

// worseFirst orders by one measure, then by all of them in turn.
func worseFirst(by Measure, a, b Counts, aXOFF, bXOFF uint64) int {
	loss, resends := cmp.Compare(b.Faults(), a.Faults()), cmp.Compare(b.Resends, a.Resends)
	marks, pause := cmp.Compare(b.Marks, a.Marks), cmp.Compare(bXOFF, aXOFF)
	first := loss
	switch by {
	case ByResends:
		first = resends
	case ByMarks:
		first = marks
	case ByPause:
		first = pause
	}
	return cmp.Or(first, loss, resends, marks, pause, cmp.Compare(b.Bytes, a.Bytes))
}

func (m *merger) rank() {
	// A capture point that is no end of any flow, and saw no pause, has nothing to be ranked by.
	m.hosts = slices.DeleteFunc(m.hosts, func(h *host) bool { return len(h.Addresses) == 0 && h.XOFF.Value == 0 })
	slices.SortStableFunc(m.hosts, func(a, b *host) int {
		return worseFirst(m.RankedBy, a.Sent.Plus(a.Received), b.Sent.Plus(b.Received), a.XOFF.Value, b.XOFF.Value)
	})
	slices.SortStableFunc(m.pairs, func(a, b *pair) int {
		return worseFirst(m.RankedBy, a.Counts, b.Counts, a.XOFF.Value, b.XOFF.Value)
	})
	m.Hosts = make([]Host, len(m.hosts))
	for i, h := range m.hosts {
		m.Hosts[i] = h.Host
	}
	m.Pairs = make([]Pair, min(len(m.pairs), maxPairs))
	for i := range m.Pairs {
		m.Pairs[i] = m.pairs[i].Pair
	}
	m.OmittedPairs = len(m.pairs) - len(m.Pairs)
}

// drawMatrix takes the ends of the worst pairs, so that a sick host comes with its peers.
func (m *merger) drawMatrix() {
	in := map[*host]bool{}
	for _, p := range m.pairs {
		for _, h := range []*host{p.from, p.to} {
			if len(in) < matrixSide {
				in[h] = true
			}
		}
	}
	m.Matrix = Matrix{Hosts: []string{}, OmittedHosts: len(m.hosts) - len(in), Cells: []Pair{}}
	for h := range in {
		m.Matrix.Hosts = append(m.Matrix.Hosts, h.Name)
	}
	slices.SortFunc(m.Matrix.Hosts, compareNames)
	for _, p := range m.pairs {
		if in[p.from] && in[p.to] {
			m.Matrix.Cells = append(m.Matrix.Cells, p.Pair)
		}
	}
}
