package rules

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/internal/counters"
	"github.com/roce-pcap/roce-pcap/internal/finding"
	"github.com/roce-pcap/roce-pcap/internal/human"
)

const (
	// countedCNPShare is the share of sent CNPs that must arrive. The rest allows for dumps that were not taken at one instant.
	countedCNPShare = 0.75
	// countedCNPFloor is the fewest missing CNPs that the edges of the windows do not explain.
	countedCNPFloor = 5
	// countedStormShare is the share of the time paused at which a link is as good as stopped.
	countedStormShare = 0.95
	// Much pause is this share of the time; where that is unknown, this long or this many frames.
	countedMuchShare  = 0.01
	countedMuchTime   = 100 * time.Millisecond
	countedMuchFrames = 1000
)

const allPartiesGiven = "This takes the hosts given to be all the parties."

func countedUnansweredMarks(facts *Facts) []finding.Finding {
	parties := facts.Parties
	var flat []counters.Row
	marked := movedBy(parties, perDevice(func(rows []counters.Row) counters.Total {
		marks, cnps := counters.Sum(rows, counters.CEReceived), counters.Sum(rows, counters.CNPSent)
		if marks.Count == 0 || !cnps.Flat() {
			return counters.Total{}
		}
		flat = append(flat, cnps.Rows[0])
		return marks
	}))
	if len(marked) == 0 {
		return nil
	}
	f := counterFinding(CEWithoutCNP, finding.Warning, marked)
	quoteCounters(&f, flat)
	f.Summary = "Congestion marks went unanswered: " + marked.did("received %s marked CE and sent no CNP", "packet") + "."
	f.Details = []string{"The senders are never told to slow down."}
	f.Next = "On " + marked.names() + ", turn on the notification point for the RoCE priority (mlx5: /sys/class/net/NETDEV/ecn/roce_np/enable/PRIORITY)."
	return []finding.Finding{f}
}

// countedLostCNPs balances the CNPs sent against those received. It needs both counts from every host.
func countedLostCNPs(facts *Facts) []finding.Finding {
	parties := facts.Parties
	hosts := slices.DeleteFunc(slices.Clone(parties), func(p *counters.Party) bool { return p.Switch })
	dropped := movedAt(parties, counters.CNPDrop)
	received := func(p *counters.Party) counters.Total {
		return counters.Sum(p.Rows, counters.CNPHandled, counters.CNPIgnored)
	}
	var short partyTotals
	var arrived uint64
	if len(hosts) > 1 && !slices.ContainsFunc(hosts, func(p *counters.Party) bool { return !received(p).Known() }) {
		senders := movedAt(hosts, counters.CNPSent)
		allSent, allReceived := senders.count(), sumAcross(hosts, counters.CNPHandled, counters.CNPIgnored).Count
		if isShortOfCNPs(allSent, allReceived) {
			short, arrived = senders, allReceived
		}
		for _, sender := range senders {
			// A host's CNPs can have reached the others, or another of its own NICs.
			credit := allReceived - min(received(sender.party).Count, allSent-sender.Count)
			if len(short) == 0 && isShortOfCNPs(sender.Count, credit) {
				short, arrived = partyTotals{sender}, credit
			}
		}
	}
	othersSent := facts.anyCapture(func(t *analyze.Totals) bool { return t.Hosts > uint64(len(parties)) })
	if len(short)+len(dropped) == 0 || len(short) > 0 && othersSent {
		return nil
	}
	f := counterFinding(CNPLost, finding.Warning, short, dropped)
	f.Summary = "CNPs did not reach the senders: " + dropped.did("dropped %s in the CNP class", "packet") + "."
	if len(short) > 0 {
		f.Count = short.count() - arrived
		f.Summary = fmt.Sprintf("CNPs did not reach the senders: %s.", joinClauses(short.did("sent %s", "CNP"),
			"the other hosts received "+human.Number(arrived), dropped.did("dropped %s in the CNP class", "packet")))
		f.Details = []string{allPartiesGiven + " If data also came from a host that is not among them, the CNPs may have gone there."}
		quoteCounters(&f, sumAcross(slices.DeleteFunc(hosts, func(p *counters.Party) bool { return len(short) == 1 && p == short[0].party }), counters.CNPHandled).Rows)
	}
	f.Next = "Follow the CNP class (often DSCP 48) back through each switch: its queue's drops, ACLs and remarking. It should have strict priority."
	return []finding.Finding{f}
}

func isShortOfCNPs(sent, received uint64) bool {
	return float64(received) < countedCNPShare*float64(sent) && sent-received >= countedCNPFloor
}

func countedIgnoredCNPs(facts *Facts) []finding.Finding {
	parties := facts.Parties
	ignoring := movedAt(parties, counters.CNPIgnored)
	if len(ignoring) == 0 {
		return nil
	}
	f := counterFinding(CNPIgnored, finding.Warning, ignoring)
	f.Summary = "Senders did not slow down: " + ignoring.did("received %s and ignored them", "CNP") + "."
	f.Next = "On " + ignoring.names() + ", turn on the reaction point for the RoCE priority (mlx5: /sys/class/net/NETDEV/ecn/roce_rp/enable/PRIORITY)."
	return []finding.Finding{f}
}

// PauseSentence says who paused whom, on what, and for how long. It has no full stop.
func PauseSentence(p counters.Pausing) string {
	peer := cmp.Or(p.Peer, "its link partner")
	text := p.Who() + " was paused by " + peer
	if p.Sent {
		text = p.Who() + " paused " + peer
	}
	if p.Global {
		text += " on every priority"
	} else if p.Priority.Known {
		text += fmt.Sprintf(" on priority %d", p.Priority.Value)
	}
	if p.Paused.Value > 0 {
		text += " for " + human.Duration(p.Paused.Value)
	}
	if p.Share.Value > 0 {
		const parts = 1e9
		text += ", " + human.Percent(int64(p.Share.Value*parts), parts) + " of the time"
	}
	if p.Frames.Known {
		text += " (" + human.Count(p.Frames.Value, "frame") + ")"
	}
	return text
}

// pauseTotals turns rows of pause back into totals by party.
func pauseTotals(pauses []counters.Pausing) partyTotals {
	var totals partyTotals
	for _, p := range pauses[:min(len(pauses), maxCountersQuoted)] {
		totals = append(totals, partyTotal{p.Party, counters.Total{Count: max(p.Frames.Value, 1), Rows: p.Rows}})
	}
	return totals
}

func pausesWhere(pauses []counters.Pausing, test func(counters.Pausing) bool) []counters.Pausing {
	return slices.DeleteFunc(slices.Clone(pauses), func(p counters.Pausing) bool { return !test(p) })
}

func countedStorms(facts *Facts) []finding.Finding {
	parties, pauses, expect := facts.Parties, counters.Pauses(facts.Parties), facts.Expect
	limit := int64(cmp.Or(expect.StormAfter, DefaultStormAfter))
	stopped := pausesWhere(pauses, func(p counters.Pausing) bool {
		// If the mean pause is that long, then so was one of them. One more may be still running.
		longSpells := p.Spells.Value > 0 && float64(p.Paused.Value)/(float64(p.Spells.Value)+1) > float64(limit)
		return longSpells || p.Paused.Value > limit && p.Share.Value >= countedStormShare
	})
	caught, stalled, dropped := movedAt(parties, counters.StormDetected), movedAt(parties, counters.NICStall), movedAt(parties, counters.StormDrop)
	active := movedBy(parties, func(rows []counters.Row) counters.Total {
		var t counters.Total
		for _, row := range rows {
			if row.Event == counters.StormActive && row.After.Value == 1 {
				t.Count, t.Rows = t.Count+1, append(t.Rows, row)
			}
		}
		return t
	})
	clauses := []string{caught.did("had %s caught by the watchdog", "storm"), dropped.did("dropped %s on stormed queues", "packet"),
		active.did("still has %s stormed", "queue"), stalled.did("counted %s of the NIC", "stall")}
	if len(stopped) > 0 {
		clauses = append(clauses, PauseSentence(stopped[0]))
	}
	what := joinClauses(clauses...)
	if what == "" {
		return nil
	}
	f := counterFinding(PFCStorm, finding.Critical, caught, dropped, active, stalled, pauseTotals(stopped))
	f.Summary = "Pause stopped traffic for too long: " + what + "."
	culprit := ""
	switch watchdog := slices.Concat(caught, dropped, active); {
	case len(stalled) > 0:
		culprit = stalled.worstPlace()
	case len(watchdog) > 0:
		port := counters.Row{Key: counters.Key{Device: watchdog[0].Rows[0].Device}}
		culprit = "the device behind " + countedPlace(watchdog[0].party, port)
	case stopped[0].Sent:
		culprit = stopped[0].Who()
	default:
		culprit = cmp.Or(stopped[0].Peer, "the link partner of "+stopped[0].Who())
	}
	f.Next = "Start at " + culprit + ", which sends the pauses. If it is a NIC, look for a hung host or a slow PCIe link; if a switch, follow the pauses it receives downstream."
	return []finding.Finding{f}
}

func countedGlobalPause(facts *Facts) []finding.Finding {
	pauses := counters.Pauses(facts.Parties)
	global := pausesWhere(pauses, func(p counters.Pausing) bool { return p.Global })
	if len(global) == 0 {
		return nil
	}
	f := counterFinding(GlobalPause, finding.Warning, pauseTotals(global))
	f.Summary = "802.3x pause is in use in place of PFC: " + PauseSentence(global[0]) + "."
	f.Details = []string{"It holds back CNPs, ACKs and all other traffic along with the data."}
	f.Next = "At both ends of the link, turn global pause off (ethtool -A NETDEV rx off tx off) and PFC on for the RoCE priority."
	return []finding.Finding{f}
}

func countedPauseWithoutECN(facts *Facts) []finding.Finding {
	parties, pauses := facts.Parties, counters.Pauses(facts.Parties)
	much := pausesWhere(pauses, func(p counters.Pausing) bool {
		if p.Share.Known {
			return !p.Global && p.Share.Value >= countedMuchShare
		}
		return !p.Global && (p.Paused.Value >= int64(countedMuchTime) || p.Frames.Value >= countedMuchFrames)
	})
	ecn := sumAcross(parties, counters.CEReceived, counters.CEMarked, counters.CNPSent, counters.CNPHandled, counters.CNPIgnored)
	if len(much) == 0 || !ecn.Flat() || facts.anyCapture(func(t *analyze.Totals) bool { return t.CE+t.CNP > 0 }) {
		return nil
	}
	f := counterFinding(PFCWithoutECN, finding.Warning, pauseTotals(much))
	quoteCounters(&f, ecn.Rows)
	f.Summary = "PFC is acting before ECN: " + PauseSentence(much[0]) + ", and no mark or CNP was counted."
	f.Details = []string{allPartiesGiven}
	f.Next = "Check that the switches mark ECN on the RoCE queue, at a threshold below PFC's, and that the senders set ECT."
	return []finding.Finding{f}
}

func countedWrongPriority(facts *Facts) []finding.Finding {
	pauses, expect := counters.Pauses(facts.Parties), facts.Expect
	wrong := pausesWhere(pauses, func(p counters.Pausing) bool {
		return len(expect.PCP) > 0 && p.Priority.Known && !slices.Contains(expect.PCP, int(p.Priority.Value))
	})
	if len(wrong) == 0 {
		return nil
	}
	f := counterFinding(PFCWrongPriority, finding.Warning, pauseTotals(wrong))
	f.Summary = "A priority outside --expect-pcp was paused: " + PauseSentence(wrong[0]) + "."
	f.Next = "Compare the PFC priorities, the trust mode and the DSCP-to-priority map at the two ends of that link."
	return []finding.Finding{f}
}
