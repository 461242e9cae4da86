package rules

import (
	"fmt"
	"slices"
	"strings"

	"github.com/roce-pcap/roce-pcap/internal/counters"
	"github.com/roce-pcap/roce-pcap/internal/finding"
	"github.com/roce-pcap/roce-pcap/internal/human"
)

// beyondRNR totals sequence errors, less one for each RNR NAK: the packets behind a refused one arrive out of sequence with nothing lost.
func beyondRNR(rnr counters.Event, events ...counters.Event) func([]counters.Row) counters.Total {
	return perDevice(func(rows []counters.Row) counters.Total {
		var most counters.Total
		for _, event := range events {
			if t := counters.Sum(rows, event); t.Count > most.Count {
				most = t
			}
		}
		most.Count -= min(most.Count, counters.Sum(rows, rnr).Count)
		return most
	})
}

// isLossless reports whether a drop counter is for RoCE's own queue, or for one that by common practice carries it.
func isLossless(row counters.Row) bool {
	queue := strings.TrimLeft(row.Queue, "UCVOQ")
	if row.Priority.Known {
		queue = fmt.Sprint(row.Priority.Value)
	}
	return row.Event == counters.RoCEDrop || queue == "3" || queue == "4" || queue == "" && row.Event == counters.NICDrop
}

// resendCauses lists the faults that sequence counters cannot tell apart. The packets' word on that stands.
func resendCauses() []string {
	return []string{PacketLoss, Reordering, RetransmitTimeout, NoResponse, MTUBlackHole, ICRCError, PacketTrimmed}
}

func countedLoss(facts *Facts) []finding.Finding {
	parties := facts.Parties
	gaps := movedBy(parties, beyondRNR(counters.RNRSent, counters.OutOfSequence, counters.NAKSent))
	naks := movedBy(parties, beyondRNR(counters.RNRReceived, counters.NAKReceived))
	reads := movedAt(parties, counters.ImpliedNAK)
	var rounds partyTotals
	if len(gaps)+len(naks) == 0 {
		rounds = movedBy(parties, beyondRNR(counters.RNRReceived, counters.RetryRound))
	}
	drops := movedAt(parties, counters.SwitchDrop, counters.IngressDrop, counters.RoCEDrop, counters.NICDrop)
	symptoms := joinClauses(gaps.did("saw %s in arriving requests", "gap"), naks.did("received %s", "sequence NAK"),
		reads.did("saw %s in READ data", "gap"), rounds.did("started %s of resending", "round"))
	if symptoms == "" && len(facts.Captures) > 0 {
		return countedDropsAlone(parties, drops) // the packets tell a shortfall better
	} else if symptoms == "" {
		return append(countedDropsAlone(parties, drops), countedShortfall(parties)...)
	}
	f := counterFinding(PacketLoss, finding.Warning, slices.DeleteFunc([]partyTotals{naks, gaps, reads, rounds, drops}, func(ts partyTotals) bool { return len(ts) == 0 })...)
	f.Headline, f.MayBe = "Packets were lost or came late", resendCauses()
	f.Summary = f.Headline + ": " + symptoms + "."
	f.Next = "Diff the drop counters of each switch port on the path (on SONiC, show queue counters), and the receiver's ethtool -S. " +
		"A capture at either end tells loss from reordering."
	switch {
	case len(drops) > 0:
		f.Headline, f.MayBe = "", nil
		f.Summary = fmt.Sprintf("Packets were lost: %s, while %s.", symptoms, drops.did("dropped %s", "packet"))
		f.Details = []string{fmt.Sprintf("The likely place is %s. Counters do not show whose packets it dropped.", drops.worstPlace())}
		f.Next = fmt.Sprintf("At %s, check that RoCE is in a lossless class, that PFC is on for it at both ends of the link, and the buffer headroom.", drops.worstPlace())
	case len(rounds) > 0:
		f.Details = []string{"No sequence NAK explains them, so ACKs, READ data or the last packets of a burst went missing, or the ACK timeout is too short."}
	default:
		f.Details = []string{"These counters cannot tell a lost packet from a late one."}
	}
	if len(gaps) > 0 {
		f.Details = append(f.Details, "The fault lies on the way to "+gaps.names()+".")
	} else if len(naks) > 0 {
		f.Details = append(f.Details, "The fault lies on the way from "+naks.names()+" to its peers.")
	}
	if switches := sumAcross(parties, counters.SwitchDrop, counters.RoCEDrop); switches.Flat() && len(drops) == 0 {
		f.Details = append(f.Details, "The switch ports given dropped nothing.")
	}
	return []finding.Finding{f}
}

// countedDropsAlone judges drops that no NIC's sequence counters bear out.
func countedDropsAlone(parties []*counters.Party, drops partyTotals) []finding.Finding {
	if len(drops) == 0 {
		return nil
	}
	f := counterFinding(PacketLoss, finding.Info, drops)
	f.Summary = fmt.Sprintf("Packets were dropped: %s, most at %s.", drops.did("counted %s", "drop"), drops.worstPlace())
	f.Next = "Check whether that queue carries RoCE, and diff rdma statistic show on the hosts behind the port."
	lossless := slices.ContainsFunc(drops, func(t partyTotal) bool {
		return slices.ContainsFunc(t.Rows, func(row counters.Row) bool { return row.Moved() && isLossless(row) })
	})
	switch {
	case sumAcross(parties, counters.OutOfSequence, counters.NAKReceived, counters.Timeout).Flat():
		f.Details = []string{"The hosts given counted no sequence error or timeout, so these do not seem to be their RoCE packets."}
	case lossless:
		f.Severity = finding.Warning
		f.Details = []string{"RoCE commonly uses that queue, and it should drop nothing."}
		f.Next = "Check that PFC is on for that priority at both ends of the link, and the buffer headroom."
	default:
		f.Details = []string{"The counters do not show whether they were RoCE packets."}
	}
	return []finding.Finding{f}
}

// countedShortfall notes packets that one host sent and no other received. It is all that UC and UD show of a loss.
func countedShortfall(parties []*counters.Party) []finding.Finding {
	hosts := slices.DeleteFunc(slices.Clone(parties), func(p *counters.Party) bool { return p.Switch })
	sent, received := movedAt(hosts, counters.PacketsSent), movedAt(hosts, counters.PacketsReceived)
	uncounted := func(p *counters.Party) bool { return !counters.Sum(p.Rows, counters.PacketsReceived).Known() }
	if len(hosts) < 2 || sent.count() <= received.count() || slices.ContainsFunc(hosts, uncounted) {
		return nil
	}
	f := counterFinding(UnexplainedGap, finding.Info, sent, received)
	f.Count = sent.count() - received.count()
	f.Summary = fmt.Sprintf("The hosts sent %s more than they received, and counted no sequence error.", human.Count(f.Count, "RDMA packet"))
	f.Details = []string{allPartiesGiven + " The packets may have gone to another host, fallen between the dumps, reached a closed queue pair, or been lost on UC or UD."}
	f.Next = "If the job uses UC or UD, take all the dumps again while the hosts are idle, before and after it."
	return []finding.Finding{f}
}

func countedTimeouts(facts *Facts) []finding.Finding {
	parties := facts.Parties
	timeouts := movedAt(parties, counters.Timeout)
	if len(timeouts) == 0 {
		return nil
	}
	duplicates := movedAt(parties, counters.Duplicate)
	f := counterFinding(RetransmitTimeout, finding.Warning, timeouts, duplicates)
	f.MayBe = resendCauses()
	f.Summary = "Requests went unanswered and were resent: " + timeouts.did("hit %s", "ACK timeout") + "."
	f.Details = []string{"Each stalls its connection for the whole timeout."}
	if len(duplicates) > 0 {
		f.Details = append(f.Details, "As "+duplicates.did("got %s again", "request")+", some requests had arrived and their ACKs were lost or late.")
	}
	f.Next = "Look for drops in both directions, the ACKs' class included, and for long pauses. Then check the QP timeout (NCCL_IB_TIMEOUT)."
	return []finding.Finding{f}
}

func countedGivingUp(facts *Facts) []finding.Finding {
	parties := facts.Parties
	failed := movedAt(parties, counters.RetriesExceeded)
	if len(failed) == 0 {
		return nil
	}
	f := counterFinding(NoResponse, finding.Critical, failed)
	f.Summary = "A peer stopped answering: " + failed.did("ran out of retries on %s", "connection") + "."
	f.Next = "Find the peer in the application's log (completion status 12). Check that its process and link are up, then the route and the MTU both ways."
	return []finding.Finding{f}
}

func countedStarvation(facts *Facts) []finding.Finding {
	parties := facts.Parties
	starved, told, failed := movedAt(parties, counters.RNRSent), movedAt(parties, counters.RNRReceived), movedAt(parties, counters.RNRExceeded)
	what := joinClauses(starved.did("had no receive posted for %s", "request"), told.did("received %s", "RNR NAK"), failed.did("gave up on %s", "connection"))
	if what == "" {
		return nil
	}
	f := counterFinding(ReceiverNotReady, finding.Warning, told, starved, failed)
	if len(failed) > 0 {
		f.Severity = finding.Critical
	}
	where := "the peers of " + slices.Concat(told, failed)[:min(1, len(told)+len(failed))].names()
	if len(starved) > 0 {
		where = starved.names()
	}
	f.Summary = "The receiving application fell behind: " + what + "."
	f.Details = []string{"This is not the network, nor a switch or port buffer."}
	f.Next = "On " + where + ", post more receives or post them sooner, and look for a stalled or descheduled process."
	return []finding.Finding{f}
}

func countedRefusals(facts *Facts) []finding.Finding {
	parties := facts.Parties
	refused, refusing := movedAt(parties, counters.FatalReceived), movedAt(parties, counters.FatalSent)
	what := joinClauses(refusing.did("refused %s", "request"), refused.did("had %s refused", "request"))
	if what == "" {
		return nil
	}
	f := counterFinding(FatalNAK, finding.Critical, refused, refusing)
	f.Summary = "Connections broke on invalid requests: " + what + "."
	f.Next = "This is the application, not the network. Check the keys, bounds and access flags of its memory regions, the size of its receives, and whether memory was freed early."
	return []finding.Finding{f}
}

func countedCorruption(facts *Facts) []finding.Finding {
	parties := facts.Parties
	icrc := movedAt(parties, counters.BadICRC)
	if len(icrc) == 0 {
		return nil
	}
	f := counterFinding(ICRCError, finding.Warning, icrc)
	f.Summary = "Packets arrived corrupted: " + icrc.did("received %s with a wrong ICRC", "packet") + "."
	f.Next = "A wrong ICRC under a good FCS means that a device on the path changed the packet. Capture on both sides of each switch, and compare."
	return []finding.Finding{f}
}
