package diagnose

import (
	"github.com/roce-pcap/roce-pcap/internal/compare"
	"github.com/roce-pcap/roce-pcap/internal/finding"
)

func Path(*compare.Result, Expect) []finding.Finding { return nil }
func PathLoop(*compare.Result) []Legs { return nil }
