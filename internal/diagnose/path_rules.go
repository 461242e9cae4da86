package diagnose

func pathRules() []Rule { return nil }
