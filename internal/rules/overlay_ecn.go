package rules

import (
	"fmt"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/decode"
	"github.com/roce-pcap/roce-pcap/internal/finding"
	"github.com/roce-pcap/roce-pcap/internal/human"
)

// OverlayHidesECN is the ID of this finding.
const OverlayHidesECN = "overlay-hides-ecn"

func overlayHidesECNRule() Rule {
	return Rule{
		ID:      OverlayHidesECN,
		Title:   "A tunnel hides ECN from the underlay",
		Meaning: `Underlay switches see only the outer header. Under RFC 6040 the tunnel copies the inner ECN field outward, and an outer mark back in.`,
		Test: `ECN-capable data in a tunnel that is Not-ECT: a note, or a warning under --expect-ect or beside loss or pause.
Not-ECT data under an outer CE is always a warning. A mirror's own header is not judged.`,
		Next:   `Set the tunnel ends to copy ECN in both directions, and the DSCP too (uniform mode).`,
		Live:   true,
		Checks: []Check{perFlow((*judge).overlayHidesECN)},
	}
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
