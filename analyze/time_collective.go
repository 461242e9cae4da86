package analyze

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"

	"github.com/roce-pcap/roce-pcap/analyze/internal/collective"
)

const maxMembers, maxLanes, maxLaneSteps = 4096, 32, 64

// collectiveOf joins the edges of one capture, which ends at the given time. It returns nil if there are none.
func collectiveOf(carriers []*Flow, flows map[Route]*Flow, end int64) *Collective {
	edges := slices.DeleteFunc(slices.Clone(carriers), func(f *Flow) bool { return f.edge == nil })
	if len(edges) == 0 {
		return nil
	}
	c, inputs := &Collective{}, map[netip.Addr][]*Flow{}
	for _, f := range edges {
		if f.granted {
			f.edge.Finish(end)
		}
		c.Edges = append(c.Edges, Edge{Route: f.Route, Grants: f.edge.Grants, Messages: f.edge.Messages})
		inputs[f.Dst] = append(inputs[f.Dst], f)
	}
	for _, outputs := range groupFlows(edges, func(f *Flow) netip.Addr { return f.Src }) {
		c.Hosts = append(c.Hosts, memberOf(outputs, inputs[outputs[0].Src], flows))
	}
	c.arrange()
	return c
}

func memberOf(outputs, inputs []*Flow, flows map[Route]*Flow) Member {
	var in, out []collective.Seen
	// One host's own capture shows each neighbour with that host alone. Two neighbours show that the host is in view.
	whole := false
	for _, f := range inputs {
		in, whole = append(in, collective.Seen{Edge: f.edge, Transit: f.Pace.ACK.Value}), whole || f.Src != outputs[0].Dst || len(outputs) > 1
	}
	for _, f := range outputs {
		transit := f.Pace.ACK.Value
		if grants := flows[f.Reverse()]; grants != nil && grants.Pace != nil {
			transit += grants.Pace.ACK.Value
		}
		out = append(out, collective.Seen{Edge: f.edge, Transit: transit})
	}
	waits := collective.Judge(out, in, whole)
	m := Member{
		Host: outputs[0].Src, Receiver: outputs[waits.Output].Dst, Whole: whole,
		StepCount: len(waits.Steps), LateWaits: len(waits.Late), Own: waits.Own(), Unfinished: waits.Unfinished,
	}
	if m.LateWaits > 0 {
		m.TypicalWait, m.Since, m.Until = waits.Late[m.LateWaits/2], cited(waits.Since), cited(waits.Send)
	}
	for i, s := range waits.Steps {
		m.Span, m.Input = s.End-waits.Steps[0].Start, m.Input+s.Input
		m.LateSteps += int(one(s.Late))
		if i >= len(waits.Steps)-maxLaneSteps {
			m.Steps = append(m.Steps, Step{Start: s.Start, FirstSend: s.FirstSend, End: s.End, Own: s.Own, Input: s.Input})
		}
	}
	return m
}

// MergeCollectives joins what several captures show of one job, by the name of each. Their clocks
// need not agree: each host's row comes whole from the capture that saw it best. A part may be nil, and so may the result.
func MergeCollectives(parts map[string]*Collective) *Collective {
	edges, hosts := map[Route]Edge{}, map[netip.Addr]Member{}
	for _, name := range slices.Sorted(maps.Keys(parts)) {
		if parts[name] == nil {
			continue
		}
		for _, e := range parts[name].Edges {
			if e.Messages >= edges[e.Route].Messages {
				edges[e.Route] = e
			}
		}
		for _, m := range parts[name].Hosts {
			old, seen := hosts[m.Host]
			if !seen || cmp.Or(cmp.Compare(one(m.Whole), one(old.Whole)), cmp.Compare(m.StepCount, old.StepCount)) > 0 {
				m.Source = name
				hosts[m.Host] = m
			}
		}
	}
	if len(edges) == 0 {
		return nil
	}
	c := &Collective{Edges: slices.Collect(maps.Values(edges)), Hosts: slices.AppendSeq([]Member{}, maps.Values(hosts))}
	c.arrange()
	return c
}

// arrange finds the shape, and sorts and bounds the rows.
func (c *Collective) arrange() {
	slices.SortFunc(c.Edges, func(x, y Edge) int { return x.Compare(y.Route) })
	slices.SortFunc(c.Hosts, func(x, y Member) int { return cmp.Or(cmp.Compare(y.Own, x.Own), x.Host.Compare(y.Host)) })
	c.Shape, c.Order = shapeOf(c.Edges)
	c.Edges, c.Hosts = c.Edges[:min(len(c.Edges), maxMembers)], c.Hosts[:min(len(c.Hosts), maxMembers)]
	for i := maxLanes; i < len(c.Hosts); i++ {
		c.Hosts[i].Steps = nil
	}
}

func shapeOf(edges []Edge) (shape string, order []netip.Addr) {
	next, fed, routes := map[netip.Addr]netip.Addr{}, map[netip.Addr]bool{}, map[Route]bool{}
	for _, e := range edges {
		next[e.Src], fed[e.Dst], routes[e.Route] = e.Dst, true, true
	}
	if len(next) == len(edges) && len(fed) == len(edges) {
		shape, order = "ring", []netip.Addr{edges[0].Src}
		if i := slices.IndexFunc(edges, func(e Edge) bool { return !fed[e.Src] }); i >= 0 {
			shape, order[0] = "chain", edges[i].Src
		}
		for host, ok := next[order[0]]; ok && host != order[0]; host, ok = next[host] {
			order = append(order, host)
		}
		if len(order) == len(edges)+int(one(shape == "chain")) {
			return shape, order
		}
	}
	// NCCL lays two trees over the same hosts, and uses each link of a tree both ways.
	oneWay := func(e Edge) bool { return !routes[e.Reverse()] }
	if links := len(edges) / 2; !slices.ContainsFunc(edges, oneWay) && links <= 2*(len(next)-1) {
		return "tree", nil
	}
	return "mesh", nil
}
