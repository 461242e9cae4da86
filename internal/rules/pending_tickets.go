package rules

func ticketsPending() []Rule {
	return []Rule{}
}
