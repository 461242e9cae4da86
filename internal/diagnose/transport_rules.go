package diagnose

func transportRules() []Rule { return nil }
