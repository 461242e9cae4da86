package rules

func timingPending() []Rule {
	return []Rule{
		regressionRule(), pfcExcessRule(), slowPathRule(), stragglerRule(), slowServerRule(), bottleneckRule(),
		{ID: HostError, Checks: []Check{perPoint((*judge).failingServers)}},
	}
}
