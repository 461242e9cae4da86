package rules

import "slices"

// Rules lists every finding that the program can report. Within a severity, findings come in this order.
func Rules() []Rule {
	return withPending([]Rule{
		counterMismatchRule(),
		counterResetRule(),
		noRoCERule(),
		noCommonTrafficRule(),
		suspectHostRule(),
		incastRule(),
		markingOutlierRule(),
		pfcStormRule(),
		mtuBlackHoleRule(),
		fatalNAKRule(),
		noResponseRule(),
		connectFailedRule(),
		icrcErrorRule(),
		packetTrimmedRule(),
		packetLossRule(),
		receiverNotReadyRule(),
		reorderingRule(),
		retransmitTimeoutRule(),
		unexplainedResendRule(),
		cnpLostRule(),
		dscpRemarkedRule(),
		pcpRemarkedRule(),
		ecnClearedRule(),
		ceWithoutCNPRule(),
		cnpIgnoredRule(),
		pfcIgnoredRule(),
		globalPauseRule(),
		pfcWrongPriorityRule(),
		pfcWithoutECNRule(),
		pfcUnseenRule(),
		qosMismatchRule(),
		qosInconsistentRule(),
		dcbxMismatchRule(),
		notECTRule(),
		overlayHidesECNRule(),
		duplicationRule(),
		unexplainedGapRule(),
		sharedSourcePortRule(),
		nodeMissingRule(),
		reportUnreadableRule(),
		fileTruncatedRule(),
		partialAnalysisRule(),
		captureLossRule(),
		oneDirectionRule(),
		mirrorDuplicatesRule(),
		clockStepRule(),
		pointOrderRule(),
		otherPathRule(),
	}, slices.Concat([]Rule{
		{ID: MTUBlackHole, Checks: []Check{fromICMP(icmpTooBig)}},
		{ID: NoResponse, Checks: []Check{fromICMP(icmpRefusal(NoResponse))}},
		{ID: PacketLoss, Checks: []Check{fromICMP(icmpRefusal(PacketLoss))}},
	}, sequencePending(), pointsPending(), countersPending(), ticketsPending(), timingPending()))
}

// withPending adds new rules to a list, and further checks to the rule of their ID.
func withPending(list, pending []Rule) []Rule {
	for _, p := range pending {
		if i := slices.IndexFunc(list, func(r Rule) bool { return r.ID == p.ID }); i >= 0 {
			list[i].Checks, list[i].Explains = append(list[i].Checks, p.Checks...), append(list[i].Explains, p.Explains...)
		} else {
			list = append(list, p)
		}
	}
	return list
}
