package compare

import (
	"cmp"
	"slices"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/internal/stats"
)

const (
	// namedConnections is how many of a flow's connections are listed.
	namedConnections = 8
	// leastOversize is how many large packets a connection must lose, and deliver none, to show a size limit.
	leastOversize = 3
	// headerSpread is how much headers alone make packets differ, in bytes. Payload sizes differ by more.
	headerSpread = 64
)

// hops sums up the neighbours' links, and the others that carried anything.
func (p *path) hops(rows int) (hops, bypasses []Hop) {
	for _, l := range p.links {
		hop := p.hopOf(l, rows)
		if l.b == l.a+1 {
			hops = append(hops, hop)
		} else if hop.Shared() {
			bypasses = append(bypasses, hop)
		}
	}
	return hops, bypasses
}

func (p *path) hopOf(l *link, rows int) Hop {
	a, b := p.points[l.a], p.points[l.b]
	hop := Hop{From: a.name, To: b.name, Forward: p.directionOf(l.lanes[0], rows), Reverse: p.directionOf(l.lanes[1], rows)}
	const million = 1e6
	if l.fit.twoWay {
		hop.ClockOffset, hop.ClockUncertainty = stats.Some(l.fit.offset), stats.Some(l.fit.uncertainty)
	}
	if l.fit.drift != 0 {
		hop.ClockDrift = stats.Some(l.fit.drift * million)
		hop.DriftUncertainty = stats.Maybe[float64]{Value: l.fit.driftSpread * million, Known: l.fit.twoWay}
	}
	for _, s := range []*survey{a, b} {
		for _, step := range s.steps {
			hop.ClockSteps = append(hop.ClockSteps, ClockStep{s.name, step.size, refOf(step.frame)})
		}
	}
	return hop
}

func (p *path) directionOf(n *lane, rows int) Direction {
	d := n.Direction
	up := p.points[n.up]
	d.Upstream, d.Downstream = up.name, p.points[n.down].name
	d.Delay = n.delay.Distribution()
	d.DelayRelative = n.relative && d.Delay != nil
	if d.Matched > 0 {
		d.WindowStart = stats.Some(up.clock.own(n.first.time))
		d.Window = stats.Some(n.last.time - n.first.time)
	}
	d.Counts, d.Flows = Counts{}, []Flow{}
	for _, f := range n.flows {
		if row := f.row(); row.Matched+row.Lost+row.CaptureMissed+row.Stranded > 0 {
			d.Flows = append(d.Flows, row)
			d.add(row.Counts)
		}
	}
	slices.SortFunc(d.Flows, func(x, y Flow) int {
		return cmp.Or(cmp.Compare(y.Harmed(), x.Harmed()), cmp.Compare(y.Remarked(), x.Remarked()),
			cmp.Compare(y.Matched, x.Matched), x.Src.Compare(y.Src), x.Dst.Compare(y.Dst))
	})
	d.Changes = sumChanges(d.Flows)
	d.Pattern.Port, d.Pattern.PortMatched = n.lostPort()
	d.Flows = cut(d.Flows, rows, &d.OmittedFlows)
	return d
}

func (c *Counts) add(o Counts) {
	*c = Counts{
		c.Matched + o.Matched, c.Lost + o.Lost, c.CaptureMissed + o.CaptureMissed, c.Reordered + o.Reordered,
		c.Duplicated + o.Duplicated, c.Corrupted + o.Corrupted, c.Trimmed + o.Trimmed, c.DSCPChanged + o.DSCPChanged,
		c.PCPChanged + o.PCPChanged, c.CEMarked + o.CEMarked, c.ECNCleared + o.ECNCleared,
	}
}

func (f *flow) row() Flow {
	row, matchedBy := f.Flow, f.matchedBy
	for _, l := range f.legs {
		matchedBy[request] += l.sequenced // which is in the same role as readData
		matchedBy[acknowledgement] += l.Matched - l.sequenced
	}
	matchedBy[acknowledgement] -= matchedBy[datagram] + matchedBy[management]
	for _, role := range []analyze.Role{analyze.RoleData, analyze.RoleACK, analyze.RoleCNP, analyze.RoleCM} {
		kind := Kind{Role: role}
		for c := range classes {
			if c.role() == role {
				kind.Matched, kind.Lost = kind.Matched+matchedBy[c], kind.Lost+f.lostBy[c]
			}
		}
		if kind.Matched+kind.Lost > 0 {
			row.Kinds = append(row.Kinds, kind)
			row.Matched, row.Lost = row.Matched+kind.Matched, row.Lost+kind.Lost
		}
	}
	harm := func(c Connection) uint64 { return c.Lost + c.Reordered + c.Corrupted }
	for _, l := range f.legs {
		if harm(l.Connection) > 0 {
			row.Connections = append(row.Connections, l.Connection)
		}
	}
	slices.SortFunc(row.Connections, func(x, y Connection) int {
		return cmp.Or(cmp.Compare(harm(y), harm(x)), cmp.Compare(x.DestQP, y.DestQP))
	})
	row.Affected = uint64(len(row.Connections))
	row.Connections = slices.Clone(row.Connections[:min(len(row.Connections), namedConnections)])
	row.Oversize = f.oversize()
	return row
}

// oversize sums up the connections that lose every large packet. A connection
// that merely died would do so too, so either a small packet of its own must
// have arrived after a large one was lost, or the whole flow delivered no large one.
func (f *flow) oversize() *Oversize {
	var largest uint16
	for _, l := range f.legs {
		largest = max(largest, l.largest)
	}
	var o *Oversize
	for _, l := range f.legs {
		limit := int(l.smallest) - headerSpread
		if l.oversize < leastOversize || int(l.largest) >= limit || l.order.arrived < l.firstOversize && int(largest) >= limit {
			continue
		}
		if o == nil {
			o = &Oversize{SmallestLost: int(l.smallest)}
		}
		*o = Oversize{o.Lost + l.oversize, min(o.SmallestLost, int(l.smallest)), max(o.LargestPassed, int(l.largest))}
	}
	return o
}

// lostPort returns the one source port that lost packets, if there is one, and the packets that it delivered.
func (n *lane) lostPort() (port stats.Maybe[uint16], matched uint64) {
	delivered := map[uint16]uint64{}
	for _, f := range n.flows {
		for _, l := range f.legs {
			delivered[l.SrcPort] += l.Matched
			if l.Lost == 0 {
				continue
			}
			if l.ports || port.Known && port.Value != l.SrcPort {
				return stats.Maybe[uint16]{}, 0
			}
			port = stats.Some(l.SrcPort)
		}
	}
	if !port.Known {
		return port, 0
	}
	return port, delivered[port.Value]
}

// sumChanges also puts each flow's changes in order.
func sumChanges(flows []Flow) []Change {
	order := func(x, y Change) int {
		return cmp.Or(cmp.Compare(x.Field, y.Field), cmp.Compare(x.Role, y.Role), cmp.Compare(x.From, y.From), cmp.Compare(x.To, y.To))
	}
	sum := []Change{}
	for _, f := range flows {
		slices.SortFunc(f.Changes, order)
		for _, c := range f.Changes {
			if at, found := slices.BinarySearchFunc(sum, c, order); found {
				sum[at].Packets += c.Packets
			} else {
				sum = slices.Insert(sum, at, c)
			}
		}
	}
	return sum
}
