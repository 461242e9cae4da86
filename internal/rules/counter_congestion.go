package rules

import (
	"fmt"
	"slices"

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
	f.Culprit = marked.onlyPlace()
	f.Summary = "Congestion marks went unanswered: " + marked.did("received %s marked CE and sent no CNP", "packet") + "."
	f.Details = []string{"The senders are never told to slow down."}
	f.Next = "On " + marked.names() + ", turn on the notification point for the RoCE priority (mlx5: /sys/class/net/NETDEV/ecn/roce_np/enable/PRIORITY)."
	return []finding.Finding{f}
}

// countedLostCNPs balances the CNPs sent against those received. It needs both counts from every host.
func countedLostCNPs(facts *Facts) []finding.Finding {
	parties := facts.Parties
	hosts := hostsAmong(parties)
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

func countedIgnoredCNPs(ignoring partyTotals) finding.Finding {
	f := counterFinding(CNPIgnored, finding.Warning, ignoring)
	f.Culprit = ignoring.onlyPlace()
	f.Summary = "Senders did not slow down: " + ignoring.did("received %s and ignored them", "CNP") + "."
	f.Next = "On " + ignoring.names() + ", turn on the reaction point for the RoCE priority (mlx5: /sys/class/net/NETDEV/ecn/roce_rp/enable/PRIORITY)."
	return f
}
