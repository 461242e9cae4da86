package fleet

import "slices"

const (
	// incastSenders is the least fan-in that counts as many to one. In a ring it is one, and in a tree two.
	incastSenders = 3
	// incastLoad is how many times the usual port's intake a target must receive.
	incastLoad = 2
	// A sender of under 1/minorShare of the largest one's bytes is not part of the load.
	minorShare = 20
)

// intake is what one address received. Queues fill port by port, so a host's addresses are judged apart.
type intake struct {
	*address
	Counts
	flows []flow // those with data
}

// findIncast lists the ports that many send to, that receive far more than is
// usual here, and that show congestion: marks, loss on the way in, or pause.
func (m *merger) findIncast() {
	m.Incast = []Incast{}
	intakes := m.intakes()
	var loads []uint64
	for _, in := range intakes {
		if in.reported() {
			loads = append(loads, in.Bytes)
		}
	}
	slices.Sort(loads)
	for _, in := range intakes {
		target := Incast{Host: in.host.Name, Address: in.ip, Received: in.Counts, UsualBytes: in.medianOfOthers(loads)}
		if in.owner != nil {
			target.Device, target.XOFFSent = in.owner.Device, in.owner.xoffSent
		}
		if in.Marks+in.Losses+target.XOFFSent == 0 || in.Bytes/incastLoad < target.UsualBytes {
			continue
		}
		if target.Senders, target.Reports = in.heavySenders(); len(target.Senders) >= incastSenders {
			m.Incast, in.incast = append(m.Incast, target), true
		}
	}
}

// intakes lists the addresses that received anything, those of the worst pairs first.
func (m *merger) intakes() []*intake {
	var list []*intake
	byAddress := map[*address]*intake{}
	for _, p := range m.pairs {
		for _, f := range p.flows {
			to := f.views[0].dst
			if byAddress[to] == nil {
				byAddress[to] = &intake{address: to}
				list = append(list, byAddress[to])
			}
			in := byAddress[to]
			in.add(f.Counts)
			if slices.ContainsFunc(f.views, func(v view) bool { return v.data > 0 }) {
				in.flows = append(in.flows, f)
			}
		}
	}
	return list
}

// reported says that all that the address received was captured, and not only some peers' part.
func (in *intake) reported() bool { return in.owner != nil && in.owner.frames > 0 }

// medianOfOthers returns the median of the sorted loads other than its own, or 0 if there is no other.
func (in *intake) medianOfOthers(loads []uint64) uint64 {
	middle := len(loads) / 2
	if in.reported() {
		if middle = (len(loads) - 1) / 2; loads[middle] >= in.Bytes { // its own lies in the lower half
			middle++
		}
	}
	if middle == len(loads) {
		return 0
	}
	return loads[middle]
}

func (in *intake) heavySenders() (hosts, reports []string) {
	var largest uint64
	for _, f := range in.flows {
		largest = max(largest, f.Bytes)
	}
	for _, f := range in.flows {
		for _, v := range f.views {
			if f.Bytes >= largest/minorShare {
				hosts, reports = append(hosts, v.src.host.Name), append(reports, v.point.File)
			}
		}
	}
	return sortedNames(hosts), sortedNames(reports)
}
