package rules

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strconv"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/internal/finding"
	"github.com/roce-pcap/roce-pcap/internal/human"
	"github.com/roce-pcap/roce-pcap/internal/logs"
	"github.com/roce-pcap/roce-pcap/internal/settings"
)

// marking is a DSCP that RoCE carries, and how that is known.
type marking struct {
	dscp int
	// by completes "DSCP N, ...".
	by    string
	proof *settings.Setting
	// frames show it in a capture, and pcp is their VLAN priority, or -1.
	frames []finding.Frame
	pcp    int
}

func (m marking) String() string { return fmt.Sprintf("DSCP %d, %s,", m.dscp, m.by) }

// setup is what all the inputs together say of how RoCE is meant to travel.
type setup struct {
	facts *Facts
	// sent holds the markings in the captures by sender, and set those that hosts are set to give.
	sent     map[netip.Addr][]marking
	captured []marking
	set      map[*settings.Host][]marking
	anySet   []marking
	// pausing is some port's PFC setting that is on, and paused says that a capture holds PFC frames.
	pausing *settings.Setting
	paused  bool
	// failed says that a log has a request or a connection that got no answer.
	failed bool
	// lossless holds the hosts and switches with a port that has PFC, and switchPorts one such switch port of each kind.
	lossless    map[*settings.Host]bool
	switchPorts []*settings.Port
}

// minClassShare is the least part of a flow's frames that makes a marking its own, and not a stray's.
const minClassShare = 0.05

func newSetup(facts *Facts) *setup {
	s := &setup{facts: facts, sent: map[netip.Addr][]marking{}, set: map[*settings.Host][]marking{}, lossless: map[*settings.Host]bool{}}
	s.failed = facts.Logs != nil && slices.ContainsFunc(facts.Logs.Events, func(e *logs.Event) bool {
		return e.Kind == logs.Connect || blaming(logs.NoAnswer)(e)
	})
	for _, j := range facts.points {
		s.paused = s.paused || j.Totals.PFCFrames > 0
		for i := range j.Flows {
			s.addFlow(j, &j.Flows[i])
		}
	}
	for _, host := range facts.hostsConfigured() {
		for _, port := range host.Ports {
			if !port.CarriesRoCE() {
				continue
			}
			for _, m := range ownMarkings(port) {
				s.set[host], s.anySet = withMarking(s.set[host], m), withMarking(s.anySet, m)
			}
			if pfc := port.Own(settings.PFC, 0); pfc != nil && len(pfc.Values) > 0 {
				if host.Switch && !slices.ContainsFunc(s.switchPorts, func(other *settings.Port) bool { return isLike(port, other) }) {
					s.switchPorts = append(s.switchPorts, port)
				}
				s.pausing, s.lossless[host] = cmp.Or(s.pausing, pfc), true
			}
		}
	}
	return s
}

// isLike reports whether two ports that have PFC have it on the same priorities, and map each DSCP alike.
func isLike(a, b *settings.Port) bool {
	if !slices.Equal(a.Own(settings.PFC, 0).Values, b.Own(settings.PFC, 0).Values) || a.MapsDSCP() != b.MapsDSCP() {
		return false
	}
	for dscp := 0; dscp < 64 && a.MapsDSCP(); dscp++ {
		first, _ := a.Priority(dscp)
		if second, _ := b.Priority(dscp); first != second {
			return false
		}
	}
	return true
}

func (s *setup) addFlow(j *judge, flow *analyze.Flow) {
	for _, class := range flow.Classes {
		if class.Role != analyze.RoleData || class.Trimmed || flow.V1 || float64(class.Frames) < minClassShare*float64(flow.Frames) {
			continue
		}
		m := marking{dscp: int(class.DSCP), by: "which the capture shows", pcp: -1}
		if class.OuterTOS.Known {
			m.dscp = int(class.OuterTOS.Value >> 2)
		}
		if class.PCP.Known {
			m.pcp = int(class.PCP.Value)
		}
		m.frames = j.evidence(flow, "", noted{class.First, "data with DSCP " + strconv.Itoa(m.dscp)}).Frames
		s.sent[flow.Src], s.captured = withMarking(s.sent[flow.Src], m), withMarking(s.captured, m)
		s.sent[flow.Dst] = withMarking(s.sent[flow.Dst], m) // it has to be lossless into the receiver, too
	}
}

func withMarking(all []marking, m marking) []marking {
	if slices.ContainsFunc(all, func(other marking) bool { return other.dscp == m.dscp && other.pcp == m.pcp }) {
		return all
	}
	return append(all, m)
}

// ownMarkings returns what a port is set to give. A forced class overrides the others, and the CM's default of 0 says nothing.
func ownMarkings(port *settings.Port) []marking {
	var all []marking
	for _, name := range []settings.Name{settings.TrafficClass, settings.ProgramToS, settings.CMToS} {
		tos := port.Own(name, 0)
		if tos == nil || tos.Value() < 0 || name == settings.CMToS && tos.Value() == 0 ||
			name == settings.ProgramToS && slices.ContainsFunc(port.Host.Ports, forcesClass) {
			continue
		}
		source := cmp.Or(tos.Text, map[settings.Name]string{settings.TrafficClass: "traffic class", settings.CMToS: "the RDMA CM's ToS"}[name])
		all = append(all, marking{dscp: tos.Value() >> 2, by: fmt.Sprintf("from %s %d", source, tos.Value()), proof: tos, pcp: -1})
		if name == settings.TrafficClass {
			break
		}
	}
	return all
}

func forcesClass(port *settings.Port) bool { return port.Own(settings.TrafficClass, 0) != nil }

// seenAt returns the markings that the captures show at a port.
func (s *setup) seenAt(port *settings.Port) (seen []marking) {
	addresses := port.Addresses()
	if len(addresses) == 0 {
		addresses = s.facts.directory().addresses[port.Host.Name]
	}
	if len(addresses) == 0 || port.Host.Switch {
		return s.captured
	}
	for _, a := range addresses {
		for _, m := range s.sent[a] {
			seen = withMarking(seen, m)
		}
	}
	return seen
}

// markings returns those of the RoCE at a port, from the best source that has any:
// the packets, the port's own settings, its host's, the profile, and then other hosts'.
func (s *setup) markings(port *settings.Port) []marking {
	expected := each(s.facts.Expect.DSCP, func(dscp int) marking { return marking{dscp: dscp, by: "which is expected of RoCE", pcp: -1} })
	ofHost := s.set[port.Host]
	if port.Netdev != "" { // then its RDMA device is known, and another's class is not its own
		ofHost = where(ofHost, func(m marking) bool { return m.proof.Device == "" })
	}
	for _, source := range [][]marking{s.seenAt(port), ownMarkings(port), ofHost, expected} {
		if len(source) > 0 {
			return source
		}
	}
	if port.Host.Switch {
		return s.anySet
	}
	return nil
}

// priorityOf follows a marking to its priority at a port. Where the port's map is not shown, the expected priority stands in.
func (s *setup) priorityOf(port *settings.Port, m marking) (priority int, proof *settings.Setting, known bool) {
	if trust := port.IgnoresDSCP(); trust != nil {
		return m.pcp, trust, m.pcp >= 0 && trust.Text != "port"
	}
	if priority, proof = port.Priority(m.dscp); proof != nil {
		return priority, proof, true
	}
	if x := s.facts.Expect; len(x.PCP) == 1 && !port.MapsDSCP() && (len(x.DSCP) == 0 || slices.Contains(x.DSCP, m.dscp)) {
		return x.PCP[0], nil, true
	}
	return 0, nil, false
}

// priorities returns those that RoCE is known or expected to have at a port.
func (s *setup) priorities(port *settings.Port) []int {
	var all []int
	for _, m := range s.markings(port) {
		if priority, _, known := s.priorityOf(port, m); known && !slices.Contains(all, priority) {
			all = append(all, priority)
		}
	}
	if all == nil {
		return s.facts.Expect.PCP
	}
	return all
}

// mayBeIdle reports whether a port is listed only because its command lists all, with nothing to show that RoCE uses it.
func (s *setup) mayBeIdle(port *settings.Port, listed *settings.Setting) bool {
	isRecorded := listed.Line == 0
	return len(port.Host.Ports) > 1 && (port.Host.Switch || isRecorded) && !forcesClass(port) && (len(port.Addresses()) == 0 || len(s.seenAt(port)) == 0)
}

// prioritiesText writes "priority 3" or "priorities 3 and 4".
func prioritiesText(priorities []int) string {
	switch len(priorities) {
	case 0:
		return "no priority"
	case 1:
		return "priority " + allOf(priorities)
	}
	return "priorities " + human.List(each(priorities, strconv.Itoa), 8)
}
