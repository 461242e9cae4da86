package rules

import (
	"fmt"
	"slices"
	"strings"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/internal/finding"
	"github.com/roce-pcap/roce-pcap/internal/human"
)

// QoSMismatch is the ID of this finding.
const QoSMismatch = "qos-mismatch"

func qosMismatchRule() Rule {
	return Rule{
		ID:      QoSMismatch,
		Title:   "Traffic is not in the class that it was meant for",
		Meaning: `Switches choose the queue by DSCP or PCP. RoCE in the wrong queue gets neither PFC nor ECN, and CNPs in the wrong one wait behind the congestion that they report.`,
		Test: `A marking that differs from --expect-dscp, --expect-pcp, --expect-cnp-dscp or --profile. Queue pair 1 is exempt, and an untagged frame has no PCP to be wrong.
A host's traffic class, or its counters for each priority, can show it too.`,
		Next: `Check the sender's traffic class (NCCL_IB_TC and cma_roce_tos take the ToS byte, four times the DSCP). If that is
right, a hop rewrites it: check that each port trusts DSCP, or run compare.`,
		Live: true,
		Checks: []Check{
			perFlow((*judge).qosMismatch),
			fromCounters(countedUnexpectedPriority), perPort(QoSMismatch, setToOtherClass),
		},
	}
}

// wrongMarking says how a class departs from what is expected, with a filter for it.
func (j *judge) wrongMarking(flow *analyze.Flow, c analyze.Class) (how, filter string) {
	want := j.expect.DSCP
	if c.Role == analyze.RoleCNP {
		want = j.expect.CNPDSCP
	}
	var faults []string
	if len(want) > 0 && !slices.Contains(want, int(c.DSCP)) && !flow.V1 {
		faults = append(faults, fmt.Sprintf("DSCP %d in place of %s", c.DSCP, anyOf(want)))
		filter = dscpFilter(flow.Route, c.DSCP)
	}
	if want := j.expect.PCP; len(want) > 0 && isTraffic(c) && c.PCP.Known && !slices.Contains(want, int(c.PCP.Value)) {
		faults = append(faults, fmt.Sprintf("PCP %d in place of %s", c.PCP.Value, anyOf(want)))
		if filter == "" {
			filter = RouteFilter(flow.Route)
		}
	}
	return strings.Join(faults, " and "), filter
}

func (j *judge) qosMismatch(flow *analyze.Flow) *finding.Finding {
	f := finding.Finding{ID: QoSMismatch, Severity: finding.Warning}
	var faults []string
	var frames []noted
	filter := ""
	for _, c := range flow.Classes {
		if !isTraffic(c) && c.Role != analyze.RoleCNP || c.Role == analyze.RoleACK && j.mayBeMRC(flow) {
			continue
		}
		how, matching := j.wrongMarking(flow, c)
		if how == "" {
			continue
		}
		f.Count += c.Frames
		if fault := pluralRole(c.Role) + " with " + how; !slices.Contains(faults, fault) && len(faults) < maxNamed {
			faults, frames = append(faults, fault), append(frames, noted{c.First, fault})
		}
		if filter == "" {
			filter = matching
		}
	}
	if f.Count == 0 {
		return nil
	}
	f.Summary = fmt.Sprintf("%s %s travel in the wrong class: %s.", human.Count(f.Count, "frame"), fromTo(flow.Route), strings.Join(faults, "; "))
	f.Evidence = j.evidence(flow, filter, frames...)
	return new(f)
}
