package rules

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/roce-pcap/roce-pcap/internal/counters"
	"github.com/roce-pcap/roce-pcap/internal/finding"
	"github.com/roce-pcap/roce-pcap/internal/human"
)

// sequenceCauses lists the faults that sequence counters cannot tell apart. The packets' word on that stands.
func sequenceCauses() []string {
	return []string{PacketLoss, Reordering, MTUBlackHole, ICRCError, PacketTrimmed}
}

// countedGaps totals the gaps in arriving requests, less one for each RNR NAK: the packets behind a refused one arrive
// out of sequence with nothing lost. The doubtful ones are those that out_of_buffer would explain, were its RNR NAKs proven.
func countedGaps(parties []*counters.Party) (sure, doubtful partyTotals) {
	sure = movedBy(parties, beyond(counters.RNRSent, counters.OutOfSequence, counters.NAKSent))
	told := sumAcross(parties, counters.RNRReceived).Count
	doubtful = movedBy(parties, perDevice(func(rows []counters.Row) counters.Total {
		gaps, refused := largestOf(rows, counters.OutOfSequence, counters.NAKSent), counters.Sum(rows, counters.RNRSent)
		if refused.Count == 0 || !refused.Rows[0].CountsOverruns() {
			return counters.Total{}
		}
		gaps.Count -= min(gaps.Count, max(told, refused.Rows[0].Observed.Value))
		return gaps
	}))
	for i, t := range sure {
		if j := doubtful.index(t.party); j >= 0 {
			sure[i].Count = max(t.Count, doubtful[j].Count)
		}
	}
	return sure, doubtful
}

// dropEvents are the ways in which a card or switch discards a packet that it should have passed on.
func dropEvents() []counters.Event {
	return []counters.Event{counters.SwitchDrop, counters.IngressDrop, counters.RoCEDrop, counters.NICDrop, counters.TxDrop}
}

// countedDrops totals all drops, and apart those where RoCE travels.
func countedDrops(facts *Facts) (all, ofRoCE partyTotals) {
	pauses := counters.Pauses(facts.Parties)
	for party := range slices.Chunk(facts.Parties, 1) {
		priorities, pausing := []int{3, 4}, map[string]bool{} // by common practice
		if len(facts.Expect.PCP) > 0 {
			priorities = slices.Clone(facts.Expect.PCP)
		}
		for _, p := range pauses {
			if p.Party != party[0] || p.Global {
				continue
			}
			if pausing[p.Device] = pausing[p.Device] || p.Sent; p.Priority.Known {
				priorities = append(priorities, int(p.Priority.Value))
			}
		}
		for _, lane := range party[0].Lanes() {
			if lane.RoCE {
				priorities = append(priorities, lane.Priority)
			}
		}
		all = append(all, movedBy(party, perDevice(sumDrops))...)
		ofRoCE = append(ofRoCE, movedBy(party, perDevice(func(rows []counters.Row) counters.Total {
			return sumDrops(dropsOfRoCE(rows, priorities, pausing[rows[0].Device]))
		}))...)
	}
	return all.sorted(), ofRoCE.sorted()
}

// sumDrops totals one device's drops. NVUE's counts for the RoCE class repeat those of its queues.
func sumDrops(rows []counters.Row) counters.Total {
	if class, queues := counters.Sum(rows, counters.RoCEDrop), counters.Sum(rows, counters.SwitchDrop, counters.IngressDrop); class.Count > 0 && queues.Count > 0 {
		return slices.MaxFunc([]counters.Total{class, queues}, func(a, b counters.Total) int { return cmp.Compare(a.Count, b.Count) })
	}
	return counters.Sum(rows, dropEvents()...)
}

// dropsOfRoCE picks, of one device's drops, those on RoCE's queues, and those of the whole port that no other queue accounts for.
func dropsOfRoCE(rows []counters.Row, priorities []int, pausing bool) (picked []counters.Row) {
	var whole, others []counters.Row
	for _, row := range rows {
		queue, err := strconv.Atoi(strings.TrimLeft(row.Queue, "UCVOQALPG"))
		if row.Priority.Known {
			queue, err = int(row.Priority.Value), nil
		}
		switch {
		case !slices.Contains(dropEvents(), row.Event):
		case row.Event == counters.RoCEDrop, err == nil && slices.Contains(priorities, queue),
			strings.HasPrefix(row.Queue, "PG") && queue > 0: // groups past the first exist for PFC
			picked = append(picked, row)
		case err == nil || row.Queue != "":
			others = append(others, row)
		case pausing || row.As != "rx_drp" && row.As != "in-discards": // these count frames that were filtered, too
			whole = append(whole, row)
		}
	}
	for _, row := range whole {
		if row.Rise() > counters.Sum(others, row.Event).Count {
			picked = append(picked, row)
		}
	}
	return picked
}

func countedLoss(facts *Facts) []finding.Finding {
	parties := facts.Parties
	gaps, doubtful := countedGaps(parties)
	naks := movedBy(parties, beyond(counters.RNRReceived, counters.NAKReceived))
	reads := movedAt(parties, counters.ImpliedNAK)
	var rounds partyTotals
	if len(gaps)+len(naks) == 0 {
		rounds = movedBy(parties, beyond(counters.RNRReceived, counters.RetryRound))
	}
	drops, ofRoCE := countedDrops(facts)
	symptoms := joinClauses(gaps.did("saw %s in arriving requests", "gap"), naks.did("received %s", "sequence NAK"),
		reads.did("saw %s in READ data", "gap"), rounds.did("started %s of resending", "round"))
	switch {
	case len(ofRoCE) > 0:
		f := counterFinding(PacketLoss, finding.Warning, naks, gaps, reads, rounds, ofRoCE)
		describeDrops(&f, facts, ofRoCE, symptoms)
		return []finding.Finding{f}
	case symptoms == "":
		return slices.Concat(doubtfulGaps(doubtful), otherDrops(drops), countedShortfall(facts))
	}
	f := counterFinding(PacketLoss, finding.Warning, naks, gaps, reads, rounds, drops)
	f.Headline, f.MayBe = "Packets were lost or came late", sequenceCauses()
	f.Summary = f.Headline + ": " + symptoms + "."
	f.Details = []string{"These counters cannot tell a lost packet from a late one."}
	f.Next = "Diff the drop counters of each switch port on the path (on SONiC, show queue counters), and the receiver's ethtool -S. " +
		"A capture at either end tells loss from reordering."
	if len(rounds) > 0 {
		f.MayBe = append(f.MayBe, RetransmitTimeout, NoResponse)
		f.Details = []string{"No sequence NAK explains them, so ACKs, READ data or the last packets of a burst went missing, or the ACK timeout is too short."}
	}
	if len(gaps) > 0 {
		f.Details = append(f.Details, "The fault lies on the way to "+gaps.names()+".")
	} else if len(naks) > 0 {
		f.Details = append(f.Details, "The fault lies on the way from "+naks.names()+" to its peers.")
	}
	if len(drops) > 0 {
		f.Details = append(f.Details, fmt.Sprintf("Meanwhile %s, most at %s: check whether RoCE passes there.", drops.did("dropped %s", "packet"), drops.worstPlace()))
	} else if sumAcross(parties, counters.SwitchDrop, counters.IngressDrop, counters.RoCEDrop).Flat() {
		f.Details = append(f.Details, "The switch ports given dropped nothing.")
	}
	return []finding.Finding{f}
}

// describeDrops writes the finding for drops where RoCE travels, with the symptoms that the hosts counted, if any.
func describeDrops(f *finding.Finding, facts *Facts, drops partyTotals, symptoms string) {
	place, worst := drops.worstPlace(), drops[0].worstRow()
	f.Culprit = drops.onlyPlace()
	f.Summary = fmt.Sprintf("Packets were dropped where RoCE commonly passes: %s, most at %s.", drops.did("counted %s", "drop"), place)
	f.Details = []string{"Counters do not show whose packets they were."}
	f.Next = fmt.Sprintf("At %s, check that RoCE is in a lossless class, that PFC is on for it at both ends of the link, and the buffer headroom.", place)
	if symptoms != "" {
		f.Summary = fmt.Sprintf("Packets were lost: %s, while %s.", symptoms, drops.did("dropped %s", "packet"))
		f.Details = []string{fmt.Sprintf("The likely place is %s. Counters do not show whose packets it dropped.", place)}
	} else if sumAcross(facts.Parties, counters.OutOfSequence, counters.NAKReceived, counters.Timeout).Flat() {
		f.Details = append(f.Details, "The hosts given counted no sequence error or timeout, so they may have been another host's.")
	}
	pausing := where(counters.Pauses([]*counters.Party{drops[0].party}), func(p counters.Pausing) bool {
		return p.Sent && !p.Global && p.Rows[0].Device == worst.Device
	})
	switch {
	case worst.Event == counters.TxDrop:
		f.Next = fmt.Sprintf("A card discards on the way out while its link is down, or after a long pause. Read the link and pause counters of %s.", place)
	case len(pausing) > 0 && worst.Event != counters.SwitchDrop:
		quoteCounters(f, pausing[0].Rows)
		f.Details = append(f.Details, PauseSentence(pausing[0])+", and dropped what came in all the same: "+
			"its headroom is too small for the cable, or the other end ignores PFC.")
		f.Next = fmt.Sprintf("At %s, raise the headroom or the configured cable length. At the other end, check that PFC is on for that priority.", place)
	}
}

// doubtfulGaps notes the gaps that RNR NAKs may or may not explain.
func doubtfulGaps(gaps partyTotals) []finding.Finding {
	if len(gaps) == 0 {
		return nil
	}
	f := counterFinding(PacketLoss, finding.Info, gaps)
	f.MayBe = append(sequenceCauses(), ReceiverNotReady)
	f.Summary = "Packets may have been lost or late: " + gaps.did("saw %s in arriving requests", "gap") + "."
	f.Details = []string{"RNR NAKs leave such gaps too, but out_of_buffer does not prove any: a sniffer's overruns raise it as well."}
	f.Next = "Diff rdma statistic show on the senders: packet_seq_err means loss, and rnr_nak_retry_err a slow receiver."
	return []finding.Finding{f}
}

// otherDrops notes drops that may not be RoCE's.
func otherDrops(drops partyTotals) []finding.Finding {
	if len(drops) == 0 {
		return nil
	}
	f := counterFinding(PacketLoss, finding.Info, drops)
	f.Summary = fmt.Sprintf("Packets were dropped: %s, most at %s.", drops.did("counted %s", "drop"), drops.worstPlace())
	f.Details = []string{"The counters do not show whether they were RoCE packets."}
	f.Next = "Check whether that queue carries RoCE, and diff rdma statistic show on the hosts behind the port."
	return []finding.Finding{f}
}

// countedShortfall notes packets that one host sent and no other received. It is all that UC and UD show of a loss. Packets tell it better.
func countedShortfall(facts *Facts) []finding.Finding {
	hosts := hostsAmong(facts.Parties)
	sent, received := movedAt(hosts, counters.PacketsSent), movedAt(hosts, counters.PacketsReceived)
	uncounted := func(p *counters.Party) bool { return !counters.Sum(p.Rows, counters.PacketsReceived).Known() }
	if len(facts.Captures) > 0 || len(hosts) < 2 || sent.count() <= received.count() || slices.ContainsFunc(hosts, uncounted) {
		return nil
	}
	f := counterFinding(UnexplainedGap, finding.Info, sent, received)
	f.Count = sent.count() - received.count()
	f.Summary = fmt.Sprintf("The hosts sent %s more than they received, and counted no sequence error.", human.Count(f.Count, "RDMA packet"))
	f.Details = []string{allPartiesGiven + " The packets may have gone to another host, fallen between the dumps, reached a closed queue pair, or been lost on UC or UD."}
	f.Next = "If the job uses UC or UD, take all the dumps again while the hosts are idle, before and after it."
	return []finding.Finding{f}
}

func countedOversize(long partyTotals) finding.Finding {
	f := counterFinding(MTUBlackHole, finding.Warning, long)
	f.Headline, f.Culprit = "Frames were longer than a port's MTU", long.onlyPlace()
	f.Summary = fmt.Sprintf("Frames were too long for the port: %s, most at %s.", long.did("dropped %s", "frame"), long.worstPlace())
	f.Details = []string{"The counter takes in all of the port's traffic, RoCE or not."}
	f.Next = "Give " + long.worstPlace() + " the same MTU as the other end of its link and the senders."
	return f
}
