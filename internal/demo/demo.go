// Package demo lists the simulated incidents that the demo command can show.
package demo

import (
	"slices"

	"github.com/roce-pcap/roce-pcap/internal/scenario"
	"github.com/roce-pcap/roce-pcap/internal/scenario/workload"
)

type (
	// Incident is a story, and the captures that tell it.
	Incident = scenario.Incident
	// Capture is one file of an incident.
	Capture = scenario.File
)

// Incidents returns every incident, the default first.
func Incidents() []Incident {
	return slices.Concat(scenario.Incidents(), scenario.FabricIncidents(), workload.Incidents())
}
