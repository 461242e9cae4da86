package rules

import (
	"fmt"
	"slices"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/internal/compare"
	"github.com/roce-pcap/roce-pcap/internal/counters"
	"github.com/roce-pcap/roce-pcap/internal/finding"
	"github.com/roce-pcap/roce-pcap/internal/human"
)

// NoResponse is the ID of this finding.
const NoResponse = "no-response"

func noResponseRule() Rule {
	return Rule{
		ID:      NoResponse,
		Title:   "Requests are resent and never answered",
		Meaning: `The peer or the path to it is gone. When the retries run out, the application gets "transport retry counter exceeded".`,
		Test: `Two timeouts in a row for one PSN (three, if the answers could not be paired) and no answer for 100 ms, up to the
end of the capture. A connection whose link was paused during the wait is not called unresponsive.
Or ICMP refuses the requests, or a log has status 12. One host is blamed only if the logs of two others put it at one end of every failure.`,
		Next: `Check that the peer's process and port are up, then its route and neighbour entry in both directions.
A capture at the peer shows whether the requests arrive.`,
		Live: true,
		Checks: []Check{
			perEvent(analyze.NoResponse, (*judge).noResponse), onRise(counters.RetriesExceeded, countedGivingUp),
			fromICMP(icmpRefusal(NoResponse)), loggedNoResponse, sinceBoot(NoResponse, counters.RetriesExceeded),
		},
	}
}

const wrongGID = "Run show_gids on both hosts, and pick the index of a RoCE v2 GID with the port's IP address (NCCL_IB_GID_INDEX, or -x in perftest)."

func (j *judge) noResponse(flow *analyze.Flow, t *analyze.Tally) *finding.Finding {
	e := t.First
	f := &finding.Finding{
		ID: NoResponse, Severity: finding.Critical,
		Summary: fmt.Sprintf("%s does not answer %s %s: requests were sent again %s with no reply.",
			flow.Dst, flow.Src, onConnections(t), human.Count(t.Rounds, "time")),
	}
	if wait, known := j.senderWait(flow, t); known {
		f.Details = []string{fmt.Sprintf("The tries are %s apart; %s.", human.Duration(wait), nearestTimeout(wait))}
	}
	explainSilence(f, flow, e.TTL)
	if flow.ReturnFrames == 0 {
		f.Details = append(f.Details, j.theCapture()+" holds nothing at all from "+flow.Dst.String()+
			", so the proof is that the sender never moved on. RNR NAKs would have that effect too.")
	}
	// Unless the flow has carried much more than what is stuck, no large packet is known to have got through.
	stuck := t.ResentBytes * t.Count / max(t.Rounds, 1)
	if e.Size > ethernetMTU && flow.Payload-flow.ResentBytes <= 2*stuck {
		f.Details = append(f.Details, fmt.Sprintf("The unanswered packet is %s bytes long, so a hop with a smaller MTU would explain it.", human.Number(e.Size)))
	}
	j.placeSilence(f, flow.Route)
	return f
}

// explainSilence adds what the unanswered packets themselves show of why they go nowhere.
func explainSilence(f *finding.Finding, flow *analyze.Flow, ttl uint8) {
	switch {
	case ttl == 1 && !flow.V1:
		f.Details = append(f.Details, "They pass with a TTL of 1, so any router drops them. That is the likely cause.")
		f.Next = "Raise the hop limit on " + flow.Src.String() + ": hop_limit in the queue pair's address (64 is usual), or the port's TTL setting."
	case flow.Src.IsLinkLocalUnicast() || flow.Dst.IsLinkLocalUnicast():
		f.Details = append(f.Details, "They use a link-local GID, which no router forwards. Across subnets, that is the likely cause.")
		f.Next = wrongGID
	case flow.V1:
		f.Details = append(f.Details, "They use a RoCEv1 GID, which no router forwards and a RoCEv2 peer ignores. That is the likely cause.")
		f.Next = wrongGID
	}
}

// placeSilence says how far unanswered requests, or their answers, got.
func (j *judge) placeSilence(f *finding.Finding, route analyze.Route) {
	p, trip := j.self, j.path.journey(route)
	f.Vantage = trip.depths[p] // a peer that does not answer is best seen from nearest to it
	for _, c := range slices.Concat(trip.crossings, j.path.journey(route.Reverse()).crossings) {
		if c.flow.Stranded == 0 {
			continue
		}
		f.Hop, f.Next = []string{c.Upstream, c.Downstream}, fmt.Sprintf("Check the state of the links, the routes and the PFC watchdog's log %s.", c.name())
		f.Details = append(f.Details, fmt.Sprintf("The path died on the hop %s: the last %s %s never reached %s, whose capture went on.",
			c.name(), human.Count(c.flow.Stranded, "packet"), fromTo(c.flow.Route), c.Downstream))
		f.Evidence.Frames = append(f.Evidence.Frames, c.examples(c.flow, compare.Stranded, func(analyze.Role) bool { return true }).Frames[:1]...)
		return
	}
	if f.ID != NoResponse {
		return
	}
	if i := slices.IndexFunc(trip.crossings, func(c crossing) bool { return c.up == p }); i >= 0 {
		f.Details = append(f.Details, fmt.Sprintf("%s does not show these resends: either the path died on the hop %s, or that capture had ended.",
			trip.crossings[i].Downstream, trip.crossings[i].name()))
	} else if len(trip.crossings) > 0 {
		f.Details = append(f.Details, fmt.Sprintf("The resends get as far as %s, so the fault lies beyond it.", p.name))
	}
}
