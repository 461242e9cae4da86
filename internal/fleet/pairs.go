package fleet

import (
	"cmp"
	"iter"
	"slices"

	"github.com/roce-pcap/roce-pcap/internal/stats"
)

// flow is all the views of one direction between two addresses, and what they come to.
type flow struct {
	views []view
	Counts
}

// pair is the flows from one host to another.
type pair struct {
	Pair
	from, to             *host
	flows                []flow
	cnpsSent, cnpsLanded uint64
}

func (c *Counts) add(o Counts) {
	*c = Counts{
		c.Frames + o.Frames, c.Bytes + o.Bytes,
		c.Losses + o.Losses, c.Timeouts + o.Timeouts, c.Unanswered + o.Unanswered, c.Corrupted + o.Corrupted,
		c.Resends + o.Resends, c.Marks + o.Marks, c.CNPs + o.CNPs,
	}
}

// Plus returns the sum of both.
func (c Counts) Plus(o Counts) Counts {
	c.add(o)
	return c
}

// unite takes in another look at the same traffic. The faults all come from
// one of the two, because the ends may call one event by different names: what
// the receiver sees as corrupted, the sender sees as lost.
func (c *Counts) unite(o Counts) {
	if cmp.Or(cmp.Compare(o.Faults(), c.Faults()), cmp.Compare(o.Corrupted, c.Corrupted)) > 0 {
		c.Losses, c.Timeouts, c.Unanswered, c.Corrupted = o.Losses, o.Timeouts, o.Unanswered, o.Corrupted
	}
	c.Frames, c.Bytes = max(c.Frames, o.Frames), max(c.Bytes, o.Bytes)
	c.Resends, c.Marks, c.CNPs = max(c.Resends, o.Resends), max(c.Marks, o.Marks), max(c.CNPs, o.CNPs)
}

// runs yields each stretch of neighbours that are alike.
func runs[T any](items []T, alike func(a, b *T) bool) iter.Seq[[]T] {
	return func(yield func([]T) bool) {
		for rest := items; len(rest) > 0; {
			n := 1
			for n < len(rest) && alike(&rest[0], &rest[n]) {
				n++
			}
			if !yield(rest[:n]) {
				return
			}
			rest = rest[n:]
		}
	}
}

// countOnce sums up the views of one flow. One host's captures add up if they
// follow one another. Different hosts saw the same packets, and their clocks
// cannot be trusted to say otherwise, so the one that saw most stands for all.
func countOnce(views []view) Counts {
	var total Counts
	for own := range runs(views, func(a, b *view) bool { return a.point.host == b.point.host }) {
		var sum Counts
		for together := range runs(own, func(a, b *view) bool { return a.point.overlaps(b.point) }) {
			var c Counts
			for _, v := range together {
				c.unite(v.Counts)
			}
			sum.add(c)
		}
		total.unite(sum)
	}
	return total
}

func compareViews(a, b view) int {
	if order := cmp.Or(a.src.host.order-b.src.host.order, a.dst.host.order-b.dst.host.order); order != 0 {
		return order
	}
	return cmp.Or(
		a.src.ip.Compare(b.src.ip), a.dst.ip.Compare(b.dst.ip), cmp.Compare(a.tunnel, b.tunnel),
		a.point.host.order-b.point.host.order, cmp.Compare(a.point.start, b.point.start), cmp.Compare(a.point.File, b.point.File),
	)
}

// joinViews turns the views into pairs of hosts, and adds those up for each host and for the fabric.
func (m *merger) joinViews() {
	slices.SortFunc(m.views, compareViews)
	for views := range runs(m.views, func(a, b *view) bool { return a.src.host == b.src.host && a.dst.host == b.dst.host }) {
		p := newPair(views)
		m.pairs = append(m.pairs, p)
		m.Totals.add(p.Counts)
		p.from.Sent.add(p.Counts)
		p.to.Received.add(p.Counts)
		if p.from.pairs = append(p.from.pairs, p); p.from != p.to {
			p.to.pairs = append(p.to.pairs, p)
		}
	}
	for _, h := range m.hosts {
		slices.SortStableFunc(h.pairs, func(a, b *pair) int { return a.other(h).order - b.other(h).order })
		for _, both := range h.byPeer(h) {
			h.Peers++
			if slices.ContainsFunc(both, func(p *pair) bool { return p.Faults() > 0 }) {
				h.BadPeers++
			}
		}
	}
}

func newPair(views []view) *pair {
	p := &pair{from: views[0].src.host, to: views[0].dst.host}
	p.From, p.To = p.from.Name, p.to.Name
	for same := range runs(views, func(a, b *view) bool { return a.src == b.src && a.dst == b.dst && a.tunnel == b.tunnel }) {
		f := flow{same, countOnce(same)}
		p.flows = append(p.flows, f)
		p.add(f.Counts)
	}
	var seen [atReceiver + 1]bool
	counted := map[*point]bool{}
	for _, v := range views {
		seen[v.end] = true
		if v.end == elsewhere || counted[v.point] {
			continue
		}
		counted[v.point] = true
		holding := v.point.xoffSent
		if v.end == atSender {
			holding = v.point.xoff - v.point.xoffSent
		}
		p.XOFF = stats.Some(p.XOFF.Value + holding)
	}
	switch {
	case seen[atSender] && seen[atReceiver]:
		p.SeenAt = "both ends"
	case seen[atSender]:
		p.SeenAt = "sender"
	case seen[atReceiver]:
		p.SeenAt = "receiver"
	default:
		p.SeenAt = "elsewhere"
	}
	return p
}

func (p *pair) other(h *host) *host {
	if p.from == h {
		return p.to
	}
	return p.from
}

// witnesses returns the points that saw the pair's faults.
func (p *pair) witnesses() []*point {
	var points []*point
	for _, f := range p.flows {
		for _, v := range f.views {
			if v.Faults() > 0 {
				points = append(points, v.point)
			}
		}
	}
	return points
}

// byPeer yields each peer but those given, with the one or two directions between it and h.
// A host whose ports talk to each other is its own peer.
func (h *host) byPeer(except ...*host) iter.Seq2[*host, []*pair] {
	return func(yield func(*host, []*pair) bool) {
		for both := range runs(h.pairs, func(a, b **pair) bool { return (*a).other(h) == (*b).other(h) }) {
			if peer := both[0].other(h); !slices.Contains(except, peer) && !yield(peer, both) {
				return
			}
		}
	}
}
