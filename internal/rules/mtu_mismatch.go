package rules

import (
	"fmt"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/internal/finding"
	"github.com/roce-pcap/roce-pcap/internal/human"
)

// MTUMismatch is the ID of this finding.
const MTUMismatch = "mtu-mismatch"

func mtuMismatchRule() Rule {
	return Rule{
		ID:    MTUMismatch,
		Title: "Two ends disagree on the path MTU",
		Meaning: `Each end cuts messages, and counts a READ's PSNs, by the path MTU that it was given. If the two differ, small
messages work and large ones fail. NCCL and perftest take the smaller of the two ports' MTUs, which only costs speed.`,
		Test: `On the wire, a warning: full packets of two sizes on one connection, or READs that take another number of PSNs
than their data does. From settings alone, a note: two ports with different active MTUs.
Hosts whose settings differ in their MTU are info.`,
		Next:     `Compare active_mtu in ibv_devinfo on both hosts, and make the program give both queue pairs the same path_mtu.`,
		Live:     true,
		Explains: []string{FatalNAK},
		Checks: []Check{
			perEvent(analyze.MTUMismatch, (*judge).mtuMismatch),
			setToDifferentMTUs,
		},
	}
}

func (j *judge) mtuMismatch(flow *analyze.Flow, t *analyze.Tally) *finding.Finding {
	return &finding.Finding{
		ID: MTUMismatch, Severity: finding.Warning,
		Summary: fmt.Sprintf("%s works with a path MTU of %s and %s with %s, %s.",
			flow.Src, human.Number(t.First.Size), flow.Dst, human.Number(t.First.Passed), onConnections(t)),
		Details: []string{"Messages above the smaller one fail. The gaps and resends on such a connection follow from that, and are not counted as loss."},
	}
}
