package diagnose

func counterRules() []Rule { return nil }
