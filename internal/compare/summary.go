package compare

import (
	"cmp"
	"maps"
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

// hopOf sums up the link of a lane, which is to be forward.
func (p *fabric) hopOf(n *lane, rows int) Hop {
	l, back := n.link, p.opposite(n)
	hop := Hop{From: n.from.name, To: n.to.name, Forward: n.direction(rows), Reverse: back.direction(rows)}
	offset, drift := l.fit.offset, l.fit.drift
	if n.up != l.a {
		offset, drift = -offset, -drift/(1+drift)
	}
	const million = 1e6
	if l.fit.twoWay {
		hop.ClockOffset, hop.ClockUncertainty = stats.Some(offset), stats.Some(l.fit.uncertainty)
	}
	if drift != 0 {
		hop.ClockDrift = stats.Some(drift * million)
		hop.DriftUncertainty = stats.Maybe[float64]{Value: l.fit.driftSpread * million, Known: l.fit.twoWay}
	}
	for _, s := range []*survey{n.from, n.to} {
		for _, step := range s.steps {
			hop.ClockSteps = append(hop.ClockSteps, ClockStep{s.name, step.size, step.frame})
		}
	}
	return hop
}

func (n *lane) direction(rows int) Direction {
	d := n.Direction
	d.Upstream, d.Downstream = n.from.name, n.to.name
	d.Delay = n.delay.Distribution()
	d.DelayRelative = n.relative && d.Delay != nil
	if d.Matched > 0 {
		d.WindowStart = stats.Some(n.from.clock.own(n.first.time))
		d.Window = stats.Some(n.last.time - n.first.time)
	}
	d.Counts, d.Flows = Counts{}, []Flow{}
	for _, f := range n.flows {
		if row := f.row(); row.Counts != (Counts{}) || row.Stranded > 0 {
			d.Flows = append(d.Flows, row)
			d.add(row.Counts)
		}
	}
	slices.SortFunc(d.Flows, func(x, y Flow) int {
		return cmp.Or(cmp.Compare(y.Harmed(), x.Harmed()), cmp.Compare(y.Remarked(), x.Remarked()),
			cmp.Compare(y.Matched, x.Matched), x.Compare(y.Route))
	})
	d.Changes = sumChanges(d.Flows)
	d.Pattern.Port, d.Pattern.PortMatched = lostPort(d.Flows)
	d.Flows = cut(d.Flows, rows, &d.OmittedFlows)
	return d
}

func (c *Counts) add(o Counts) {
	*c = Counts{
		c.Matched + o.Matched, c.Lost + o.Lost, c.CaptureMissed + o.CaptureMissed,
		c.OnlyDownstream + o.OnlyDownstream, c.Unplaced + o.Unplaced, c.Reordered + o.Reordered,
		c.Duplicated + o.Duplicated, c.Corrupted + o.Corrupted, c.Trimmed + o.Trimmed, c.DSCPChanged + o.DSCPChanged,
		c.PCPChanged + o.PCPChanged, c.CEMarked + o.CEMarked, c.ECNCleared + o.ECNCleared,
	}
}

func (f *flow) row() Flow {
	row := f.Flow
	for _, role := range []analyze.Role{analyze.RoleData, analyze.RoleACK, analyze.RoleCNP, analyze.RoleCM} {
		kind := Kind{Role: role}
		for c := range classes {
			if c.role() == role {
				kind.Matched, kind.Lost = kind.Matched+f.matchedBy[c], kind.Lost+f.lostBy[c]
			}
		}
		if kind.Matched+kind.Lost > 0 {
			row.Kinds = append(row.Kinds, kind)
			row.Matched, row.Lost = row.Matched+kind.Matched, row.Lost+kind.Lost
		}
	}
	harm := func(c Connection) uint64 { return c.Lost + c.Reordered + c.Corrupted }
	for _, l := range f.legs {
		if h := l.harm; h != nil && h.lost+h.reordered+h.corrupted > 0 {
			row.Connections = append(row.Connections, Connection{l.qp, l.port, l.delivered, h.lost, h.reordered, h.corrupted})
		}
	}
	slices.SortFunc(row.Connections, func(x, y Connection) int {
		return cmp.Or(cmp.Compare(harm(y), harm(x)), cmp.Compare(x.DestQP, y.DestQP))
	})
	row.Affected = uint64(len(row.Connections))
	row.Connections = slices.Clone(row.Connections[:min(len(row.Connections), namedConnections)])
	row.Oversize, row.Ports = f.oversize(), f.ports()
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
		h := l.harm
		if h == nil {
			continue
		}
		limit := int(h.smallest) - headerSpread
		if h.oversize < leastOversize || int(l.largest) >= limit || l.order.arrived < h.firstOversize && int(largest) >= limit {
			continue
		}
		if o == nil {
			o = &Oversize{SmallestLost: int(h.smallest)}
		}
		*o = Oversize{o.Lost + h.oversize, min(o.SmallestLost, int(h.smallest)), max(o.LargestPassed, int(l.largest))}
	}
	return o
}

// ports leaves out the connections whose source port changes.
func (f *flow) ports() []Port {
	byPort := map[uint16][]*leg{}
	for _, l := range f.legs {
		if !l.ports && !l.cnps && l.qp != managementQP && (l.delivered > 0 || l.harm != nil) {
			byPort[l.port] = append(byPort[l.port], l)
		}
	}
	var ports []Port
	for _, number := range slices.Sorted(maps.Keys(byPort)) {
		port := Port{Port: number, From: endless, To: never, FirstLoss: endless}
		var logDelay, timed uint64
		for _, l := range byPort[number] {
			port.Matched, logDelay, timed = port.Matched+l.delivered, logDelay+l.logDelay, timed+l.timed
			port.From, port.To = min(port.From, l.life.from), max(port.To, l.life.to)
			if h := l.harm; h != nil && h.lost > 0 {
				port.Lost, port.Bursts, port.FirstLoss = port.Lost+h.lost, port.Bursts+h.bursts, min(port.FirstLoss, h.firstLoss)
			}
		}
		port.Delay = delayOf(logDelay / max(timed, 1))
		ports = append(ports, port)
	}
	return ports
}

// lostPort returns the one source port that lost packets, if there is one, and the packets that it delivered.
func lostPort(flows []Flow) (port stats.Maybe[uint16], matched uint64) {
	delivered, lost, all := map[uint16]uint64{}, map[uint16]uint64{}, uint64(0)
	for i := range flows {
		all += flows[i].Lost - flows[i].Kind(analyze.RoleCNP).Lost
		for _, p := range flows[i].Ports {
			delivered[p.Port], lost[p.Port] = delivered[p.Port]+p.Matched, lost[p.Port]+p.Lost
		}
	}
	for number, n := range lost {
		if n == all && n > 0 {
			return stats.Some(number), delivered[number]
		}
	}
	return port, 0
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
