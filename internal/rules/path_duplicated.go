package rules

import (
	"fmt"

	"github.com/roce-pcap/roce-pcap/internal/compare"
	"github.com/roce-pcap/roce-pcap/internal/finding"
	"github.com/roce-pcap/roce-pcap/internal/human"
)

// Duplication is the ID of this finding.
const Duplication = "packet-duplicated"

func duplicationRule() Rule {
	return Rule{
		ID:    Duplication,
		Title: "A hop delivers packets twice",
		Meaning: "The receiver discards the second copy, so it costs bandwidth and not data. " +
			"It points to flooding, a loop, or a mirror that copies some packets twice.",
		Test: "A packet passes one point once and the next point twice. " +
			"Copies that the point itself shows to be a mirror's are left out first.",
		Next:   "Check the mirror session first, then the bond mode and MAC learning on this hop.",
		Checks: []Check{perHop(crossing.duplicated, (*pathJudge).hopDuplicates)},
	}
}

func (j *pathJudge) hopDuplicates(hit *affected) *finding.Finding {
	f := hit.finding(Duplication, compare.Duplicated)
	f.Severity = finding.Info
	f.Summary = fmt.Sprintf("%s %s passed %s once and %s twice.", human.Count(hit.count, hit.noun()), hit.whose(), hit.Upstream, hit.Downstream)
	return f
}
