package rules

import (
	"fmt"
	"slices"
	"time"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/internal/finding"
	"github.com/roce-pcap/roce-pcap/internal/human"
)

// OneDirection is the ID of this finding.
const OneDirection = "one-direction"

func oneDirectionRule() Rule {
	return Rule{
		ID:      OneDirection,
		Title:   "Only one direction was captured",
		Meaning: `ACKs, NAKs and CNPs travel the other way. Without them, loss after this point shows only as resends, and gaps stay unexplained.`,
		Test:    `Reliable traffic between two hosts, and no frame in return.`,
		Next:    `Mirror both directions, or give both halves of the TAP. With ECMP the replies may take another link, so capture next to a host.`,
		Live:    true,
		Checks:  []Check{ofInput((*judge).oneDirection)},
	}
}

// OneWay returns the flows of reliable traffic whose answers are not in the capture.
func OneWay(r *analyze.Result) []*analyze.Flow {
	var flows []*analyze.Flow
	patience := longestAnswer
	if latency := r.ACKLatency; latency != nil {
		patience = min(patience, max(answerRoundTrips*latency.P50, longestAnswer/100))
	}
	for i := range r.Flows {
		f := &r.Flows[i]
		overdue := f.Sends+f.Writes+f.Reads+f.Atomics > 0 && r.Capture.Start.Value+r.Capture.Duration-f.First.Time > patience
		if f.Reliable && f.ReturnFrames == 0 && (f.Frames >= shortFlow || overdue || r.Totals.PairedConnections == 0) {
			flows = append(flows, f)
		}
	}
	return flows
}

func (j *judge) oneDirection() []finding.Finding {
	flows := OneWay(j.Result)
	if len(flows) == 0 || j.Capture.Excerpt {
		return nil
	}
	first := flows[0]
	if trip := j.path.journey(first.Route); trip.isAside(j.self) && trip.isFirst(j.self) == trip.isLast(j.self) {
		return nil // where paths fork, the answers may well take another
	}
	f := finding.Finding{
		ID: OneDirection, Severity: finding.Info, Count: uint64(len(flows)), Hosts: hostsOf(first.Route),
		Summary:  fmt.Sprintf("%s holds the traffic %s and nothing the other way.", j.theCapture(), fromTo(first.Route)),
		Details:  []string{"Without the ACKs and NAKs, a gap cannot be put down to the network or the capture."},
		Evidence: j.evidence(first, PairFilter(first.Route), noted{first.First, "the flow starts"}),
	}
	if !slices.ContainsFunc(flows, func(flow *analyze.Flow) bool { return flow.Payload > 0 }) {
		f.Details = append(f.Details, "Only short frames were captured, and all the data is absent. A collector whose MTU is too small has that effect too.")
	} else if j.Totals.PairedConnections > 0 {
		f.Details = append(f.Details, "Other hosts were heard both ways, so it may be that "+first.Dst.String()+" is not answering.")
	}
	if len(flows) > 1 {
		f.Summary = fmt.Sprintf("%s holds one direction only for %s, such as %s.", j.theCapture(), human.Count(len(flows), "host pair"), fromTo(first.Route))
	}
	return []finding.Finding{f}
}

// shortFlow is the fewest frames of a flow whose answers cannot be absent only because the capture ended.
const shortFlow = 8

// Nor can they be if it sent a whole message this many round trips of the other hosts, or this long, before the end.
const (
	answerRoundTrips = 100
	longestAnswer    = int64(100 * time.Millisecond)
)
