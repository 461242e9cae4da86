package rules

import "github.com/roce-pcap/roce-pcap/internal/counters"

func countersPending() []Rule {
	return []Rule{
		linkFaultRule(),
		pcieFaultRule(),
		lossyPriorityRule(),
		qpFailedRule(),
		idleBondMemberRule(),
		withChecks(pfcExcessRule(), fromCounters(countedExcess)),
		withChecks(hostErrorRule(), fromCounters(countedLocalErrors), sinceBoot(HostError, counters.LocalError)),
		{ID: QoSMismatch, Checks: []Check{fromCounters(countedUnexpectedPriority)}},
		{ID: QoSInconsistent, Checks: []Check{fromCounters(countedMixedPriorities)}},
		{ID: PacketLoss, Checks: []Check{loggedDrops(PacketLoss),
			sinceBoot(PacketLoss, append(dropEvents(), counters.OutOfSequence, counters.NAKReceived, counters.ImpliedNAK, counters.RetryRound)...)}},
		{ID: MTUBlackHole, Checks: []Check{fromCounters(countedOversize), loggedDrops(MTUBlackHole), sinceBoot(MTUBlackHole, counters.TooLong)}},
		{ID: RetransmitTimeout, Checks: []Check{sinceBoot(RetransmitTimeout, counters.Timeout, counters.AdaptiveResend)}},
		{ID: NoResponse, Checks: []Check{sinceBoot(NoResponse, counters.RetriesExceeded)}},
		{ID: ReceiverNotReady, Checks: []Check{sinceBoot(ReceiverNotReady, counters.RNRSent, counters.RNRReceived, counters.RNRExceeded)}},
		{ID: FatalNAK, Checks: []Check{sinceBoot(FatalNAK, counters.FatalSent, counters.FatalReceived)}},
		{ID: ICRCError, Checks: []Check{sinceBoot(ICRCError, counters.BadICRC)}},
		{ID: CNPIgnored, Checks: []Check{sinceBoot(CNPIgnored, counters.CNPIgnored)}},
		{ID: GlobalPause, Checks: []Check{sinceBoot(GlobalPause, counters.GlobalSent, counters.GlobalReceived)}},
		{ID: PFCStorm, Checks: []Check{pastStorms}},
	}
}

// withChecks stands for a rule that comes later in the list, which then adds its own checks.
func withChecks(rule Rule, checks ...Check) Rule {
	rule.Checks, rule.Explains = checks, nil
	return rule
}
