package rules

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/decode"
	"github.com/roce-pcap/roce-pcap/decode/bth"
	"github.com/roce-pcap/roce-pcap/internal/compare"
	"github.com/roce-pcap/roce-pcap/internal/finding"
	"github.com/roce-pcap/roce-pcap/internal/human"
)

// How many of each a finding about a hop names.
const (
	namedOnHop = 4
	hostsOnHop = 16
)

func (d *direction) name() string { return "from " + d.Upstream + " to " + d.Downstream }

// affected holds the flows to which one thing happened in one direction of a hop, the worst first.
type affected struct {
	*direction
	flows []*compare.Flow
	// of says how often it happened to one flow, and count to all, among the sent packets of those flows.
	of          func(*compare.Flow) uint64
	count, sent uint64
	// role, if set, is the only kind of packet that it befell.
	role analyze.Role
}

// affected returns nil if the count is 0 for every flow.
func (d *direction) affected(count func(crossing) uint64) *affected {
	of := func(flow *compare.Flow) uint64 { return count(crossing{d, flow}) }
	hit := &affected{direction: d, of: of}
	for i := range d.Flows {
		if flow := &d.Flows[i]; of(flow) > 0 {
			hit.flows = append(hit.flows, flow)
			hit.count, hit.sent = hit.count+of(flow), hit.sent+flow.Matched+flow.Lost+flow.Unplaced+flow.CaptureMissed
		}
	}
	if hit.count == 0 {
		return nil
	}
	slices.SortStableFunc(hit.flows, func(a, b *compare.Flow) int { return cmp.Compare(of(b), of(a)) })
	return hit
}

// answersOnly reports whether the flows carried nothing but the answers to data that runs the other way.
func (a *affected) answersOnly() bool {
	return a.role == analyze.RoleCNP || !slices.ContainsFunc(a.flows, func(f *compare.Flow) bool {
		data, management := f.Kind(analyze.RoleData), f.Kind(analyze.RoleCM)
		return data.Matched+data.Lost+management.Lost > 0
	})
}

func (a *affected) noun() string {
	cnps := slices.ContainsFunc(a.flows, func(f *compare.Flow) bool { return f.Kind(analyze.RoleCNP) != compare.Kind{Role: analyze.RoleCNP} })
	if a.answersOnly() && !cnps {
		return "ACK"
	}
	return "packet"
}

func (a *affected) whose() string {
	if len(a.flows) == 1 {
		return fmt.Sprintf("that %s sent to %s", a.flows[0].Src, a.flows[0].Dst)
	}
	return "between " + human.Count(len(a.flows), "host pair")
}

// names lists the host pairs, or the connections of the only one.
func (a *affected) names(count func(compare.Connection) uint64) []string {
	if len(a.flows) > 1 {
		pairs := each(a.flows, func(f *compare.Flow) string { return fmt.Sprintf("%s (%s)", f.Name(), human.Number(a.of(f))) })
		return []string{"Host pairs: " + human.List(pairs, namedOnHop) + "."}
	}
	var names []string
	flow := a.flows[0]
	for _, c := range flow.Connections {
		if count(c) > 0 && len(names) < namedOnHop {
			names = append(names, fmt.Sprintf("%#x (%s)", c.DestQP, human.Number(count(c))))
		}
	}
	if len(names) == namedOnHop && flow.Affected > namedOnHop {
		names = append(names, "others")
	}
	if len(names) == 0 {
		return nil
	}
	return []string{"By destination QP: " + human.List(names, len(names)) + "."}
}

// finding starts a warning, with the worst flow's examples of a fate as its evidence.
func (a *affected) finding(id string, fate compare.Fate) *finding.Finding {
	f := &finding.Finding{ID: id, Severity: finding.Warning, Count: a.count, Hop: []string{a.Upstream, a.Downstream}}
	for _, flow := range a.flows {
		pair := hostsOf(flow.Route)
		if a.answersOnly() {
			slices.Reverse(pair)
		}
		if f.Hosts = appendAbsent(f.Hosts, pair...); len(f.Hosts) >= hostsOnHop {
			f.Hosts = f.Hosts[:hostsOnHop]
			break
		}
	}
	f.Evidence = a.examples(a.flows[0], fate, func(role analyze.Role) bool {
		return id == UnexplainedGap || fate != compare.Lost || (role == analyze.RoleCNP) == (id == CNPLost)
	})
	return f
}

// examples cites a flow's first packets of a fate, at both points.
func (d *direction) examples(flow *compare.Flow, fate compare.Fate, wanted func(analyze.Role) bool) finding.Evidence {
	var up, down []noted
	filter := ""
	for _, e := range flow.Examples {
		if e.Fate != fate || !wanted(e.Role) || len(up) == namedOnHop-1 {
			continue
		}
		what := fmt.Sprintf("PSN %d", e.PSN)
		if e.Role == analyze.RoleCNP {
			what = fmt.Sprintf("a CNP to QP %#x", e.DestQP)
		}
		up = append(up, noted{e.Upstream, what + " passes"})
		down = append(down, noted{e.Downstream, what + " " + cmp.Or(arrivals[fate], "is missing")})
		if filter == "" && e.Role == analyze.RoleCNP {
			filter = fmt.Sprintf("%s && infiniband.bth.opcode==%d", RouteFilter(flow.Route), uint8(bth.CNP))
		} else if filter == "" {
			filter = eventFilter(&analyze.Event{Route: flow.Route, DestQP: e.DestQP, PSN: e.PSN})
		}
	}
	return d.cite(flow, filter, up, down)
}

// arrivals words a fate as the downstream point sees it. Packets of any other are missing there. It is never written.
var arrivals = map[compare.Fate]string{
	compare.Reordered: "comes late", compare.Duplicated: "comes again", compare.Corrupted: "has a wrong ICRC", compare.Trimmed: "is trimmed",
}

// cite is evidence at both points. Its filter suits the upstream one, if not both.
func (d *direction) cite(flow *compare.Flow, filter string, up, down []noted) finding.Evidence {
	e := d.up.evidence(d.up.byHosts[flow.Route], filter, up...)
	e.Frames = append(e.Frames, d.down.evidence(nil, "", down...).Frames...)
	return e
}

func (j *pathJudge) hopReordering(hit *affected) *finding.Finding {
	f := hit.finding(Reordering, compare.Reordered)
	f.Summary = fmt.Sprintf("The hop %s delivered %s of %s %s out of order", hit.name(), human.Number(hit.count), human.Count(hit.sent, hit.noun()), hit.whose())
	f.Details = hit.names(func(c compare.Connection) uint64 { return c.Reordered })
	if j.charge(f, hit, analyze.Reordering) {
		f.Summary += ". They were late, not lost."
	} else {
		f.Severity, f.Summary = finding.Info, f.Summary+", at no cost: the receiver accepts that, or a capture reordered them."
	}
	return f
}

// corrupted counts what the hop corrupted of the flow. Where every frame fails and the traffic goes on, the capture path did it.
func (c crossing) corrupted() uint64 {
	if seen := c.down.byHosts[c.flow.Route]; c.flow.Corrupted > 0 && seen != nil && seen.ICRCErrors == seen.ICRCChecked && c.down.wasRewritten(seen) {
		return 0
	}
	return c.flow.Corrupted
}

func (j *pathJudge) hopCorruption(hit *affected) *finding.Finding {
	f := hit.finding(ICRCError, compare.Corrupted)
	f.Summary = fmt.Sprintf("The hop %s corrupted %s of %s %s: their ICRC is right at %s and wrong at %s.",
		hit.name(), human.Number(hit.count), human.Count(hit.sent, hit.noun()), hit.whose(), hit.Upstream, hit.Downstream)
	f.Details = hit.names(func(c compare.Connection) uint64 { return c.Corrupted })
	j.charge(f, hit, analyze.Corrupted)
	f.Next = fmt.Sprintf("Read the CRC and FEC counters of the links %s. If they are clean, suspect a switch's memory, since each link renews the FCS.", hit.name())
	return f
}

func (j *pathJudge) hopTrimming(hit *affected) *finding.Finding {
	f := hit.finding(PacketTrimmed, compare.Trimmed)
	f.Summary = fmt.Sprintf("The hop %s cut the payload off %s of %s %s, in place of dropping them.",
		hit.name(), human.Number(hit.count), human.Count(hit.sent, "packet"), hit.whose())
	j.charge(f, hit, analyze.Trimmed)
	return f
}

func (d *direction) opposite() *compare.Direction {
	if d.forward {
		return &d.hop.Reverse
	}
	return &d.hop.Forward
}

// CountRole writes a number of packets of one role, as "3 data packets" or "1 CNP".
func CountRole(n uint64, role analyze.Role) string {
	switch role {
	case analyze.RoleData:
		return human.Count(n, "data packet")
	case analyze.RoleCM:
		return human.Count(n, "CM message")
	}
	return human.Count(n, strings.ToUpper(string(role)))
}

// marks counts the CE marks that a hop set on a flow's data.
func marks(f *compare.Flow) (n uint64) {
	for _, c := range f.Changes {
		n += c.Packets * one(c.Field == compare.ECN && c.To == decode.CE && c.Role == analyze.RoleData)
	}
	return n
}
