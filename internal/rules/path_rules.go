package rules

// The finding IDs that need two capture points.
const (
	CNPLost         = "cnp-lost"
	DSCPRemarked    = "dscp-remarked"
	PCPRemarked     = "pcp-remarked"
	ECNCleared      = "ecn-cleared"
	NoCommonTraffic = "no-common-traffic"
	Duplication     = "packet-duplicated"
	PointOrder      = "point-order"
	OtherPath       = "other-path"
)

func pathRules() []Rule {
	return []Rule{
		{
			ID:    CNPLost,
			Title: "Congestion notifications do not reach the sender",
			Meaning: "The receiver answered CE marks with CNPs, and the network dropped them. The sender never " +
				"learns of the congestion, so the queue grows until PFC or drops take over.",
			Test: "A CNP passes one point and is absent at the next, while that point sees other packets of the " +
				"same direction before and after it. Counters show it as more CNPs sent than handled.",
			Next: "Check that the CNP class (often DSCP 48, priority 6) has a queue on the way back, " +
				"and that no ACL or policer drops it. CNPs may carry UDP source port 0.",
		},
		{
			ID:    DSCPRemarked,
			Title: "A hop rewrites the DSCP",
			Meaning: "Switches choose the queue by DSCP. Past this hop the packets may travel in a lossy queue " +
				"with no PFC or ECN, and CNPs may wait behind the data that they should slow.",
			Test: "The same packet carries one DSCP at one point and another at the next. " +
				"A packet that the hop trimmed is not counted.",
			Next: "Check the trust mode (it should be DSCP, or L3) and the rewrite policy of the ports on this hop.",
		},
		{
			ID:    PCPRemarked,
			Title: "A hop rewrites the VLAN priority",
			Meaning: "Where switches trust the VLAN priority, it chooses the queue and the PFC class. " +
				"Past this hop the packets may no longer be lossless.",
			Test: "The same packet is tagged at both points, with different priorities. " +
				"A tag that is added or removed is not a change, and a packet that the hop trimmed is not counted.",
			Next: "Check the priority maps and the egress rewrite policy of the ports on this hop.",
		},
		{
			ID:    ECNCleared,
			Title: "A hop clears the ECN bits",
			Meaning: "A packet that is no longer ECN-capable is dropped or paused where it would have been marked, " +
				"and a CE mark that is wiped never draws a CNP. Either way congestion control is blind.",
			Test: "The same packet is ECT or CE at one point and Not-ECT at the next, or CE and then ECT.",
			Next: "Look on this hop for a policy that rewrites the whole ToS byte, " +
				"or a tunnel end that does not copy ECN.",
		},
		{
			ID:      NoCommonTraffic,
			Title:   "The captures share no packet",
			Meaning: "Nothing can be said about the network between the two points. It is not packet loss.",
			Test:    "No packet has the same addresses, queue pair, opcode, PSN and IP ID at both points.",
			Next: "Capture at both points at the same time, on the ports that this traffic takes. " +
				"The clocks need not agree, but address translation between the points hides the match.",
		},
		{
			ID:    Duplication,
			Title: "A hop delivers packets twice",
			Meaning: "The receiver discards the second copy, so it costs bandwidth and not data. " +
				"It points to flooding, a loop, or a mirror that copies some packets twice.",
			Test: "A packet passes one point once and the next point twice. " +
				"Copies that the point itself shows to be a mirror's are left out first.",
			Next: "Check the mirror session first, then the bond mode and MAC learning on this hop.",
		},
		{
			ID:      PointOrder,
			Title:   "The points were not given in path order",
			Meaning: "Hops are taken between neighbouring arguments, so in the wrong order they overlap.",
			Test: "With three points or more, TTLs or round-trip times show that a point does not lie between " +
				"its neighbours. The points are then compared in the order that the traffic passes them.",
			Next: "Check that each file has the name of the point where it was captured.",
		},
		{
			ID:      OtherPath,
			Title:   "Some connections were seen at only one end of a hop",
			Meaning: "They may have taken another path, or a capture filter left them out. They are not judged on this hop.",
			Test: "One point holds packets to a queue pair and its neighbour holds none. " +
				"If a point further on sees them, they are judged between the points that do.",
			Next: "If they should cross this hop, capture on every member of the bond or ECMP group.",
		},
	}
}
