package rules

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/internal/compare"
	"github.com/roce-pcap/roce-pcap/internal/finding"
	"github.com/roce-pcap/roce-pcap/internal/human"
)

// BadPath is the ID of this finding.
const BadPath = "bad-path"

func badPathRule() Rule {
	return Rule{
		ID:    BadPath,
		Title: "One of several paths is bad",
		Meaning: `Switches choose among equal paths by a hash of the UDP source port. Loss or delay that keeps to some ports between
two hosts lies on a link or a switch that only those ports take, and not in the hosts or their own links.`,
		Test: `Loss: some ports lose at least ten times as often as others that were busy at the time, and losses that fell at random
would do so less than once in 1,000 times, whichever ports they picked. It takes six losses, and a burst counts once. Delay: between two points, some
ports' usual delay is three times that of two or more others; from one point, their quickest ACK takes half as long again as the
others' mean and three times their quickest, over 16 ACKs and with no READs. The difference must be 5 us, and the hosts' data all in one class.`,
		Next:   `Find the link that the bad ports hash to and the healthy ones do not, and read its CRC, FEC and discard counters.`,
		Live:   true,
		Checks: []Check{ofPath((*pathJudge).badPaths), perPoint((*judge).badPathsAtOnePoint)},
	}
}

const (
	// lossRatio is how much more often a bad port loses packets than the others.
	lossRatio = 10
	// leastLosses is more than one tangled recovery can pass for.
	leastLosses = 6
	// A slow port's delay is slowRatio times a quick one's, and leastSlowdown more. Each needs leastTimed packets.
	slowRatio, leastSlowdown, leastTimed = 3, int64(5 * time.Microsecond), 16
	// namedPorts is how many ports a sentence lists.
	namedPorts = 16
)

// portLoad is a host pair's traffic from one source port.
type portLoad struct {
	port uint16
	// events counts those of the losses that did not come with another.
	packets, lost, events uint64
	from, to, firstLoss   int64
	// delay is its usual one, and least and most bound that. All are 0 if unknown.
	delay, least, most int64
}

type portLoads map[uint16]*portLoad

func (loads portLoads) of(port uint16, from, to int64) *portLoad {
	if loads[port] == nil {
		loads[port] = &portLoad{port: port, from: from, to: to, firstLoss: math.MaxInt64}
	}
	p := loads[port]
	p.from, p.to = min(p.from, from), max(p.to, to)
	return p
}

func (loads portLoads) sorted(by func(a, b *portLoad) int) []*portLoad {
	return slices.SortedFunc(maps.Values(loads), func(a, b *portLoad) int { return cmp.Or(by(a, b), cmp.Compare(a.port, b.port)) })
}

// lossy returns the ports that the losses keep to and those that they spare, or none if chance explains it.
func (loads portLoads) lossy() (bad, healthy []*portLoad) {
	var began []int64
	for _, p := range loads {
		if p.events > 0 {
			began = append(began, p.firstLoss)
		}
	}
	rate := func(p *portLoad) float64 { return float64(p.events) / float64(max(p.packets, 1)) }
	all := loads.sorted(func(a, b *portLoad) int { return cmp.Compare(rate(b), rate(a)) })
	// A port that was idle whenever another began to lose packets proves nothing.
	slices.Sort(began)
	ports := slices.DeleteFunc(slices.Clone(all), func(p *portLoad) bool {
		next, _ := slices.BinarySearch(began, p.from)
		return p.events == 0 && (next == len(began) || began[next] > p.to)
	})
	var total, some portLoad
	for _, p := range ports {
		total.packets, total.events = total.packets+p.packets, total.events+p.events
	}
	least := math.Log(beyondDoubt)
	for n := 1; n < len(ports) && ports[n-1].events > 0; n++ {
		some.lost += ports[n-1].lost
		some.packets, some.events = some.packets+ports[n-1].packets, some.events+ports[n-1].events
		rest := portLoad{packets: total.packets - some.packets, events: total.events - some.events}
		chance := compare.Chance(some.events, total.events, float64(some.packets)/float64(total.packets))
		// Any n ports would have looked as suspect.
		if log := math.Log(chance) + compare.LogChoose(uint64(len(ports)), uint64(n)); log <= least && min(some.events, some.lost) >= leastLosses && rate(&some) >= lossRatio*rate(&rest) {
			least, bad, healthy = log, all[:n], all[n:]
		}
	}
	// A port whose losses all came with another's is no healthier for that.
	sum := sumOf(bad)
	alike := func(p *portLoad) bool { return p.lost > 0 && lossRatio*p.lost*sum.packets > sum.lost*p.packets }
	bad = slices.Concat(bad, where(healthy, alike))
	if healthy = slices.DeleteFunc(healthy, alike); len(healthy) == 0 {
		return nil, nil
	}
	return bad, healthy
}

// slow returns the ports that are far slower than the others at the same time, and those others.
func (loads portLoads) slow() (bad, healthy []*portLoad) {
	ports := slices.DeleteFunc(loads.sorted(func(a, b *portLoad) int { return cmp.Compare(a.delay, b.delay) }),
		func(p *portLoad) bool { return p.delay == 0 || p.packets < leastTimed })
	for n := 2; n < len(ports); n++ {
		if ports[n].delay < slowRatio*ports[n-1].delay || ports[n].delay-ports[n-1].delay < leastSlowdown {
			continue
		}
		bad = ports[n:]
		healthy = where(ports[:n], func(q *portLoad) bool {
			return slices.ContainsFunc(bad, func(p *portLoad) bool { return 2*(min(p.to, q.to)-max(p.from, q.from)) >= q.to-q.from })
		})
		quickest := slices.MinFunc(bad, func(a, b *portLoad) int { return cmp.Compare(a.least, b.least) })
		if len(healthy) >= 2 && !slices.ContainsFunc(healthy, func(q *portLoad) bool { return 2*quickest.least < 3*q.most }) {
			return bad, healthy
		}
	}
	return nil, nil
}

// sumOf adds up the ports' packets and losses, and takes the mean of their delays.
func sumOf(ports []*portLoad) (all portLoad) {
	for _, p := range ports {
		all.packets, all.lost, all.delay = all.packets+p.packets, all.lost+p.lost, all.delay+p.delay/int64(len(ports))
	}
	return all
}

func portNumbers(ports []*portLoad) (numbers []string) {
	for _, p := range slices.SortedFunc(slices.Values(ports), func(a, b *portLoad) int { return cmp.Compare(a.port, b.port) }) {
		numbers = append(numbers, fmt.Sprint(p.port))
	}
	return numbers
}

// badPath judges one host pair's ports, and returns the bad ones too. what names the delay that they hold.
func badPath(flow *analyze.Flow, loads portLoads, what string) (*finding.Finding, []*portLoad) {
	f := finding.Finding{ID: BadPath, Severity: finding.Warning, Hosts: hostsOf(flow.Route)}
	named := func(ports []*portLoad) string {
		if len(ports) == 1 {
			return "port " + portNumbers(ports)[0]
		}
		return "ports " + human.List(portNumbers(ports), namedPorts)
	}
	bad, healthy := loads.lossy()
	if bad != nil {
		f.Summary = fmt.Sprintf("The loss %s keeps to UDP source %s: %s in %s.", fromTo(flow.Route), named(bad),
			human.Count(sumOf(bad).lost, "loss"), human.Count(sumOf(bad).packets, "packet"))
		f.Details = []string{fmt.Sprintf("Healthy: %s, with %s in %s.", named(healthy),
			human.Count(sumOf(healthy).lost, "loss"), human.Count(sumOf(healthy).packets, "packet"))}
	} else if bad, healthy = loads.slow(); bad != nil && hasOneDataClass(flow) {
		f.Summary = fmt.Sprintf("The traffic %s is slow from UDP source %s: its %s is %s.", fromTo(flow.Route), named(bad), what, human.Duration(sumOf(bad).delay))
		f.Details = []string{fmt.Sprintf("Healthy at the same time: %s, with %s.", named(healthy), human.Duration(sumOf(healthy).delay))}
		f.Next = "Find the link that the slow ports hash to and the healthy ones do not, and check its speed, its load and its pause counters."
	} else {
		return nil, nil
	}
	f.Count = uint64(len(bad))
	f.Evidence.Filter = fmt.Sprintf("%s && udp.srcport in {%s}", RouteFilter(flow.Route), strings.Join(portNumbers(bad[:min(len(bad), namedPorts)]), ", "))
	return new(f), bad
}

// hasOneDataClass is false where connections may differ in their queue, and not in their path.
func hasOneDataClass(flow *analyze.Flow) bool {
	data := where(flow.Classes, func(c analyze.Class) bool { return c.Role == analyze.RoleData })
	return !slices.ContainsFunc(data, func(c analyze.Class) bool { return c.DSCP != data[0].DSCP })
}

// badPaths follows each port along its whole path, and names the hop if the trouble keeps to one.
func (j *pathJudge) badPaths() (found []finding.Finding) {
	for _, d := range j.directions {
		for i := range d.Flows {
			trip := j.journey(d.Flows[i].Route)
			if trip.crossings[0].flow != &d.Flows[i] || len(trip.points) == 0 {
				continue
			}
			p := trip.points[0]
			f, bad := badPath(p.byHosts[trip.route], trip.portLoads(), "usual delay")
			if f == nil {
				continue
			}
			c := trip.worstFor(bad)
			f.Evidence.Frames = c.examples(c.flow, compare.Lost, func(role analyze.Role) bool { return role != analyze.RoleCNP }).Frames
			f.Hop = []string{c.Upstream, c.Downstream}
			found = append(found, *f)
		}
	}
	return found
}

func (t *journey) portLoads() portLoads {
	loads := portLoads{}
	// With one direction, each hop's delay is above its own least, and parallel hops cannot be held against each other.
	timed := len(t.crossings) == 1 || !slices.ContainsFunc(t.crossings, func(c crossing) bool { return c.DelayRelative })
	for _, c := range t.crossings {
		for _, port := range c.flow.Ports {
			p := loads.of(port.Port, port.From, port.To)
			if p.packets = max(p.packets, port.Matched+port.Lost); c.dropped()+oversized(c.flow) > 0 {
				p.lost += port.Lost
				p.events, p.firstLoss = p.events+max(port.Bursts, one(port.Lost > 0)), min(p.firstLoss, port.FirstLoss)
			}
			if timed {
				p.delay += port.Delay
				p.least, p.most = p.delay, p.delay
			}
		}
	}
	return loads
}

// worstFor returns the hop on which some ports lose most, or else take longest.
func (t *journey) worstFor(bad []*portLoad) crossing {
	harm := func(c crossing) (lost uint64, delay int64) {
		for _, port := range c.flow.Ports {
			if slices.ContainsFunc(bad, func(p *portLoad) bool { return p.port == port.Port }) {
				lost, delay = lost+port.Lost*one(c.dropped()+oversized(c.flow) > 0), max(delay, port.Delay)
			}
		}
		return lost, delay
	}
	return slices.MaxFunc(t.crossings, func(a, b crossing) int {
		lostA, delayA := harm(a)
		lostB, delayB := harm(b)
		return cmp.Or(cmp.Compare(lostA, lostB), cmp.Compare(delayA, delayB))
	})
}

// badPathsAtOnePoint goes by each connection's losses and ACKs. In a comparison it takes only the losses that no hop has settled.
func (j *judge) badPathsAtOnePoint() []finding.Finding {
	type routePort struct {
		analyze.Route
		port uint16
	}
	byRoute, began := map[analyze.Route]portLoads{}, map[routePort]int64{}
	reads := map[analyze.Route]bool{} // an answer then waits behind its own connection's READ data
	for i := range j.Connections {
		if c := &j.Connections[i]; c.Reads > 0 {
			reads[c.Route] = true
		}
	}
	for _, e := range slices.Backward(j.Events) {
		if e.Kind == analyze.Loss {
			began[routePort{e.Route, e.SrcPort}] = e.Time
		}
	}
	for i := range j.Connections {
		c := &j.Connections[i]
		flow, trip := j.flows[c.Route], j.path.journey(c.Route)
		if flow == nil || c.SrcPort == 0 || j.Capture.Excerpt || trip.explained() || trip.isAside(j.self) {
			continue
		}
		if byRoute[c.Route] == nil {
			byRoute[c.Route] = portLoads{}
		}
		p := byRoute[c.Route].of(c.SrcPort, c.Start, c.Start+c.Duration)
		p.packets += c.Frames - min(c.ResentRequests+c.ResentResponses, c.Frames)
		// What passes for loss on one connection may show as a timeout or a late packet on another.
		troubles := c.Incidents[analyze.Loss] + c.Incidents[analyze.Timeout] + c.Incidents[analyze.Reordering]
		if tally := flow.Incidents[analyze.Loss]; tally != nil && troubles > 0 {
			p.lost += c.Incidents[analyze.Loss]
			p.events, p.firstLoss = p.events+troubles, cmp.Or(began[routePort{c.Route, c.SrcPort}], tally.First.Time)
		}
		if wait := c.ACKLatency; wait.Count >= leastTimed && !reads[c.Route] && len(j.path.points) == 0 && (p.delay == 0 || wait.Min < p.delay) {
			p.delay, p.least, p.most = wait.Min, wait.Min, wait.Mean()
		}
	}
	return checkEach(j.Flows, func(flow *analyze.Flow) *finding.Finding {
		f, _ := badPath(flow, byRoute[flow.Route], "quickest ACK")
		if tally := flow.Incidents[analyze.Loss]; f != nil && tally != nil {
			f.Evidence.Frames = j.tallyEvidence(flow, tally).Frames
		}
		return f
	})
}
