package report

import "github.com/roce-pcap/roce-pcap/internal/fleet"

// FleetPart is what collect and fleet add to a report.
type FleetPart struct {
	// Origin is set on one node's report, and Fleet on the merged one.
	Origin *fleet.Origin `json:"origin,omitempty"`
	Fleet  *fleet.Result `json:"fleet,omitempty"`
}

// fleetVerdict adds what was merged, and what the reports cannot show.
func fleetVerdict(*Report, *Verdict) {}

// writeFleetScope opens a fleet report with who answered.
func writeFleetScope(*Page, *Report) {}

// writeFleet ranks the hosts, and ends with the command to run next.
func writeFleet(*Page, *Report) {}
