package plots

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/internal/human"
)

// addSpan puts a stretch of time into its connection's account.
func (r *reader) addSpan(states []analyze.State, s analyze.Span) {
	t := r.tracks[half{addrOf(s.Src), addrOf(s.Dst), s.DestQP, s.Tunnel}].Track
	if t == nil || s.To <= s.From || !t.row.Owns(s) {
		return
	}
	if t.Account == nil {
		t.Account = &Band{most: t.cells}
		for _, state := range states {
			t.Account.States = append(t.Account.States, string(state))
		}
	}
	state, from := slices.Index(states, s.State), r.onAxis(s.From)
	// A repair is what a reader zooms in on.
	if (s.State == analyze.StateRecovery || s.State == analyze.StateRNR) && r.pins > 0 && t.Account.pin(state, from) {
		r.pins--
	}
	t.Account.add(state, from, r.onAxis(s.To), 0)
}

// closeAccount gives each cell the first kept frame in it, and says where the lane must differ from the connection's row.
func (t *Track) closeAccount() {
	if t.Account == nil {
		return
	}
	for _, c := range t.Account.Cells {
		i, _ := slices.BinarySearchFunc(t.Packets, c[cellStart], func(p Packet, time int64) int { return cmp.Compare(p.Time, time) })
		if i < len(t.Packets) && t.Packets[i].Time <= c.end() {
			c[cellFrame] = int64(t.Packets[i].Frame)
		}
	}
	// Only the end of an analysis settles how far frames for other hosts filled the link.
	const noticeable = 20 // a twentieth of its life
	shared := t.row.Time.Of(analyze.StateLink) - t.Account.held()[int64(slices.Index(analyze.States(), analyze.StateLink))]
	if shared > t.row.Duration/noticeable {
		t.Account.Label = fmt.Sprintf("frames for other hosts filled the link for %s of it, which its row counts as link", human.Percent(shared, t.row.Duration))
	}
}

// The states of a host of a collective.
const (
	sending = iota
	late    // it kept the others waiting
	waiting // for its input, or for a moment
)

// addSteps gives each host of a collective a lane, at the point on whose clock it was timed. A ring's are in its order.
func (p *Plots) addSteps(c *analyze.Collective) {
	if c == nil || len(p.Points) == 0 {
		return
	}
	members := slices.SortedStableFunc(slices.Values(c.Hosts), func(a, b analyze.Member) int {
		return slices.Index(c.Order, a.Host) - slices.Index(c.Order, b.Host)
	})
	for rank, m := range members {
		at := p.named(m.Source)
		if len(m.Steps) == 0 || len(at) == 0 && len(p.Points) > 1 {
			continue
		}
		point := p.Points[append(at, 0)[0]]
		band := &Band{Label: m.Host.String(), Rank: rank, States: []string{sending: "sending", late: "delaying", waiting: "waiting"}}
		add := func(from, to int64, times [3]int64) {
			cell := Cell{point.onAxis(from), to - from, 0}
			for state, time := range times {
				if time > 0 {
					cell = append(cell, int64(state), time)
				}
			}
			if to > from {
				band.Cells, point.moments[from] = append(band.Cells, cell), append(point.moments[from], cell)
			}
		}
		for _, s := range m.Steps {
			silence, rest := s.FirstSend-s.Start, s.End-s.FirstSend
			first := min(s.Own, silence)
			own := min(s.Own-first, rest)
			input := min(s.Input, rest-own)
			add(s.Start, s.FirstSend, [3]int64{late: first, waiting: silence - first})
			add(s.FirstSend, s.End, [3]int64{sending: rest - own - input, late: own, waiting: input})
		}
		if len(band.Cells) > 0 {
			point.Steps = append(point.Steps, band)
		}
	}
}
