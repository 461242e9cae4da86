package rules

func countersPending() []Rule {
	return []Rule{}
}
