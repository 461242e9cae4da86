package rules

import (
	"fmt"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/internal/finding"
	"github.com/roce-pcap/roce-pcap/internal/human"
)

// QoSInconsistent is the ID of this finding.
const QoSInconsistent = "qos-inconsistent"

func qosInconsistentRule() Rule {
	return Rule{
		ID:      QoSInconsistent,
		Title:   "Markings disagree with each other",
		Meaning: `There is no standard DSCP for RoCE, so with nothing expected only a disagreement can be pointed out.`,
		Test: `The two directions of a host pair differ, one direction mixes classes, or a tunnel's DSCP is not that of its
contents. It is a warning where one direction falls in the default queue (DSCP 0 to 7, or PCP 0) and the other does not.
The hosts' traffic classes, or their counters for each priority, can show it too.`,
		Next: `Give --expect-dscp or --profile to see which side is wrong, then check that host's traffic class and the trust mode of its ports.`,
		Live: true,
		Checks: []Check{
			perFlow((*judge).qosInconsistent),
			fromCounters(countedMixedPriorities), setToDifferentClasses,
		},
	}
}

// defaultQueue is the priority that cards and switches give a DSCP unless they are told otherwise.
func defaultQueue(dscp uint8) uint8 { return dscp / 8 }

// classDifference names what tells two classes apart, of the markings that nothing is expected of.
// unmarked says that one of them has no marking at all.
func (j *judge) classDifference(a, b *analyze.Class) (first, second string, unmarked bool) {
	switch {
	case defaultQueue(a.DSCP) != defaultQueue(b.DSCP) && len(j.expect.DSCP) == 0:
		return fmt.Sprintf("DSCP %d", a.DSCP), fmt.Sprintf("DSCP %d", b.DSCP), defaultQueue(a.DSCP) == 0 || defaultQueue(b.DSCP) == 0
	case a.PCP.Known && b.PCP.Known && a.PCP != b.PCP && len(j.expect.PCP) == 0:
		return fmt.Sprintf("PCP %d", a.PCP.Value), fmt.Sprintf("PCP %d", b.PCP.Value), a.PCP.Value == 0 || b.PCP.Value == 0
	case a.DSCP != b.DSCP && len(j.expect.DSCP) == 0:
		return fmt.Sprintf("DSCP %d", a.DSCP), fmt.Sprintf("DSCP %d", b.DSCP), false
	}
	return "", "", false
}

func (j *judge) qosInconsistent(flow *analyze.Flow) *finding.Finding {
	reverse := j.flows[flow.Reverse()]
	own, back := usualClass(flow), usualClass(reverse)
	remarked := j.path.journey(flow.Route).sum(crossing.remarked) + j.path.journey(flow.Reverse()).sum(crossing.remarked)
	if own == nil || flow.V1 || j.mayBeMRC(flow) || remarked > 0 {
		return nil
	}
	f := finding.Finding{ID: QoSInconsistent, Severity: finding.Info, Count: own.Frames}
	// A pair of hosts is reported once, on the direction with more frames.
	if back != nil && !reverse.V1 && (flow.Frames > reverse.Frames || flow.Frames == reverse.Frames && flow.Src.Less(flow.Dst)) {
		if there, here, unmarked := j.classDifference(own, back); there != "" {
			f.Severity = severityIf(unmarked, finding.Warning, finding.Info)
			effect := "so the two directions use different queues"
			if defaultQueue(own.DSCP) == defaultQueue(back.DSCP) && (own.PCP == back.PCP || !own.PCP.Known || !back.PCP.Known) {
				effect = "which share a queue unless the DSCP map has been changed"
			}
			f.Summary = fmt.Sprintf("Traffic %s carries %s, and the other way %s, %s.", fromTo(flow.Route), there, here, effect)
			f.Evidence = j.evidence(flow, PairFilter(flow.Route), noted{own.First, there}, noted{back.First, here})
			return new(f)
		}
	}
	for i, c := range flow.Classes {
		if most, some, _ := j.classDifference(own, &flow.Classes[i]); isTraffic(c) && most != "" {
			f.Count = c.Frames
			f.Summary = fmt.Sprintf("Most traffic %s carries %s, but %s of %s carry %s.",
				fromTo(flow.Route), most, human.Count(c.Frames, "frame"), pluralRole(c.Role), some)
			f.Evidence = j.evidence(flow, RouteFilter(flow.Route), noted{own.First, most}, noted{c.First, some})
			return new(f)
		}
	}
	if outer := own.OuterTOS; outer.Known && outer.Value>>2 != own.DSCP {
		f.Summary = fmt.Sprintf("Traffic %s carries DSCP %d, but its tunnel carries DSCP %d, which is what the underlay queues by.",
			fromTo(flow.Route), own.DSCP, outer.Value>>2)
		f.Evidence = j.evidence(flow, RouteFilter(flow.Route), noted{own.First, "inner and outer differ"})
		return new(f)
	}
	return nil
}
