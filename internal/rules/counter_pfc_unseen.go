package rules

import (
	"slices"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/internal/counters"
	"github.com/roce-pcap/roce-pcap/internal/finding"
)

// PFCUnseen is the ID of this finding.
const PFCUnseen = "pfc-unseen"

func pfcUnseenRule() Rule {
	return Rule{
		ID:    PFCUnseen,
		Title: "The link was paused, and the capture does not show it",
		Meaning: "Pause counters moved, but the capture holds no pause frame. A port's MAC acts on these frames and discards them, " +
			"so a host capture or a SPAN seldom gets them. Silences in the capture may be pauses.",
		Test: "A counter of PFC or 802.3x frames rose, and no capture point has a frame of either kind. " +
			"A device that is known not to be in the capture is left out.",
		Next:   "Judge pause by the counters, not by this capture. To see the frames themselves, use a TAP on the paused link.",
		Checks: []Check{unseenPauses},
	}
}

func unseenPauses(facts *Facts) []finding.Finding {
	parties := facts.Parties
	if facts.anyCapture(func(t *analyze.Totals) bool { return t.PFCFrames+t.PauseFrames > 0 }) {
		return nil
	}
	unseen := func(row counters.Row) bool { return row.Group == counters.Pause && row.Moved() && row.Observed.Known }
	moved := movedBy(parties, func(rows []counters.Row) counters.Total {
		rows = where(rows, unseen)
		if t := counters.Sum(rows, counters.PFCReceived, counters.PFCSent, counters.GlobalReceived, counters.GlobalSent); t.Count > 0 {
			return t
		}
		return counters.Sum(rows, counters.PauseReceived, counters.PauseSent)
	})
	if len(moved) == 0 {
		return nil
	}
	f := counterFinding(PFCUnseen, finding.Warning, moved)
	f.Summary = "The link was paused, and the capture does not show it: " + moved.did("counted %s", "pause frame") + "."
	if pauses := where(counters.Pauses(parties), func(p counters.Pausing) bool { return slices.ContainsFunc(p.Rows, unseen) }); len(pauses) > 0 {
		f.Details = []string{"By the counters, " + PauseSentence(pauses[0]) + "."}
	}
	f.Details = append(f.Details, "A port's MAC consumes pause frames, so a host capture or a SPAN seldom gets them.")
	return from(finding.Counters, []finding.Finding{f})
}
