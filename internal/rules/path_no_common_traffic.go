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
		Test:    "No packet has the same addresses, queue pair, opcode, PSN and IP ID at both points.",
		Next: "Capture at both points at the same time, on the ports that this traffic takes. " +
			"The clocks need not agree, but address translation between the points hides the match.",
		Checks: []Check{ofPath((*pathJudge).noCommonTraffic)},
	}
}

func (j *pathJudge) noCommonTraffic() []finding.Finding {
	var found []finding.Finding
	for i := range j.Hops {
		hop, a, b := &j.Hops[i], j.points[i], j.points[i+1]
		if hop.Shared() || j.Interrupted {
			continue
		}
		f := finding.Finding{
			ID: NoCommonTraffic, Severity: finding.Warning, Hop: []string{hop.From, hop.To},
			Summary: fmt.Sprintf("%s and %s have no packet in common, so nothing can be said about the hop between them.", hop.From, hop.To),
		}
		shared := slices.IndexFunc(a.Flows, func(flow analyze.Flow) bool { return b.byHosts[hostsOnly(flow.Route)] != nil })
		switch {
		case len(a.Flows) == 0 || len(b.Flows) == 0:
		case shared >= 0:
			f.Details = []string{fmt.Sprintf("Both hold traffic %s, but of other connections or other times.", fromTo(a.Flows[shared].Route))}
		default:
			f.Details = []string{fmt.Sprintf("They share no pair of hosts: %s holds traffic such as %s, and %s such as %s.",
				a.name, a.Flows[0].Name(), b.name, b.Flows[0].Name())}
		}
		found = append(found, f)
	}
	return found
}
