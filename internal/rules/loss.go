package rules

import (
	"fmt"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/internal/counters"
	"github.com/roce-pcap/roce-pcap/internal/finding"
	"github.com/roce-pcap/roce-pcap/internal/human"
)

// PacketLoss is the ID of this finding.
const PacketLoss = "packet-loss"

func packetLossRule() Rule {
	return Rule{
		ID:    PacketLoss,
		Title: "The network lost packets",
		Meaning: `A reliable connection mends a drop by sending everything again from the missing packet, so one
drop can cost hundreds of packets, and a drop at the end of a burst costs a whole ACK timeout.`,
		Test: `Before the capture point: a gap in the PSNs that a resend fills. After it: a sequence NAK or READ
retry for a packet that was seen to pass. Between two points: a packet seen at one and not at the
next. A gap that is acknowledged with no resend is capture-loss, and one that a late packet fills
is reordering. Each go-back counts once, however many packets it resends. It is critical when
resends reach 5% of the direction's frames or one recovery takes a second.
Counters, a drop log or ICMP can show it too; a total from one dump is info.`,
		Next:     `Read the discard and CRC counters of each port on the stretch named, and check that PFC covers this class there.`,
		Live:     true,
		Explains: []string{RetransmitTimeout, NoResponse, Stalled},
		Checks: []Check{
			perHop(crossing.dropped, (*pathJudge).hopLoss), perEvent(analyze.Loss, (*judge).loss), fromCounters(countedLoss),
			fromICMP(icmpRefusal(PacketLoss)), loggedDrops(PacketLoss),
			sinceBoot(PacketLoss, append(dropEvents(), counters.OutOfSequence, counters.NAKReceived, counters.ImpliedNAK, counters.RetryRound)...),
		},
	}
}

func (j *judge) loss(flow *analyze.Flow, t *analyze.Tally) *finding.Finding {
	f := &finding.Finding{ID: PacketLoss, Severity: costSeverity(flow, t), Details: costOf(flow, t), Alone: true}
	packets := human.Count(t.Packets, "packet")
	if t.Response == t.Count {
		packets = human.Count(t.Packets, "READ response packet")
	}
	if max(t.Before, t.Details[analyze.Selective]) < t.Count || t.Details[analyze.AtLeast] > 0 {
		packets = "at least " + packets
	}
	where, stretch := "", fmt.Sprintf("between %s and %s", flow.Src, flow.Dst)
	switch t.Count {
	case t.Before:
		where, stretch = " before "+j.thisPoint(), fmt.Sprintf("between %s and %s", flow.Src, j.here())
	case t.After:
		where, stretch = " after "+j.thisPoint(), fmt.Sprintf("between %s and %s", j.here(), flow.Dst)
	default:
		f.Details = append(f.Details, fmt.Sprintf("Of these, %s lay before %s and %s after it; %s cannot be placed.",
			human.Number(t.Before), j.thisPoint(), human.Number(t.After), human.Number(t.Count-t.Before-t.After)))
	}
	f.Summary = fmt.Sprintf("The network lost %s %s%s: %s %s.", packets, fromTo(flow.Route), where, human.Count(t.Count, "loss"), onConnections(t))
	if t.Before < t.Count {
		f.Details = append(f.Details, "From here, a packet that is corrupted or overtaken further on can look the same as a drop.")
	}
	if t.Details[analyze.AtLeast] > 0 {
		f.Details = append(f.Details, j.theCapture()+" misses packets too, so of each gap only the packet that was asked for again is counted.")
	}
	if 2*t.Details[analyze.Selective] > t.Count {
		f.Details = append(f.Details, "Only the missing packets were resent: these cards use selective repeat.")
	}
	f.Details = append(f.Details, j.offTheHops(flow.Route)...)
	f.Next = fmt.Sprintf("Read the discard and CRC counters of each port %s, and check that PFC covers this class there.", stretch)
	if j.name == "" {
		f.Next += " To name the hop, capture at both ends and run compare."
	}
	return f
}

// offTheHops says why a loss that is left to a point falls on none of the hops that the flow crosses, if it crosses any.
func (j *judge) offTheHops(route analyze.Route) []string {
	trip := j.path.journey(route)
	if len(trip.points) == 0 || len(trip.crossings) == 0 {
		return nil
	}
	return []string{fmt.Sprintf("No hop is blamed for this: it lay outside the stretch from %s to %s, or outside what both captures cover.",
		trip.crossings[0].Upstream, trip.crossings[len(trip.crossings)-1].Downstream)}
}
