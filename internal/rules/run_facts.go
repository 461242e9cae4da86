package rules

import (
	"github.com/roce-pcap/roce-pcap/internal/finding"
	"github.com/roce-pcap/roce-pcap/internal/human"
	"github.com/roce-pcap/roce-pcap/internal/runs"
)

// RunFacts holds two runs of one workload, side by side.
type RunFacts struct {
	Diff *runs.Diff
}

func (f RunFacts) accounts(*Facts) []finding.Account {
	d := f.Diff
	if d == nil {
		return nil
	}
	unmatched := uint64(len(d.OnlyGood) + len(d.OnlyBad))
	a := finding.Account{Stage: "diff", Input: d.Bad.File, Unit: "host pair", Read: uint64(len(d.Pairs)) + unmatched, Judged: uint64(len(d.Pairs))}
	if len(d.Pairs) == 0 {
		a.Block("no-common-pair", "the two runs have no host pair in common that carried data")
	}
	a.Omit("unmatched", unmatched, finding.Counts, human.Count(unmatched, "host pair")+" carried data in only one of the runs")
	for _, run := range []runs.Run{d.Good, d.Bad} {
		if !run.Complete {
			a.Block("run-incomplete", "not all of "+run.File+" could be judged; analyze says why")
		}
	}
	return []finding.Account{a}
}
