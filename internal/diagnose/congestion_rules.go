package diagnose

func congestionRules() []Rule { return nil }
