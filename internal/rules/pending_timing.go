package rules

func timingPending() []Rule {
	return []Rule{}
}
