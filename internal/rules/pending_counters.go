package rules

func countersPending() []Rule {
	return []Rule{
		linkFaultRule(),
		pcieFaultRule(),
		lossyPriorityRule(),
		{ID: QoSMismatch, Checks: []Check{fromCounters(countedUnexpectedPriority)}},
		{ID: QoSInconsistent, Checks: []Check{fromCounters(countedMixedPriorities)}},
	}
}
