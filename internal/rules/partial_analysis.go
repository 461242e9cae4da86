package rules

import (
	"fmt"

	"github.com/roce-pcap/roce-pcap/internal/finding"
	"github.com/roce-pcap/roce-pcap/internal/human"
)

// PartialAnalysis is the ID of this finding.
const PartialAnalysis = "partial-analysis"

func partialAnalysisRule() Rule {
	return Rule{
		ID:      PartialAnalysis,
		Title:   "Part of the input was not analysed",
		Meaning: `The verdict covers less than the whole input, and the finding says what was left out.`,
		Test:    `Reading was interrupted, frames could not be decoded, or there were more connections, host pairs or pause senders than are followed.`,
		Next:    `Analyse the capture in parts, with --host or with --from and --to.`,
		Live:    true,
		Checks:  []Check{ofInput((*judge).partialAnalysis), ofPath((*pathJudge).unjudged)},
	}
}

func (j *judge) partialAnalysis() []finding.Finding {
	var found []finding.Finding
	add := func(count uint64, severity finding.Severity, format string, args ...any) {
		if count > 0 {
			found = append(found, finding.Finding{ID: PartialAnalysis, Severity: severity, Count: count, Summary: fmt.Sprintf(format, args...)})
		}
	}
	t, left := &j.Totals, &j.Omitted
	if j.Capture.Interrupted {
		add(1, finding.Info, "Reading was interrupted after %s. The report covers only those.", human.Count(t.Frames, "frame"))
		found[0].Next = "Run it again to the end, or select a part with --from and --to."
	}
	add(left.UntrackedFrames, finding.Warning, "The table of connections was full at %s. %s of further ones are counted, but not checked for loss.",
		human.Number(t.Connections), human.Count(left.UntrackedFrames, "frame"))
	add(left.Flows, finding.Info, "Only the worst %s between hosts were judged; %s more are in the totals alone.",
		human.Count(len(j.Flows), "direction"), human.Number(left.Flows))
	add(left.PauseFrames, finding.Info, "%s came from more senders than are followed, and are in the totals alone.", human.Count(left.PauseFrames, "pause frame"))
	if unread := t.Clipped + t.Malformed + t.UnknownLink; t.RoCEFrames > 0 && unread > 0 {
		add(unread, finding.Info, "%s could not be decoded: %s cut too short, %s malformed, %s of an unknown link type.",
			human.Count(unread, "frame"), human.Number(t.Clipped), human.Number(t.Malformed), human.Number(t.UnknownLink))
		found[len(found)-1].Next = "If they were RoCE, capture again with a snap length of 128 or more, or 192 in a tunnel."
	}
	return found
}
