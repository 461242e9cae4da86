package fleet

import (
	"cmp"
	"slices"
)

const (
	// sameWindow is how much of the receiver's time, and of its data, the sender's capture must also hold.
	sameWindow = 0.9
	// shortfallCNPs is the fewest CNPs whose absence cannot be put down to the captures' edges.
	shortfallCNPs = 10
	maxShortfalls = 100
)

// balanceCNPs sets the CNPs that left each receiver against those that reached its sender.
func (m *merger) balanceCNPs() {
	b := Balance{Short: []Shortfall{}}
	for _, p := range m.pairs {
		var points []*point
		for _, f := range p.flows {
			if f.Marks+f.CNPs == 0 {
				continue
			}
			b.Flows++
			if sender, receiver := f.ends(); sender != nil {
				b.Covered++
				b.Marks += receiver.Marks
				p.cnpsSent, p.cnpsLanded = p.cnpsSent+receiver.CNPs, p.cnpsLanded+sender.CNPs
				points = append(points, sender.point, receiver.point)
			}
		}
		b.Sent, b.Arrived = b.Sent+p.cnpsSent, b.Arrived+p.cnpsLanded
		if p.losesCNPs() {
			b.Short = append(b.Short, Shortfall{p.From, p.To, p.cnpsSent, p.cnpsLanded, filesOf(points)})
		}
	}
	slices.SortStableFunc(b.Short, func(x, y Shortfall) int { return cmp.Compare(y.Sent-y.Arrived, x.Sent-x.Arrived) })
	b.ShortPairs, b.Short = len(b.Short), b.Short[:min(len(b.Short), maxShortfalls)]
	m.CNP = b
}

func (p *pair) losesCNPs() bool { return p.cnpsSent >= shortfallCNPs && p.cnpsLanded < p.cnpsSent/2 }

// ends returns views from the flow's two ends that can be set against each
// other: the sender's capture ran when the receiver's did, and dropped nothing.
func (f flow) ends() (sender, receiver *view) {
	for i := range f.views {
		s := &f.views[i]
		if s.end != atSender || s.point.lossy {
			continue
		}
		for j := range f.views {
			r := &f.views[j]
			shared := min(s.point.end, r.point.end) - max(s.point.start, r.point.start)
			if r.end == atReceiver && float64(shared) >= sameWindow*float64(r.point.end-r.point.start) &&
				float64(s.data) >= sameWindow*float64(r.data) {
				return s, r
			}
		}
	}
	return nil, nil
}
