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

func (t tally) add(classes []analyze.Class, p *point) {
	count := func(field, value string, frames uint64) {
		u := t[marking{field, value}]
		t[marking{field, value}] = usage{u.frames + frames, cmp.Or(u.witness, p)}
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

func (m *merger) oddIn(field string, asSent bool) []OddMarking {
	voters, users := map[*host]bool{}, map[string]map[*host]bool{}
	judged := map[string]OddMarking{} // by value, the part of its users that may be called odd for it
	for _, a := range m.addresses {
		value, use := a.sent.main(field)
		mayBeOdd := asSent || value == ""
		if !asSent {
			value, use = a.seen.main(field)
		}
		if value == "" {
			continue
		}
		if users[value] == nil {
			users[value] = map[*host]bool{}
		}
		voters[a.host], users[value][a.host] = true, true
		if mayBeOdd {
			o, device := judged[value], a.host.Name
			if a.owner != nil {
				device = a.owner.Name()
			}
			o.Hosts, o.Devices, o.Reports = append(o.Hosts, a.host.Name), append(o.Devices, device), append(o.Reports, use.witness.File)
			judged[value] = o
		}
	}
	values := slices.SortedFunc(maps.Keys(users), func(a, b string) int {
		return cmp.Or(len(users[b])-len(users[a]), compareNames(a, b))
	})
	if len(values) < 2 || (len(voters)-len(users[values[0]]))*minorityOneIn > len(voters) {
		return nil
	}
	var odd []OddMarking
	for _, value := range values[1:] {
		if o, known := judged[value]; known && len(users[value])*minorityOneIn <= len(voters) {
			odd = append(odd, OddMarking{
				Field: field, Value: value, AtSender: asSent, Usual: values[0], UsualHosts: len(users[values[0]]),
				Hosts: sortedNames(o.Hosts), Devices: sortedNames(o.Devices), Reports: sortedNames(o.Reports),
			})
		}
	}
	return odd
}
