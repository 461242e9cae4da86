package fleet

import (
	"cmp"
	"maps"
	"slices"
	"strconv"

	"github.com/roce-pcap/roce-pcap/analyze"
)

// A marking is usual if two hosts or more, and two thirds of all, use it. It is odd if at most a third do.
const minorityOneIn = 3

// The fields of an [OddMarking].
const (
	DataDSCP = "data DSCP"
	DataPCP  = "data PCP"
	DataECN  = "data ECN"
	CNPDSCP  = "CNP DSCP"
)

type marking struct{ field, value string }

// tally counts one address's frames by marking, and keeps a report that shows each.
type tally map[marking]usage

type usage struct {
	frames  uint64
	witness *point
}

func (t *tally) add(classes []analyze.Class, p *point) {
	count := func(field, value string, frames uint64) {
		if *t == nil {
			*t = tally{}
		}
		u := (*t)[marking{field, value}]
		(*t)[marking{field, value}] = usage{u.frames + frames, cmp.Or(u.witness, p)}
	}
	for _, c := range classes {
		switch {
		case c.Trimmed:
		case c.Role == analyze.RoleCNP:
			count(CNPDSCP, strconv.Itoa(int(c.DSCP)), c.Frames)
		case c.Role == analyze.RoleData:
			count(DataDSCP, strconv.Itoa(int(c.DSCP)), c.Frames)
			if c.ECN == 0 {
				count(DataECN, "Not-ECT", c.Frames)
			} else {
				count(DataECN, "ECT", c.Frames)
			}
			if c.PCP.Known { // a capture on a VLAN device shows no tag, which is not a difference
				count(DataPCP, strconv.Itoa(int(c.PCP.Value)), c.Frames)
			}
		}
	}
}

// main returns the value that most frames have in that field.
func (t tally) main(field string) (value string, most usage) {
	for m, u := range t {
		if m.field == field && cmp.Or(cmp.Compare(u.frames, most.frames), cmp.Compare(m.value, value)) > 0 {
			value, most = m.value, u
		}
	}
	return value, most
}

// findOddMarkings compares like with like: what hosts' own captures show them
// sending, and, for hosts with no capture, what arrives from them elsewhere.
func (m *merger) findOddMarkings() {
	m.Markings = []OddMarking{}
	for _, field := range []string{DataDSCP, DataPCP, DataECN, CNPDSCP} {
		for _, asSent := range []bool{true, false} {
			m.Markings = append(m.Markings, m.oddIn(field, asSent)...)
		}
	}
}

// users are the hosts that use one value, and the part of them that may be called odd for it.
type users struct {
	hosts  int
	last   *host
	judged OddMarking
}

func (m *merger) oddIn(field string, asSent bool) []OddMarking {
	byValue, voters := m.usersOf(field, asSent)
	values := slices.SortedFunc(maps.Keys(byValue), func(a, b string) int {
		return cmp.Or(byValue[b].hosts-byValue[a].hosts, compareNames(a, b))
	})
	if len(values) < 2 || (voters-byValue[values[0]].hosts)*minorityOneIn > voters {
		return nil
	}
	var odd []OddMarking
	for _, value := range values[1:] {
		if o := byValue[value].judged; len(o.Hosts) > 0 && byValue[value].hosts*minorityOneIn <= voters {
			odd = append(odd, OddMarking{
				Field: field, Value: value, AtSender: asSent, Usual: values[0], UsualHosts: byValue[values[0]].hosts,
				Hosts: sortedNames(o.Hosts), Devices: sortedNames(o.Devices), Reports: sortedNames(o.Reports),
			})
		}
	}
	return odd
}

func (m *merger) usersOf(field string, asSent bool) (byValue map[string]*users, voters int) {
	byValue = map[string]*users{}
	for _, h := range m.hosts {
		voted := false
		for _, ip := range h.Addresses {
			a := m.addresses[ip]
			value, use := a.sent.main(field)
			judged := asSent || value == ""
			if !asSent {
				value, use = a.seen.main(field)
			}
			if value == "" {
				continue
			}
			if byValue[value] == nil {
				byValue[value] = &users{}
			}
			byValue[value].add(a, use.witness, judged)
			voted = true
		}
		if voted {
			voters++
		}
	}
	return byValue, voters
}

func (u *users) add(a *address, witness *point, judged bool) {
	if u.last != a.host {
		u.hosts, u.last = u.hosts+1, a.host
	}
	if !judged {
		return
	}
	device := a.host.Name
	if a.owner != nil {
		device = a.owner.Name()
	}
	o := &u.judged
	o.Hosts, o.Devices, o.Reports = append(o.Hosts, a.host.Name), append(o.Devices, device), append(o.Reports, witness.File)
}
