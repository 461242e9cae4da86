package diagnose

func fleetRules() []Rule { return nil }
