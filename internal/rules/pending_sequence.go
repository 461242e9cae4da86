package rules

func sequencePending() []Rule {
	return []Rule{mtuMismatchRule()}
}
