package rules

import (
	"fmt"
	"slices"
	"strings"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/decode"
	"github.com/roce-pcap/roce-pcap/internal/finding"
	"github.com/roce-pcap/roce-pcap/internal/human"
)

// manyQPs is the fewest queue pairs that could be expected to spread over an ECMP group.
const manyQPs = 8

// anyOf writes numbers as "24 or 26".
func anyOf(values []int) string {
	texts := make([]string, len(values))
	for i, v := range values {
		texts[i] = fmt.Sprint(v)
	}
	return strings.Join(texts, " or ")
}

// isTraffic reports whether a class is data or ACKs as their sender marked them.
func isTraffic(c analyze.Class) bool {
	return (c.Role == analyze.RoleData || c.Role == analyze.RoleACK) && !c.Trimmed
}

func pluralRole(role analyze.Role) string {
	return map[analyze.Role]string{analyze.RoleData: "data", analyze.RoleACK: "ACKs", analyze.RoleCNP: "CNPs"}[role]
}

func dscpFilter(r analyze.Route, dscp uint8) string {
	return fmt.Sprintf("%s && %s==%d", RouteFilter(r), trafficClassField(r, "dscp"), dscp)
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
	f := &finding.Finding{ID: QoSMismatch, Severity: finding.Warning}
	var faults []string
	var frames []noted
	filter := ""
	for _, c := range flow.Classes {
		if !isTraffic(c) && c.Role != analyze.RoleCNP {
			continue
		}
		how, matching := j.wrongMarking(flow, c)
		if how == "" {
			continue
		}
		f.Count += c.Frames
		if fault := pluralRole(c.Role) + " with " + how; !slices.Contains(faults, fault) && len(faults) < maxNotes {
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
	return f
}

// usualClass returns the class of most of a flow's data and ACKs, or nil. The flow may be nil.
func usualClass(flow *analyze.Flow) *analyze.Class {
	if flow == nil {
		return nil
	}
	var usual *analyze.Class
	for i, c := range flow.Classes {
		if isTraffic(c) && (usual == nil || c.Frames > usual.Frames) {
			usual = &flow.Classes[i]
		}
	}
	return usual
}

// classDifference names what tells two classes apart, of the markings that nothing is expected of.
// unmarked says that one of them has no marking at all.
func (j *judge) classDifference(a, b *analyze.Class) (first, second string, unmarked bool) {
	switch {
	case a.DSCP != b.DSCP && len(j.expect.DSCP) == 0:
		return fmt.Sprintf("DSCP %d", a.DSCP), fmt.Sprintf("DSCP %d", b.DSCP), a.DSCP == 0 || b.DSCP == 0
	case a.PCP.Known && b.PCP.Known && a.PCP != b.PCP && len(j.expect.PCP) == 0:
		return fmt.Sprintf("PCP %d", a.PCP.Value), fmt.Sprintf("PCP %d", b.PCP.Value), a.PCP.Value == 0 || b.PCP.Value == 0
	}
	return "", "", false
}

func (j *judge) qosInconsistent(flow *analyze.Flow) *finding.Finding {
	reverse := j.flows[flow.Reverse()]
	own, back := usualClass(flow), usualClass(reverse)
	if own == nil || flow.V1 {
		return nil
	}
	f := &finding.Finding{ID: QoSInconsistent, Severity: finding.Info, Count: own.Frames}
	// A pair of hosts is reported once, on the direction with more frames.
	if back != nil && !reverse.V1 && (flow.Frames > reverse.Frames || flow.Frames == reverse.Frames && flow.Src.Less(flow.Dst)) {
		if there, here, unmarked := j.classDifference(own, back); there != "" {
			f.Severity = severityIf(unmarked, finding.Warning, finding.Info)
			f.Summary = fmt.Sprintf("Traffic %s carries %s, and the other way %s, so the two directions use different queues.", fromTo(flow.Route), there, here)
			f.Evidence = j.evidence(flow, PairFilter(flow.Route), noted{own.First, there}, noted{back.First, here})
			return f
		}
	}
	for i, c := range flow.Classes {
		if most, some, _ := j.classDifference(own, &flow.Classes[i]); isTraffic(c) && most != "" {
			f.Count = c.Frames
			f.Summary = fmt.Sprintf("Most traffic %s carries %s, but %s of %s carry %s.",
				fromTo(flow.Route), most, human.Count(c.Frames, "frame"), pluralRole(c.Role), some)
			f.Evidence = j.evidence(flow, RouteFilter(flow.Route), noted{own.First, most}, noted{c.First, some})
			return f
		}
	}
	if outer := own.OuterTOS; outer.Known && outer.Value>>2 != own.DSCP {
		f.Summary = fmt.Sprintf("Traffic %s carries DSCP %d, but its tunnel carries DSCP %d, which is what the underlay queues by.",
			fromTo(flow.Route), own.DSCP, outer.Value>>2)
		f.Evidence = j.evidence(flow, RouteFilter(flow.Route), noted{own.First, "inner and outer differ"})
		return f
	}
	return nil
}

func (j *judge) dcbxMismatch(flow *analyze.Flow) *finding.Finding {
	c := usualClass(flow)
	if c == nil || c.Role != analyze.RoleData {
		return nil
	}
	// LLDP covers one link. With more than its two ends speaking, only an announcer that the frames name is known to be on it.
	const linkEnds = 2
	for _, d := range j.DCBX {
		if len(j.DCBX) > linkEnds && d.Source != flow.SrcMAC && d.Source != flow.DstMAC {
			continue
		}
		priority, known := d.DSCP[int(c.DSCP)]
		if !known && c.PCP.Known {
			priority, known = int(c.PCP.Value), true
		}
		said := ""
		switch {
		case !known:
		case len(d.PFC) > 0 && !slices.Contains(d.PFC, priority):
			said = "PFC on priority " + anyOf(d.PFC) + " only"
		case len(d.RoCE) > 0 && !slices.Contains(d.RoCE, priority):
			said = "RoCE on priority " + anyOf(d.RoCE)
		}
		if said == "" {
			continue
		}
		// A willing port runs what its peer announces, not what it does itself.
		return &finding.Finding{
			ID: DCBXMismatch, Severity: severityIf(d.Willing, finding.Info, finding.Warning), Count: c.Frames,
			Summary:  fmt.Sprintf("Data %s uses priority %d, but %s announces %s.", fromTo(flow.Route), priority, d.Source, said),
			Evidence: j.evidence(flow, "lldp || ("+RouteFilter(flow.Route)+")", noted{d.Frame, "the announcement"}, noted{c.First, "the data"}),
		}
	}
	return nil
}

func (j *judge) overlayHidesECN(flow *analyze.Flow) *finding.Finding {
	var found *finding.Finding
	for _, c := range flow.Classes {
		if c.Role != analyze.RoleData || !c.OuterTOS.Known {
			continue
		}
		f := &finding.Finding{
			ID: OverlayHidesECN, Severity: finding.Warning, Count: c.Frames,
			Evidence: j.evidence(flow, RouteFilter(flow.Route), noted{c.First, "inner and outer ECN differ"}),
		}
		switch outer := c.OuterTOS.Value & 3; {
		case outer == decode.CE && c.ECN == decode.NotECT:
			f.Summary = fmt.Sprintf("%s %s carry CE on the tunnel and Not-ECT inside. The tunnel's end must drop those (RFC 6040).",
				human.Count(c.Frames, "packet"), fromTo(flow.Route))
			return f
		case outer == decode.NotECT && c.ECN != decode.NotECT && found == nil:
			f.Severity = severityIf(j.expect.ECT || j.underPressure(flow), finding.Warning, finding.Info)
			f.Summary = fmt.Sprintf("Data %s is ECN-capable but its tunnel is not, so the underlay cannot mark it.", fromTo(flow.Route))
			found = f
		}
	}
	return found
}

func (j *judge) sharedSourcePort(flow *analyze.Flow) *finding.Finding {
	if !flow.SharedPort.Known || flow.QueuePairs < manyQPs || flow.Loop == nil {
		return nil
	}
	return &finding.Finding{
		ID: SharedSourcePort, Severity: finding.Info, Count: flow.QueuePairs,
		Summary: fmt.Sprintf("All %s %s use UDP source port %d, so ECMP puts them on one path.",
			human.Count(flow.QueuePairs, "queue pair"), fromTo(flow.Route), flow.SharedPort.Value),
		Evidence: j.evidence(flow, fmt.Sprintf("%s && udp.srcport==%d", RouteFilter(flow.Route), flow.SharedPort.Value), noted{flow.First, "the flow starts"}),
	}
}
