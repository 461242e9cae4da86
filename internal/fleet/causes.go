package fleet

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"

	"github.com/roce-pcap/roce-pcap/internal/finding"
)

// causeKey keeps the harmless cases of a finding apart from those that raise an alarm.
type causeKey struct {
	id    string
	alarm bool
}

type cause struct {
	worst     finding.Finding
	worstAt   *point
	sightings []sighting
}

// sighting is one report's finding, cut down to whom it concerns and how often it happened.
type sighting struct {
	// about holds the addresses that it names, if any. Otherwise it is about the point's own device.
	about [2]netip.Addr
	point *point
	count uint64
}

func (m *merger) addFindings(p *point, findings []finding.Finding) {
	named := map[string]bool{}
	for _, f := range findings {
		if len(f.Hosts) > 0 {
			named[f.ID] = true
		} else if named[f.ID] && len(f.Evidence.Counters) == 0 {
			continue // it sums up the pairs past the report's limit, which other reports may name
		}
		if f.Severity.Rank() == 0 { // a later release's severity must not pass for harmless
			f.Severity = finding.Warning
		}
		key := causeKey{f.ID, f.Severity != finding.Info}
		c := m.causes[key]
		if c == nil {
			c = &cause{}
			m.causes[key] = c
		}
		if cmp.Or(f.Severity.Rank()-c.worst.Severity.Rank(), cmp.Compare(f.Count, c.worst.Count)) > 0 {
			c.worst, c.worstAt = f, p
		}
		s := sighting{point: p, count: f.Count}
		for i, name := range f.Hosts[:min(len(f.Hosts), len(s.about))] {
			s.about[i], _ = netip.ParseAddr(name) // a name that is no address leaves it zero
		}
		c.sightings = append(c.sightings, s)
	}
}

func (m *merger) groupCauses() {
	for key, c := range m.causes {
		if key.alarm || m.causes[causeKey{key.id, true}] == nil {
			m.Causes = append(m.Causes, m.sumUp(c))
		}
	}
	slices.SortFunc(m.Causes, func(a, b Cause) int {
		return cmp.Or(b.Worst.Severity.Rank()-a.Worst.Severity.Rank(), b.Cases-a.Cases, cmp.Compare(a.Worst.ID, b.Worst.ID))
	})
}

// sumUp counts each case once, as often as the host that saw most of it says.
func (m *merger) sumUp(c *cause) Cause {
	type subject struct {
		about  [2]netip.Addr
		device string
	}
	type witness struct {
		subject
		host *host
	}
	seen, cases := map[witness]uint64{}, map[subject]uint64{}
	weight := map[string]int{}
	var points []*point
	for _, s := range c.sightings {
		w := witness{subject{about: s.about}, s.point.host}
		if !s.about[0].IsValid() {
			w.device = s.point.Name()
		}
		if _, known := cases[w.subject]; !known {
			for _, name := range m.hostsOf(s) {
				weight[name]++
			}
		}
		seen[w] += s.count
		cases[w.subject] = max(cases[w.subject], seen[w])
		points = append(points, s.point)
	}
	sum := Cause{Worst: c.worst, WorstAt: c.worstAt.Source, Cases: len(cases), Reports: filesOf(points)}
	for _, count := range cases {
		sum.Count += count
	}
	sum.Hosts = slices.SortedFunc(maps.Keys(weight), func(a, b string) int { return cmp.Or(weight[b]-weight[a], compareNames(a, b)) })
	return sum
}

func (m *merger) hostsOf(s sighting) []string {
	if !s.about[0].IsValid() {
		return []string{s.point.Host}
	}
	var names []string
	for _, ip := range s.about {
		if a := m.addresses[ip]; a != nil {
			names = append(names, a.host.Name)
		} else if ip.IsValid() {
			names = append(names, ip.String())
		}
	}
	return names
}
