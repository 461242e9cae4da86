package rules

import (
	"strings"

	"github.com/roce-pcap/roce-pcap/internal/finding"
)

// PartialAnalysis is the ID of this finding.
const PartialAnalysis = "partial-analysis"

func partialAnalysisRule() Rule {
	return Rule{
		ID:      PartialAnalysis,
		Title:   "Part of the input was not analysed",
		Meaning: `The verdict covers less than the whole input, and the finding says what was left out.`,
		Test: `Reading was interrupted, frames were cut off inside their headers, or a limit on connections, host pairs, markings
or pause senders was reached; or over 5% of the frames could not be decoded, paired or judged by their transport.`,
		Next:   `Analyse the capture in parts, with --host or with --from and --to.`,
		Live:   true,
		Checks: []Check{ofInput((*judge).partialAnalysis), ofPath((*pathJudge).unjudged)},
	}
}

// partialAdvice has what to do about each reason for a gap in the coverage that no other finding tells. It is never written.
var partialAdvice = map[string]string{
	"interrupted":      "Run it again to the end, or select a part with --from and --to.",
	"clipped":          "Capture again with a snap length of 128 or more, or 192 in a tunnel.",
	"malformed":        "Look at them with 'roce-pcap packets'. A mirror that cuts frames and leaves their lengths wrong has this effect.",
	"unknown-link":     "Capture on an Ethernet interface.",
	"tunnel":           "Mirror with SPAN, ERSPAN or plain GRE.",
	"other-port":       "Give that port with --port.",
	"unpaired":         "Capture the CM exchange too, or capture at both ends and run compare, which needs no pairing.",
	"unreliable":       "Capture at both ends and run compare, which needs no ACKs.",
	"mrc":              "Capture at both ends and run compare, which needs no ACKs.",
	"other-transport":  "Capture at both ends and run compare, which needs no ACKs.",
	"connection-limit": "", "pause-limit": "", "flow-limit": "", "class-limit": "", "event-limit": "", "handshake-limit": "",
}

func (j *judge) partialAnalysis() []finding.Finding {
	var found []finding.Finding
	for _, gap := range finding.CoverageOf([]finding.Account{j.account()}).Gaps {
		if next, told := partialAdvice[gap.Reason]; told && (j.Totals.RoCEFrames > 0 || next == "" || j.Capture.Interrupted) {
			found = append(found, finding.Finding{
				ID: PartialAnalysis, Severity: finding.Info, Count: max(gap.Count, 1), Next: next,
				Summary: strings.ToUpper(gap.Why[:1]) + gap.Why[1:] + ".",
			})
		}
	}
	return found
}
