package report

// FleetPart is what fleet adds to a report.
type FleetPart struct{}

// writeFleetScope opens a fleet report with who answered.
func writeFleetScope(*Page, *Report) {}

// writeFleet ranks the hosts, and ends with the command to run next.
func writeFleet(*Page, *Report) {}
