package rules

import "slices"

func congestionRules() []Rule { return slices.Concat(loopRules(), classRules(), pauseRules()) }

func loopRules() []Rule {
	return []Rule{{
		ID:      NotECT,
		Title:   "Data is not ECN-capable",
		Meaning: `A switch may mark only packets that carry ECT. Without it, congestion control never starts, and queues grow until they pause or drop.`,
		Test:    `Data with the ECN field at 0. It is a note, or a warning under --expect-ect or beside loss or pause.`,
		Next:    `Turn ECN on at the sender. If it is already set there, a hop clears it, which compare will show.`,
	}, {
		ID:      CEWithoutCNP,
		Title:   "Marks reach the receiver and no CNP leaves it",
		Meaning: `The receiver's part of DCQCN is off, so the sender never learns of the congestion. Soft-RoCE never sends CNPs.`,
		Test: `Three or more marks on a direction's data, other return traffic after them, and no CNP at all.
Fewer CNPs than marks is normal, since they are paced.`,
		Next: `On the receiver, enable the notification point for this priority (on mlx5, ecn/roce_np/enable under the netdev
in sysfs), and compare np_ecn_marked_roce_packets with np_cnp_sent.`,
	}, {
		ID:      CNPIgnored,
		Title:   "CNPs reach the sender and its rate does not fall",
		Meaning: `The sender's part of DCQCN is off, so the queue keeps growing until PFC or drops take over.`,
		Test: `A queue pair's rate under five or more CNPs, over 150 us or more, falls by less than 8%. Such episodes must hold
half of the direction's CNPs, and be over twice as many as those in which it does fall. One capture point claims this only from the sender's side, where it sees CNPs and no marks.`,
		Next: `On the sender, enable the reaction point for this priority (on mlx5, ecn/roce_rp/enable under the netdev in
sysfs), and compare rp_cnp_handled with rp_cnp_ignored.`,
	}, {
		ID:      PacketTrimmed,
		Title:   "A switch cut the payload off packets",
		Meaning: `A switch with trimming forwards the headers of a packet that it would have dropped. The payload is lost all the same, so its queue overflowed.`,
		Test: `A frame shorter on the wire than its headers claim, in a flow whose other long frames arrive whole; or a FIRST
or MIDDLE packet below the path MTU with another DSCP. Frames that a mirror cut do not count.`,
		Next: `Read the trim counters of the switches before this point to find the queue, and check that ECN marks well before it fills.`,
	}}
}

func classRules() []Rule {
	return []Rule{{
		ID:      QoSMismatch,
		Title:   "Traffic is not in the class that it was meant for",
		Meaning: `Switches choose the queue by DSCP or PCP. RoCE in the wrong queue gets neither PFC nor ECN, and CNPs in the wrong one wait behind the congestion that they report.`,
		Test:    `A marking that differs from --expect-dscp, --expect-pcp, --expect-cnp-dscp or --profile. Queue pair 1 is exempt, and an untagged frame has no PCP to be wrong.`,
		Next: `Check the sender's traffic class (NCCL_IB_TC and cma_roce_tos take the ToS byte, four times the DSCP). If that is
right, a hop rewrites it: check that each port trusts DSCP, or run compare.`,
	}, {
		ID:      QoSInconsistent,
		Title:   "Markings disagree with each other",
		Meaning: `There is no standard DSCP for RoCE, so with nothing expected only a disagreement can be pointed out.`,
		Test: `The two directions of a host pair differ, one direction mixes classes, or a tunnel's DSCP is not that of its
contents. It is a warning where one direction is marked and the other is at 0.`,
		Next: `Give --expect-dscp or --profile to see which side is wrong, then check that host's traffic class and the trust mode of its ports.`,
	}, {
		ID:      DCBXMismatch,
		Title:   "Traffic does not use the priority that LLDP announces",
		Meaning: `The port protects one priority with PFC, and the data travels on another.`,
		Test:    `The data's priority, from its tag or an announced DSCP map, is not among those announced for PFC or for RoCE. From a willing port it is a note.`,
		Next:    `Make the host's priority map agree with the switch's (mlnx_qos or 'dcb app show'), or let the host accept the switch's settings.`,
	}, {
		ID:      OverlayHidesECN,
		Title:   "A tunnel hides ECN from the underlay",
		Meaning: `Underlay switches see only the outer header. Under RFC 6040 the tunnel copies the inner ECN field outward, and an outer mark back in.`,
		Test: `ECN-capable data in a tunnel that is Not-ECT: a note, or a warning under --expect-ect or beside loss or pause.
Not-ECT data under an outer CE is always a warning. A mirror's own header is not judged.`,
		Next: `Set the tunnel ends to copy ECN in both directions, and the DSCP too (uniform mode).`,
	}, {
		ID:      SharedSourcePort,
		Title:   "Many queue pairs share one UDP source port",
		Meaning: `ECMP hashes on the source port. Queue pairs that share one all take the same path, however many are opened to spread the load.`,
		Test:    `Eight or more queue pairs from one host to another, all with the same port.`,
		Next:    `Leave the flow label at 0 so that the card derives a port for each queue pair, or have the switches hash on the destination queue pair.`,
	}}
}

func pauseRules() []Rule {
	return []Rule{{
		ID:      PFCStorm,
		Title:   "A port paused its link without a break",
		Meaning: `The sender of the pauses is not draining its queue. The pause spreads upstream, and stalls traffic that never goes near it.`,
		Test: `An unbroken pause past --storm-after (100 ms), where each frame replaces the running timer. With no link speed,
it is a run of XOFFs with no XON, and the finding says up to what speed that is unbroken.`,
		Next: `Follow the pauses downstream to the port that sends them and receives none. If that is a host, look for a hung
driver or PCIe stall. Turn on the PFC watchdog on the switches.`,
	}, {
		ID:      PFCIgnored,
		Title:   "A sender ignores pause",
		Meaning: `The class is lossless on one side of the link only, so the pausing side's buffer overflows.`,
		Test: `Three or more data frames addressed to the pause's sender, on the paused priority, later than --pause-grace
(10 us) into a pause. ACKs and the pausing side's own traffic do not count.`,
		Next: `Enable PFC for that priority on the port that sends the data (mlnx_qos or 'dcb pfc show'), and check that it maps this DSCP to that priority.`,
	}, {
		ID:      PFCWrongPriority,
		Title:   "A priority that should be lossy is paused",
		Meaning: `Either RoCE has been mapped to that priority, or other traffic has been made lossless and can now block the link.`,
		Test:    `An XOFF for a priority outside --expect-pcp.`,
		Next:    `Compare the PFC-enabled priorities and the DSCP-to-priority map at the two ends of the link.`,
	}, {
		ID:      PFCWithoutECN,
		Title:   "PFC acts before ECN",
		Meaning: `ECN should slow the senders before a queue is full enough to pause. Here pause does the work alone, and it holds up every flow of the class.`,
		Test:    `A priority paused for 5% of the time by ten or more XOFFs (100 XOFFs with no link speed), and no CE mark or CNP.`,
		Next:    `Enable ECN on that queue, with its thresholds well below the XOFF threshold. If a host sends the pauses, look at its PCIe and memory bandwidth.`,
	}, {
		ID:      GlobalPause,
		Title:   "The link uses 802.3x pause, not PFC",
		Meaning: `A global pause stops every priority, so congestion in one class holds up CNPs, storage and routing protocols too.`,
		Test:    `Any MAC control frame with opcode 1.`,
		Next:    `Turn link-level pause off at both ends ('ethtool -A DEVICE rx off tx off') and enable PFC for the RoCE priority.`,
	}}
}
