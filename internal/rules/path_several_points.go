package rules

import (
	"fmt"

	"github.com/roce-pcap/roce-pcap/internal/finding"
	"github.com/roce-pcap/roce-pcap/internal/human"
	"github.com/roce-pcap/roce-pcap/internal/topology"
)

// SeveralPoints is the ID of this finding.
const SeveralPoints = "several-points"

func severalPointsRule() Rule {
	return Rule{
		ID:    SeveralPoints,
		Title: "One capture holds several points",
		Meaning: `The same packets were copied in more than one place, as by a mirror of a switch's ingress and egress, or by several
switches that send to one collector. The places were compared, so a drop or a rewrite between them is found.`,
		Test: `Frames that differ in file, interface, mirror source or session, direction, MACs or TTL hold the same transmissions.
Those that hold none in common are parts of one point, and copies that differ in none of these are mirror-duplicates,
unless their markings differ or they lie too far apart for a mirror. Then each packet's first copy is one point, and its second another.`,
		Next:   `If the guess is wrong, name what tells the points apart with --points, or take the capture as one with --points one.`,
		Checks: []Check{ofPath((*pathJudge).severalPoints), uncomparedPoints},
	}
}

func (j *pathJudge) severalPoints() (found []finding.Finding) {
	words := [...]string{
		topology.ByFile: "file", topology.ByInterface: "interface", topology.BySession: "mirror session",
		topology.ByDirection: "direction", topology.ByMAC: "MAC addresses", topology.ByTTL: "TTL", topology.ByOrder: "their order in it",
	}
	for given := range len(j.points) {
		var names, files, by []string
		for _, p := range j.points {
			if p.place.Given != given {
				continue
			}
			names = append(names, p.name)
			for _, input := range p.Capture.Inputs {
				files = appendAbsent(files, input.Name)
			}
			for _, trait := range p.place.By {
				by = appendAbsent(by, words[trait])
			}
		}
		verb := "holds"
		if len(files) > 1 {
			verb = "hold"
		}
		if len(names) > 1 {
			found = append(found, pathNote(SeveralPoints, uint64(len(names)), nil, "%s %s %s, told apart by %s: %s. They were compared.",
				human.List(files, maxNamed), verb, human.Count(len(names), "capture point"), human.List(by, len(by)), human.List(names, 2*maxNamed)))
		}
	}
	return found
}

func uncomparedPoints(facts *Facts) []finding.Finding {
	if facts.Uncompared == 0 {
		return nil
	}
	return []finding.Finding{{
		ID: SeveralPoints, Severity: finding.Info, Count: uint64(facts.Uncompared), Source: finding.Packets, Alone: true,
		Summary: fmt.Sprintf("The stream holds %s, but could not be read again to compare them.", human.Count(facts.Uncompared, "capture point")),
		Details: []string{"It was taken as one point, so a later point's copies may pass for duplicates, resends or reordering."},
		Next:    "Save it to a file, or give it to compare, which copies a stream first.",
	}}
}
