package rules

import (
	"fmt"
	"slices"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/internal/finding"
)

// DCBXMismatch is the ID of this finding.
const DCBXMismatch = "dcbx-mismatch"

func dcbxMismatchRule() Rule {
	return Rule{
		ID:      DCBXMismatch,
		Title:   "Traffic does not use the priority that LLDP announces",
		Meaning: `The port protects one priority with PFC, and the data travels on another.`,
		Test:    `The data's priority, from its tag or an announced DSCP map, is not among those announced for PFC or for RoCE. From a willing port it is a note.`,
		Next:    `Make the host's priority map agree with the switch's (mlnx_qos or 'dcb app show'), or let the host accept the switch's settings.`,
		Live:    true,
		Checks:  []Check{perFlow((*judge).dcbxMismatch)},
	}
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
