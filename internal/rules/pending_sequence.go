package rules

func sequencePending() []Rule {
	return []Rule{mtuMismatchRule(), protocolErrorRule(), stalledRule(), spuriousResendRule()}
}
