package rules

// The finding IDs that only counters give.
const (
	PFCUnseen       = "pfc-unseen"
	CounterMismatch = "counter-mismatch"
	CounterReset    = "counter-reset"
)

const (
	nextPFCUnseen = "Judge pause by the counters, not by this capture. To see the frames themselves, use a TAP on the paused link."
	nextMismatch  = "Check that both dumps are from the device and host that the capture shows, and were taken just before and just " +
		"after it. If the address was wrongly guessed, give --counted-host."
	nextReset = "Give the earlier dump first. If the order is right, look for a reboot, driver reload or counter clear between " +
		"the two, and take both again."
)

func counterRules() []Rule {
	return []Rule{
		{
			ID:    PFCUnseen,
			Title: "The link was paused, and the capture does not show it",
			Meaning: "Pause counters moved, but the capture holds no pause frame. A port's MAC acts on these frames and discards them, " +
				"so a host capture or a SPAN seldom gets them. Silences in the capture may be pauses.",
			Test: "A counter of PFC or 802.3x frames rose, and no capture point has a frame of either kind. " +
				"A device that is known not to be in the capture is left out.",
			Next: nextPFCUnseen,
		},
		{
			ID:    CounterMismatch,
			Title: "The counters and the packets disagree",
			Meaning: "The counters cannot be those of the traffic in the capture. Most often they were read on another host or device, " +
				"or at another time. Neither is then used to settle what the other leaves open.",
			Test: "The capture holds over 1% more packets, NAKs or CNPs from the host than it counted, or it holds the host's packets " +
				"and lacks NAKs that were counted. A capture that merely saw less is no mismatch. Nor are packets lost past the " +
				"capture point, rxe's low rcvd_seq_err, or dumps whose times show that they do not span the capture.",
			Next: nextMismatch,
		},
		{
			ID:      CounterReset,
			Title:   "A counter fell",
			Meaning: "The counter was reset between the two dumps, or the files are swapped. It has no delta, and the device's other deltas may be too low.",
			Test: "A counter fell, or a switch says that it was cleared in between. A known 32-bit counter that went from the top quarter " +
				"of its range to the bottom quarter has wrapped instead, and known gauges may fall. If only a few counters of unknown " +
				"meaning fell, they may be gauges too, and the finding is info.",
			Next: nextReset,
		},
	}
}
