package diagnose

func captureRules() []Rule { return nil }
