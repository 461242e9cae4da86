package rules

import (
	"fmt"
	"slices"

	"github.com/roce-pcap/roce-pcap/internal/counters"
	"github.com/roce-pcap/roce-pcap/internal/finding"
	"github.com/roce-pcap/roce-pcap/internal/human"
)

// LossyPriority is the ID of RoCE on a priority without PFC.
const LossyPriority = "lossy-priority"

func lossyPriorityRule() Rule {
	return Rule{
		ID:      LossyPriority,
		Title:   "RoCE uses a priority without PFC",
		Meaning: "Nothing pauses that priority when a buffer fills, so the first congestion drops packets.",
		Test: "A card's counters put most of its RDMA packets on a priority that has no pause counters, which mlx5 lists only where PFC is on; " +
			"or settings map RoCE's DSCP to a priority that has PFC off. Under --profile lossy it is no fault. " +
			"Or the settings of a host or switch put RoCE on such a priority.",
		Next: "Set the traffic class (NCCL_IB_TC, cma_roce_tos or the card's traffic_class) so that its DSCP maps to the priority that has PFC, " +
			"and trust DSCP on the port (mlnx_qos -i NETDEV --trust dscp).",
		Explains: []string{PacketLoss, RetransmitTimeout},
		Checks: []Check{
			fromCounters(countedLossyPriority),
			perPort(LossyPriority, setLossy), perPort(LossyPriority, setApart),
		},
	}
}

func laneFinding(id string, severity finding.Severity, lanes ...counters.Lane) finding.Finding {
	var totals []partyTotals
	for _, lane := range lanes {
		totals = append(totals, partyTotals{{lane.Party, counters.Total{Count: lane.Row.Delta.Value, Rows: []counters.Row{lane.Row}}}})
	}
	return counterFinding(id, severity, totals...)
}

// laneSentence reads "gpu1 eth0 sent 1,000 frames on priority 3".
func laneSentence(lane counters.Lane) string {
	verb := "received"
	if lane.Sent {
		verb = "sent"
	}
	return fmt.Sprintf("%s %s %s on priority %d", countedPlace(lane.Party, lane.Row), verb, human.Count(lane.Row.Delta.Value, "frame"), lane.Priority)
}

// strayLanes makes a finding for each host that has a lane of RoCE that fails a test. It blames the host only for what it sent.
func strayLanes(facts *Facts, id string, stray func(counters.Lane) bool, summary func(counters.Lane) string) (found []finding.Finding) {
	for _, party := range facts.Parties {
		lanes := where(party.Lanes(), func(lane counters.Lane) bool { return lane.RoCE && stray(lane) })
		if len(lanes) == 0 {
			continue
		}
		f := laneFinding(id, finding.Warning, lanes[:min(len(lanes), maxCountersQuoted)]...)
		if f.Summary = summary(lanes[0]); lanes[0].Sent {
			f.Culprit = partyTotals{{party, counters.Total{Rows: []counters.Row{lanes[0].Row}}}}.onlyPlace()
		}
		found = append(found, f)
	}
	return found
}

func countedLossyPriority(facts *Facts) []finding.Finding {
	expect := facts.Expect
	if expect.lossy() {
		return nil
	}
	return strayLanes(facts, LossyPriority, func(lane counters.Lane) bool {
		return !slices.Contains(lane.PFC, lane.Priority) && (len(lane.PFC) > 0 || lane.NoPFC && len(expect.PCP) > 0)
	}, func(lane counters.Lane) string {
		where := "no priority has PFC"
		if len(lane.PFC) > 0 {
			where = "PFC is on for priority " + allOf(lane.PFC) + " only"
		}
		return "RoCE travels without PFC: " + laneSentence(lane) + ", most of them RDMA, and " + where + "."
	})
}

func countedUnexpectedPriority(facts *Facts) []finding.Finding {
	want := facts.Expect.PCP
	return strayLanes(facts, QoSMismatch, func(lane counters.Lane) bool { return len(want) > 0 && !slices.Contains(want, lane.Priority) },
		func(lane counters.Lane) string {
			return "RoCE is not on priority " + allOf(want) + ": " + laneSentence(lane) + ", most of them RDMA."
		})
}

// countedMixedPriorities looks for two priorities among the hosts. Where no counter says that the frames are RDMA, it
// takes a port that sends on one priority and receives on another, and is sure only if a second port does the reverse.
func countedMixedPriorities(facts *Facts) []finding.Finding {
	type port struct {
		party *counters.Party
		place string
	}
	var roce []counters.Lane
	var crossed [][2]counters.Lane // sent, received
	sent := map[port]counters.Lane{}
	for _, lane := range slices.Concat(each(facts.Parties, (*counters.Party).Lanes)...) {
		at := port{lane.Party, lane.Row.Place()}
		if out, ok := sent[at]; lane.RoCE {
			roce = append(roce, lane)
		} else if lane.Sent {
			sent[at] = lane
		} else if ok && out.Priority != lane.Priority {
			crossed = append(crossed, [2]counters.Lane{out, lane})
		}
	}
	var pair [2]counters.Lane
	severity := finding.Warning
	if i := slices.IndexFunc(roce, func(lane counters.Lane) bool { return lane.Priority != roce[0].Priority }); i >= 0 {
		pair = [2]counters.Lane{roce[0], roce[i]}
	} else if len(crossed) == 0 {
		return nil
	} else if i := slices.IndexFunc(crossed, func(c [2]counters.Lane) bool { return c[0].Priority == crossed[0][1].Priority }); i >= 0 {
		pair = [2]counters.Lane{crossed[0][0], crossed[i][0]}
	} else {
		pair, severity = crossed[0], finding.Info
	}
	if want := facts.Expect.PCP; slices.Contains(want, pair[0].Priority) && slices.Contains(want, pair[1].Priority) {
		return nil
	}
	f := laneFinding(QoSInconsistent, severity, pair[:]...)
	f.Summary = "The hosts do not use one priority: " + laneSentence(pair[0]) + ", and " + laneSentence(pair[1]) + "."
	if !pair[0].RoCE {
		f.Details = []string{"These counters take in all of a port's traffic, RoCE or not."}
	}
	f.Next = "Compare the hosts' traffic class (NCCL_IB_TC, cma_roce_tos) and their trust mode (mlnx_qos -i NETDEV)."
	return []finding.Finding{f}
}
