package compare

import (
	"cmp"
	"slices"

	"github.com/roce-pcap/roce-pcap/decode"
)

// describe fills in the points and the hops, in the order of the forward traffic, and returns the points in it.
// given says that the user gave the points' order, and not just a file that holds them.
func (p *fabric) describe(r *Result, given bool, rows int) (inOrder []*survey) {
	var lanes []*lane
	for _, l := range p.links {
		if there, back := p.laneOf[l.a][l.b], p.laneOf[l.b][l.a]; there.Bytes >= back.Bytes && there.Bytes+there.lastLost > 0 {
			lanes = append(lanes, there)
		} else if back.Bytes+back.lastLost > 0 {
			lanes = append(lanes, back)
		}
	}
	if chain := p.chain(lanes); chain != nil {
		kept := !slices.ContainsFunc(chain, func(n *lane) bool { return n.up > n.down })
		var lead int64
		for _, n := range chain {
			lead += int64(n.Bytes) - int64(p.opposite(n).Bytes)
		}
		for i := 0; i < len(chain) && lead < 0 && (!given || !kept); i++ {
			chain[i] = p.opposite(chain[i])
		}
		lanes, r.Reordered = chain, given && !kept
	}
	for _, n := range lanes {
		r.Hops = append(r.Hops, p.hopOf(n, rows))
	}
	order := slices.Concat(Layers(r.Hops)...)
	place := func(name string) uint { return uint(slices.Index(order, name)) } // a point with no hop comes last
	slices.SortStableFunc(r.Hops, func(x, y Hop) int {
		return cmp.Or(cmp.Compare(place(x.From), place(y.From)), cmp.Compare(place(x.To), place(y.To)))
	})
	inOrder = slices.SortedStableFunc(slices.Values(p.points), func(x, y *survey) int {
		return cmp.Compare(place(x.name), place(y.name))
	})
	for _, s := range inOrder {
		point := Place{
			Name: s.name, Result: s.result, Given: s.input.given, By: slices.Concat(s.input.by, s.By),
			Aside: s.aside, Clock: Clock{p.tied[slices.Index(p.points, s)], s.clock}, Origin: s.input.origin,
			Shares: slices.ContainsFunc(p.lanes, func(n *lane) bool { return n.from == s && n.to.input.given != s.input.given }),
		}
		if layout, own := s.input.Layout, slices.Index(s.input.points, s); len(layout.Points) > 1 {
			point.Holds = func() func(*decode.Packet) bool {
				pointOf := layout.Sorter()
				return func(packet *decode.Packet) bool { return pointOf(packet) == own }
			}
		}
		r.Points = append(r.Points, point)
	}
	return inOrder
}

func (p *fabric) opposite(n *lane) *lane { return p.laneOf[n.down][n.up] }

// chain returns the lanes in a row, from the end that was given first, or nil unless traffic passes through each to the next.
func (p *fabric) chain(lanes []*lane) (chain []*lane) {
	leaving := make([][]*lane, len(p.points))
	for _, n := range lanes {
		leaving[n.up], leaving[n.down] = append(leaving[n.up], n), append(leaving[n.down], p.opposite(n))
	}
	at := slices.IndexFunc(leaving, func(out []*lane) bool { return len(out) == 1 })
	if at < 0 {
		return nil
	}
	for n := leaving[at][0]; ; {
		chain = append(chain, n)
		onward := slices.DeleteFunc(slices.Clone(leaving[n.down]), func(next *lane) bool { return next.down == n.up })
		if len(onward) != 1 || !n.through && !p.opposite(onward[0]).through {
			break
		}
		n = onward[0]
	}
	if len(chain) < len(lanes) {
		return nil
	}
	return chain
}

// Layers returns the points of some hops by depth: each comes after all that send it forward traffic.
// Where that runs in a circle, the circle is opened at the point that comes first in the hops.
func Layers(hops []Hop) (layers [][]string) {
	var left []string
	for _, hop := range hops {
		for _, name := range []string{hop.From, hop.To} {
			if !slices.Contains(left, name) {
				left = append(left, name)
			}
		}
	}
	for len(left) > 0 {
		waits := map[string]bool{}
		for _, hop := range hops {
			waits[hop.To] = waits[hop.To] || slices.Contains(left, hop.From)
		}
		layer := slices.DeleteFunc(slices.Clone(left), func(name string) bool { return waits[name] })
		if len(layer) == 0 {
			layer = []string{left[0]}
		}
		left = slices.DeleteFunc(left, func(name string) bool { return slices.Contains(layer, name) })
		layers = append(layers, layer)
	}
	return layers
}
