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
	// countedStormShare is the share of the time paused at which a link is as good as stopped.
	countedStormShare = 0.95
	// Much pause is this share of the time; where that is unknown, this long or this many frames.
	countedMuchShare  = 0.01
	countedMuchTime   = 100 * time.Millisecond
	countedMuchFrames = 1000
)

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

func isCountedStorm(p counters.Pausing, expect Expect) bool {
	limit := int64(cmp.Or(expect.StormAfter, DefaultStormAfter))
	// If the mean pause is that long, then so was one of them. One more may be still running.
	longSpells := p.Spells.Value > 0 && float64(p.Paused.Value)/(float64(p.Spells.Value)+1) > float64(limit)
	return longSpells || p.Paused.Value > limit && p.Share.Value >= countedStormShare
}

func countedExcess(facts *Facts) []finding.Finding {
	much := where(counters.Pauses(facts.Parties), func(p counters.Pausing) bool {
		return !p.Global && p.Share.Value >= excessDuty && !isCountedStorm(p, facts.Expect)
	})
	if len(much) == 0 {
		return nil
	}
	f := counterFinding(PFCExcess, finding.Warning, pauseTotals(much))
	f.Summary = "Pause takes much of a link's time: " + PauseSentence(much[0]) + "."
	return []finding.Finding{f}
}

func countedStorms(facts *Facts) []finding.Finding {
	parties, pauses, expect := facts.Parties, counters.Pauses(facts.Parties), facts.Expect
	stopped := where(pauses, func(p counters.Pausing) bool { return isCountedStorm(p, expect) })
	caught, stalled, dropped := movedAt(parties, counters.StormDetected), movedAt(parties, counters.NICStall), movedAt(parties, counters.StormDrop)
	active := raisedAt(parties, counters.StormActive)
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
		culprit, f.Culprit = stalled.worstPlace(), stalled.onlyPlace()
	case len(watchdog) > 0:
		port := counters.Row{Key: counters.Key{Device: watchdog[0].Rows[0].Device}}
		culprit = "the device behind " + countedPlace(watchdog[0].party, port)
	case stopped[0].Sent:
		culprit = stopped[0].Who()
		if !stopped[0].Party.Switch { // a switch may only be passing pause on
			f.Culprit = culprit
		}
	default:
		culprit = cmp.Or(stopped[0].Peer, "the link partner of "+stopped[0].Who())
	}
	f.Next = "Start at " + culprit + ", which sends the pauses. If it is a NIC, look for a hung host or a slow PCIe link; if a switch, follow the pauses it receives downstream."
	return []finding.Finding{f}
}

func countedGlobalPause(facts *Facts) []finding.Finding {
	pauses := counters.Pauses(facts.Parties)
	global := where(pauses, func(p counters.Pausing) bool { return p.Global })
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
	stalled := movedAt(parties, counters.BusStall)
	much := where(pauses, func(p counters.Pausing) bool {
		if p.Sent && stalled.index(p.Party) >= 0 {
			return false // the bus is the cause, and no switch could have marked for it
		}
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
	wrong := where(pauses, func(p counters.Pausing) bool {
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
