package report

// Verdict is the answer in brief.
type Verdict struct {
	// Level is "critical" or "warning" after the worst finding. With neither it
	// is "clean", or "inconclusive" where the input could not have shown a fault.
	Level    string `json:"level"`
	Headline string `json:"headline"`
	// Scope says what was read, and Limits what the input cannot show.
	Scope  []string `json:"scope"`
	Limits []string `json:"limits"`
}

func verdictOf(*Report) Verdict { return Verdict{} }
