package rules

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/internal/compare"
	"github.com/roce-pcap/roce-pcap/internal/finding"
	"github.com/roce-pcap/roce-pcap/internal/human"
)

// DSCPRemarked is the ID of this finding.
const DSCPRemarked = "dscp-remarked"

func dscpRemarkedRule() Rule {
	return Rule{
		ID:    DSCPRemarked,
		Title: "A hop rewrites the DSCP",
		Meaning: "Switches choose the queue by DSCP. Past this hop the packets may travel in a lossy queue " +
			"with no PFC or ECN, and CNPs may wait behind the data that they should slow.",
		Test: "The same packet carries one DSCP at one point and another at the next. " +
			"A packet that the hop trimmed is not counted.",
		Next:   "Check the trust mode (it should be DSCP, or L3) and the rewrite policy of the ports on this hop.",
		Checks: []Check{remarked(DSCPRemarked, "rewrote the DSCP of", compare.DSCP, func(c compare.Counts) uint64 { return c.DSCPChanged })},
	}
}

// PCPRemarked is the ID of this finding.
const PCPRemarked = "pcp-remarked"

func pcpRemarkedRule() Rule {
	return Rule{
		ID:    PCPRemarked,
		Title: "A hop rewrites the VLAN priority",
		Meaning: "Where switches trust the VLAN priority, it chooses the queue and the PFC class. " +
			"Past this hop the packets may no longer be lossless.",
		Test: "The same packet is tagged at both points, with different priorities. " +
			"A tag that is added or removed is not a change, and a packet that the hop trimmed is not counted.",
		Next:   "Check the priority maps and the egress rewrite policy of the ports on this hop.",
		Checks: []Check{remarked(PCPRemarked, "rewrote the VLAN priority of", compare.PCP, func(c compare.Counts) uint64 { return c.PCPChanged })},
	}
}

// ECNCleared is the ID of this finding.
const ECNCleared = "ecn-cleared"

func ecnClearedRule() Rule {
	return Rule{
		ID:    ECNCleared,
		Title: "A hop clears the ECN bits",
		Meaning: "A packet that is no longer ECN-capable is dropped or paused where it would have been marked, " +
			"and a CE mark that is wiped never draws a CNP. Either way congestion control is blind.",
		Test: "The same packet is ECT or CE at one point and Not-ECT at the next, or CE and then ECT.",
		Next: "Look on this hop for a policy that rewrites the whole ToS byte, " +
			"or a tunnel end that does not copy ECN.",
		Checks: []Check{remarked(ECNCleared, "cleared the ECN bits of", compare.ECN, func(c compare.Counts) uint64 { return c.ECNCleared })},
	}
}

// remarked makes a check for the hops that rewrite a field. To set a CE mark is no rewrite.
func remarked(id, verb string, field compare.Field, count func(compare.Counts) uint64) Check {
	is := func(c compare.Change) bool { return c.Field == field && (field != compare.ECN || c.Clears()) }
	return perHop(func(c crossing) uint64 { return count(c.flow.Counts) }, func(_ *pathJudge, hit *affected) *finding.Finding {
		changes := where(hit.Changes, is)
		slices.SortStableFunc(changes, func(a, b compare.Change) int { return cmp.Compare(b.Packets, a.Packets) })
		texts := each(changes, func(c compare.Change) string { return c.Text() + " on " + CountRole(c.Packets, c.Role) })
		onlyCNPs := len(changes) > 0 && !slices.ContainsFunc(changes, func(c compare.Change) bool { return c.Role != analyze.RoleCNP })
		if onlyCNPs {
			hit.role = analyze.RoleCNP
		}
		f := hit.finding(id, "")
		f.Summary = fmt.Sprintf("The hop %s %s packets %s: %s.", hit.name(), verb, hit.whose(), human.List(texts, namedOnHop))
		if len(hit.flows) > 1 {
			f.Details = hit.names(nil)
		}
		if onlyCNPs && id != ECNCleared {
			f.Details = append(f.Details, "Only CNPs are changed. In a lower class they wait behind the very congestion that they report.")
		}
		if back := hit.opposite(); back.Matched > 0 && count(back.Counts) == 0 {
			f.Details = append(f.Details, "The other direction keeps its marking.")
		}
		if i := slices.IndexFunc(hit.flows[0].Changes, is); i >= 0 {
			flow := hit.flows[0]
			c := flow.Changes[i]
			before, after := c.Values()
			f.Evidence = hit.cite(flow, changeFilter(flow.Route, c), []noted{{c.First.Upstream, before}}, []noted{{c.First.Downstream, "the same packet, now " + after}})
		}
		return f
	})
}

// changeFilter selects the packets that had a change's marking, before it or after.
func changeFilter(r analyze.Route, c compare.Change) string {
	field := "vlan.priority"
	if c.Field != compare.PCP {
		field = trafficClassField(r, string(c.Field))
	}
	return fmt.Sprintf("%s && %s in {%d, %d}", RouteFilter(r), field, c.From, c.To)
}
