package fleet

import "slices"

const (
	// incastSenders is the least fan-in that counts as many to one. A ring or a tree has two or three.
	incastSenders = 3
	// incastLoad is how many times the usual host's intake a target must receive.
	incastLoad = 2
	// A sender of under 1/minorShare of the largest one's bytes is not part of the load.
	minorShare = 20
)

// findIncast lists the hosts that many send to, that receive far more than is
// usual here, and that show congestion: marks, loss on the way in, or pause.
func (m *merger) findIncast() {
	m.Incast = []Incast{}
	var intakes []uint64
	for _, h := range m.hosts {
		if h.Reports > 0 && len(h.pairs) > 0 {
			intakes = append(intakes, h.Received.Bytes)
		}
	}
	slices.Sort(intakes)
	for _, h := range m.hosts {
		senders, usual := h.heavySenders(), medianWithout(intakes, h)
		congested := h.Received.Marks+h.Received.Losses+h.XOFFSent.Value > 0
		if len(senders) < incastSenders || !congested || h.Received.Bytes/incastLoad < usual {
			continue
		}
		in := Incast{Host: h.Name, Received: h.Received, UsualBytes: usual, XOFFSent: h.XOFFSent.Value}
		var points []*point
		for _, p := range senders {
			in.Senders = append(in.Senders, p.From)
			points = append(points, p.witnesses(func(Counts) bool { return true })...)
		}
		in.Reports = filesOf(points)
		m.Incast, h.incast = append(m.Incast, in), true
	}
}

// medianWithout returns the median of the sorted intakes other than h's own, or 0 if there is no other.
func medianWithout(intakes []uint64, h *host) uint64 {
	n, own := len(intakes), len(intakes)
	if i, found := slices.BinarySearch(intakes, h.Received.Bytes); found && h.Reports > 0 {
		n, own = n-1, i
	}
	switch middle := n / 2; {
	case n == 0:
		return 0
	case middle >= own:
		return intakes[middle+1]
	default:
		return intakes[middle]
	}
}

func (h *host) heavySenders() []*pair {
	var in []*pair
	var largest uint64
	for _, p := range h.pairs {
		if p.to == h && p.data > 0 {
			in, largest = append(in, p), max(largest, p.Bytes)
		}
	}
	return slices.DeleteFunc(in, func(p *pair) bool { return p.Bytes < largest/minorShare })
}
