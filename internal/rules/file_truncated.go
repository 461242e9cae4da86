package rules

import (
	"fmt"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/internal/finding"
	"github.com/roce-pcap/roce-pcap/internal/human"
)

// FileTruncated is the ID of this finding.
const FileTruncated = "file-truncated"

func fileTruncatedRule() Rule {
	return Rule{
		ID:      FileTruncated,
		Title:   "A file is cut short or damaged",
		Meaning: `Everything before the damage was analysed, and nothing after it.`,
		Test: `A record that ends early, a length that cannot be right, or a broken compressed stream. It is a note if
the file merely stops, and a warning otherwise.`,
		Next:   `A cut in the last frame only means that the capture was killed. Otherwise copy the file again.`,
		Checks: []Check{ofInput((*judge).fileTruncated)},
	}
}

func (j *judge) fileTruncated() []finding.Finding {
	var found []finding.Finding
	for i, input := range j.Capture.Inputs {
		d := input.Damage
		if d == nil {
			continue
		}
		var details []string
		if !d.CutShort && input.Compression != "" {
			details = []string{"If the damage came after compression, earlier frames may be wrong too, and so may findings that rest on them."}
		}
		found = append(found, finding.Finding{
			Details: details,
			ID:      FileTruncated, Severity: severityIf(input.Frames == 0 || !d.CutShort, finding.Warning, finding.Info), Count: 1,
			Summary: fmt.Sprintf("%s is cut short or damaged at frame %s (byte %s): %s. Only what comes before was analysed.",
				input.Name, human.Number(d.Frame), human.Number(d.Offset), d.Cause),
			Evidence: j.evidence(nil, "", noted{analyze.FrameRef{Input: i, Number: input.Frames}, "the last whole frame"}),
		})
	}
	return found
}
