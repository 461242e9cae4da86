package diagnose

import (
	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/internal/finding"
)

// Capture judges what one capture point shows.
func Capture(*analyze.Result, Expect) []finding.Finding { return nil }

// Loop follows the flows' data through the congestion loop.
func Loop(*analyze.Result) []Legs { return nil }
