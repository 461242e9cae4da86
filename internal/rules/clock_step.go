package rules

import (
	"cmp"
	"fmt"

	"github.com/roce-pcap/roce-pcap/internal/finding"
	"github.com/roce-pcap/roce-pcap/internal/human"
)

// ClockStep is the ID of this finding.
const ClockStep = "clock-step"

func clockStepRule() Rule {
	return Rule{
		ID:      ClockStep,
		Title:   "The capture's clock ran backwards",
		Meaning: `Frames are taken in the order of the file, so counts hold. Anything measured in time across a step does not.`,
		Test:    `A frame stamped over a millisecond before the one ahead of it.`,
		Next:    `If files were joined end to end, give them separately. Otherwise let the capturing host's clock slew, not step.`,
		Live:    true,
		Checks:  []Check{ofInput((*judge).clockSteps), ofPath((*pathJudge).clockJumps)},
	}
}

func (j *judge) clockSteps() []finding.Finding {
	steps := j.Capture.ClockSteps
	if steps == 0 || j.Totals.RoCEFrames == 0 || len(j.path.stepsAt(j.self)) > 0 { // clockJumps tells those
		return nil
	}
	return []finding.Finding{{
		ID: ClockStep, Severity: finding.Info, Count: steps,
		Summary:  fmt.Sprintf("%s's clock ran backwards %s. Counts hold, but rates, waits and latencies may not.", cmp.Or(j.name, "The capture"), human.Count(steps, "time")),
		Evidence: j.evidence(nil, "frame.time_delta < -0.001", noted{j.Capture.FirstClockStep, "the first step back"}),
	}}
}
