package rules

func timingPending() []Rule {
	return []Rule{regressionRule(), pfcExcessRule(), slowPathRule(), stragglerRule(), slowServerRule(), bottleneckRule()}
}
