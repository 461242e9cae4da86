package rules

import (
	"fmt"

	"github.com/roce-pcap/roce-pcap/internal/finding"
	"github.com/roce-pcap/roce-pcap/internal/human"
)

// MirrorDuplicates is the ID of this finding.
const MirrorDuplicates = "mirror-duplicates"

func mirrorDuplicatesRule() Rule {
	return Rule{
		ID:      MirrorDuplicates,
		Title:   "The capture holds some frames twice",
		Meaning: `A mirror of both ingress and egress copies each packet twice. The copies are left out of every count.`,
		Test: `A repeat with the same IPv4 ID from a sender that varies it, one taken at another place (other MACs, TTL or
interface), or one in a flow whose packets have all come twice. Equal bytes alone prove nothing.`,
		Next:   `Nothing is wrong. Mirroring one direction of each port halves the load.`,
		Live:   true,
		Checks: []Check{ofInput((*judge).mirrorDuplicates)},
	}
}

func (j *judge) mirrorDuplicates() []finding.Finding {
	copies := j.Totals.MirrorDuplicates
	if copies <= sumOver(j.path.directions, func(d *direction) uint64 { return d.Duplicated }) { // a hop made those
		return nil
	}
	return []finding.Finding{{
		ID: MirrorDuplicates, Severity: finding.Info, Count: copies,
		Summary: fmt.Sprintf("%s holds %s of frames that were sent once (%s of it). They are not counted as resends.",
			j.theCapture(), human.Count(copies, "extra copy"), human.Percent(copies, j.Totals.Frames)),
		Evidence: j.evidence(nil, "", noted{j.Capture.FirstCopy, "the first copy"}),
	}}
}
