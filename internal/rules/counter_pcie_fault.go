package rules

import (
	"slices"

	"github.com/roce-pcap/roce-pcap/internal/counters"
	"github.com/roce-pcap/roce-pcap/internal/finding"
)

// PCIeFault is the ID of a card's bus that is degraded or stalls.
const PCIeFault = "pcie-fault"

func pcieFaultRule() Rule {
	return Rule{
		ID:      PCIeFault,
		Title:   "A card's PCIe bus is degraded or stalls",
		Meaning: "The card cannot move data to or from memory as fast as the link brings it, so it pauses the switch or drops. The fault is in that host, not the network.",
		Test: "A counter of PCIe errors, stalls or buffer overflows rose, the bus trained below the card's width or speed, " +
			"or the driver logged a lack of bandwidth or power. " +
			"Or lspci, a snapshot or the kernel's log shows the link narrow, slow or failed.",
		Next: "On that host, compare LnkSta with LnkCap (lspci -vv), check ACS, the IOMMU and relaxed ordering, " +
			"and that the memory or GPU is on the card's own PCIe switch or NUMA node.",
		Explains: []string{PFCStorm, PFCExcess, PFCWithoutECN, PacketLoss},
		Checks: []Check{
			fromCounters(countedBusFaults), sinceBoot(PCIeFault, counters.BusError, counters.BusStall),
			loggedSlots, loggedBusErrors, perPort(PCIeFault, setToSlowBus),
		},
	}
}

func countedBusFaults(facts *Facts) (found []finding.Finding) {
	pauses := counters.Pauses(facts.Parties)
	for party := range slices.Chunk(facts.Parties, 1) {
		stalls, errors := movedAt(party, counters.BusStall), movedAt(party, counters.BusError)
		if len(stalls)+len(errors) == 0 {
			continue
		}
		sent := where(pauses, func(p counters.Pausing) bool { return p.Party == party[0] && p.Sent })
		f := counterFinding(PCIeFault, finding.Warning, stalls, errors, pauseTotals(sent))
		f.Culprit = slices.Concat(stalls, errors).onlyPlace()
		f.Summary = "The PCIe bus is at fault: " + party[0].Name() + " counted " +
			joinClauses(stalls.say("%s", "PCIe stall"), errors.say("%s", "PCIe error")) + "."
		if len(stalls) > 0 && len(sent) > 0 {
			f.Summary = "A slow PCIe bus holds the network back: " + PauseSentence(sent[0]) + ", and counted " + stalls.say("%s", "PCIe stall") + "."
			f.Details = []string{"The pause starts in this host, so no tuning of ECN or of the switch's buffers will end it."}
		}
		found = append(found, f)
	}
	return found
}
