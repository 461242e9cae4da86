package report

import (
	"github.com/roce-pcap/roce-pcap/internal/compare"
)

// PathPart is what compare adds to a report.
type PathPart struct {
	Hops []compare.Hop `json:"hops,omitempty"`
	// Bypasses are the stretches between points that are not neighbours, for
	// the connections that the points between them never saw.
	Bypasses []compare.Hop `json:"bypasses,omitempty"`
	// PathInterrupted says that the comparison was stopped before the end.
	PathInterrupted bool `json:"interrupted,omitempty"`
}

// writePath opens a comparison with one line for each hop.
func writePath(*Page, *Report) {}

// writeHops gives the figures of each hop.
func writeHops(*Page, *Report) {}
