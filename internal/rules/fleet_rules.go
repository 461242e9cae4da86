package rules

// The finding IDs that only fleet gives.
const (
	SuspectHost      = "suspect-host"
	Incast           = "incast"
	MarkingOutlier   = "marking-outlier"
	NodeMissing      = "node-missing"
	ReportUnreadable = "report-unreadable"
)

func fleetRules() []Rule {
	return []Rule{
		{
			ID:    SuspectHost,
			Title: "One host is common to the bad pairs",
			Meaning: "Packets go missing between this host and several of its peers, while the traffic that avoids it is " +
				"much cleaner. The fault is on what those pairs share: its NIC, its cable, or its switch port.",
			Test: "Faults are losses, timeouts, unanswered requests and corrupted frames. The host's worst peer is left " +
				"out, so one bad pair names nobody. With its other peers it must have ten times the faults per frame of " +
				"the traffic that avoids it, by a margin that chance gives in under 1 fleet in 20; and as many bad " +
				"pairs must be as unlikely to meet at one host, given how many others are bad. Loss into an incast " +
				"target is not held against it. A host that is in every bad pair but fails this test is only noted, as info.",
			Next: "Read the error, discard and FEC counters on its NIC and its switch port, and reseat or swap the cable. " +
				"Drain the host, and see whether the job recovers.",
		},
		{
			ID:    Incast,
			Title: "Many hosts send to one, and its link is congested",
			Meaning: "The senders together offer more than the target's link carries, so the switch queue in front of it " +
				"fills. The target is not faulty. Marks alone are congestion control at work; loss means that it acts too late.",
			Test: "Three or more hosts each send it a real share of data, it receives at least twice the median of the " +
				"other reporting ports, and there are CE marks or losses on the way in, or it sends pause frames. " +
				"It is a warning only with loss.",
			Next: "Check the ECN thresholds, the PFC headroom and the discards on the switch port that faces the target, " +
				"or spread the load.",
		},
		{
			ID:    MarkingOutlier,
			Title: "A few hosts mark their packets differently from the rest",
			Meaning: "Switches choose the queue by DSCP or PCP, and mark only ECN-capable packets. A host that was set " +
				"up differently may be outside the lossless class, or outside congestion control.",
			Test: "Each address counts by the marking on most of its data, or of its CNPs. One value must be used by two " +
				"thirds of the hosts or more, and the odd one by a third at most. Hosts are judged by their own captures. " +
				"One with no capture is judged by what arrives from it, against what arrives from the others.",
			Next: "Compare the host's traffic class, trust mode and ECN settings with a good host's: cma_roce_tos, " +
				"mlnx_qos, and the job's own setting, such as NCCL_IB_TC.",
		},
		{
			ID:    NodeMissing,
			Title: "A host or device gave no report",
			Meaning: "It was down, hung, or could not capture or read its capture. It is not known to be healthy: only " +
				"what its peers saw of it counts.",
			Test: "collect leaves a record, with the reason, for every node that it was asked for and got no report from. " +
				"Of a host that collect was never asked for, fleet can only say that its address has no report.",
			Next: "Put right what the reason names and collect again. For a node that hung or died, look at " +
				"'scontrol show node' and its kernel log: it may be what slows the job.",
		},
		{
			ID:      ReportUnreadable,
			Title:   "A file among the reports could not be used",
			Meaning: "It is damaged, from a newer release, or not the report of one capture. The other files were merged without it.",
			Test:    "A report is the JSON that collect or analyze writes, of at most 64 MiB. In a folder, every .json file is tried.",
			Next:    "Make the report again from its capture, or move the file away if it is not one.",
		},
	}
}
