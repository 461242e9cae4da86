package report

import (
	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/internal/runs"
)

// TimePart is what several points or two runs add about time to a report.
type TimePart struct {
	// Collective is what NCCL's grants show, over all capture points or reports. It is left out if none were seen.
	Collective *analyze.Collective `json:"collective,omitempty"`
	// Diff comes from diff.
	Diff *runs.Diff `json:"diff,omitempty"`
}
