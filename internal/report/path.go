package report

// PathPart is what compare adds to a report.
type PathPart struct{}

// writePath opens a comparison with one line for each hop.
func writePath(*Page, *Report) {}

// writeHops gives the figures of each hop.
func writeHops(*Page, *Report) {}
