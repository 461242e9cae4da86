package rules

import (
	"fmt"
	"slices"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/internal/finding"
	"github.com/roce-pcap/roce-pcap/internal/human"
)

// NotECT is the ID of this finding.
const NotECT = "not-ect"

func notECTRule() Rule {
	return Rule{
		ID:      NotECT,
		Title:   "Data is not ECN-capable",
		Meaning: `A switch may mark only packets that carry ECT. Without it, congestion control never starts, and queues grow until they pause or drop.`,
		Test:    `Data with the ECN field at 0. It is a note, or a warning under --expect-ect or beside loss or pause.`,
		Next:    `Turn ECN on at the sender. If it is already set there, a hop clears it, which compare will show.`,
		Live:    true,
		Checks:  []Check{perFlow((*judge).notECT)},
	}
}

// underPressure reports whether the flow lost packets or anything was paused, which ECN is there to prevent.
func (j *judge) underPressure(flow *analyze.Flow) bool {
	paused := slices.ContainsFunc(slices.Concat(j.PFC, j.GlobalPause), func(p analyze.Pause) bool { return p.XOFF > 0 })
	return paused || flow.Incidents[analyze.Loss] != nil || flow.Trimmed > 0
}

func (j *judge) notECT(flow *analyze.Flow) *finding.Finding {
	l, trip := flow.Loop, j.path.journey(flow.Route)
	if l == nil || l.NotECT == 0 || flow.V1 || trip.sum(crossing.ecnCleared) > 0 && !trip.isFirst(j.self) {
		return nil
	}
	matters := j.expect.ECT || j.underPressure(flow) || trip.lostData() > 0
	f := &finding.Finding{
		ID: NotECT, Severity: severityIf(matters, finding.Warning, finding.Info), Count: l.NotECT,
		Summary: fmt.Sprintf("%s of the data %s is not ECN-capable, so a congested switch can only pause or drop it.",
			human.Percent(l.NotECT, l.Data), fromTo(flow.Route)),
	}
	for _, c := range flow.Classes {
		if c.Role == analyze.RoleData && c.ECN == 0 {
			filter := fmt.Sprintf("%s && %s==0", RouteFilter(flow.Route), trafficClassField(flow.Route, "ecn"))
			f.Evidence = j.evidence(flow, filter, noted{c.First, "Not-ECT"})
			f.Next = fmt.Sprintf("Turn ECN on at %s: its ToS byte is %d, and %d would be the same DSCP with ECT(0). "+
				"If it is already set there, a hop clears it, which compare will show.", flow.Src, c.TOS, c.TOS|2)
			break
		}
	}
	return f
}
