package rules

import (
	"fmt"
	"slices"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/internal/finding"
)

// NoCommonTraffic is the ID of this finding.
const NoCommonTraffic = "no-common-traffic"

func noCommonTrafficRule() Rule {
	return Rule{
		ID:      NoCommonTraffic,
		Title:   "The captures share no packet",
		Meaning: "Nothing can be said about the network between the two points. It is not packet loss.",
		Test: "No packet of one capture has the same addresses, queue pair, opcode, PSN and IP ID in any other. " +
			"Captures that share only some traffic, and parallel points that each share traffic with a third, are no fault.",
		Next: "Capture at both points at the same time, on the ports that this traffic takes. " +
			"The clocks need not agree, but address translation between the points hides the match.",
		Checks: []Check{ofPath((*pathJudge).noCommonTraffic)},
	}
}

func (j *pathJudge) noCommonTraffic() []finding.Finding {
	linked := map[int]bool{} // by capture
	for _, p := range j.Points {
		linked[p.Given] = linked[p.Given] || p.Shares
	}
	var found []finding.Finding
	for i, a := range j.points {
		other := slices.IndexFunc(j.points, func(p *pathPoint) bool { return p.place.Given != a.place.Given })
		if linked[a.place.Given] || other < 0 || j.Interrupted {
			continue
		}
		b := j.points[other]
		f := finding.Finding{
			ID: NoCommonTraffic, Severity: finding.Warning, Point: a.name, Alone: true,
			Summary: fmt.Sprintf("%s has no packet in common with any other capture, so it lies on no hop.", a.name),
		}
		if linked[a.place.Given] = true; len(j.points) == 2 && i == 0 {
			f.Point, f.Hop, linked[b.place.Given] = "", []string{a.name, b.name}, true
			f.Summary = fmt.Sprintf("%s and %s have no packet in common, so nothing can be said about the hop between them.", a.name, b.name)
		}
		shared := slices.IndexFunc(a.Flows, func(flow analyze.Flow) bool { return b.byHosts[hostsOnly(flow.Route)] != nil })
		switch {
		case len(a.Flows) == 0 || len(b.Flows) == 0:
		case shared >= 0:
			f.Details = []string{fmt.Sprintf("%s and %s both hold traffic %s, but of other connections or other times.", a.name, b.name, fromTo(a.Flows[shared].Route))}
		default:
			f.Details = []string{fmt.Sprintf("%s holds traffic such as %s, and %s such as %s.", a.name, a.Flows[0].Name(), b.name, b.Flows[0].Name())}
		}
		found = append(found, f)
	}
	return found
}
