package rules

func pointsPending() []Rule {
	return []Rule{badPathRule(), severalPointsRule()}
}
