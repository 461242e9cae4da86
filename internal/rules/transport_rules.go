package rules

func transportRules() []Rule {
	return []Rule{{
		ID:    PacketLoss,
		Title: "The network lost packets",
		Meaning: `A reliable connection mends a drop by sending everything again from the missing packet, so one
drop can cost hundreds of packets, and a drop at the end of a burst costs a whole ACK timeout.`,
		Test: `Before the capture point: a hole in the PSNs that a resend fills. After it: a sequence NAK or READ
retry for a packet that was seen to pass. Between two points: a packet seen at one and not at the
next. A hole that is acknowledged with no resend is capture-loss, and one that a late packet fills
is reordering. Each go-back counts once, however many packets it resends. It is critical when
resends reach 5% of the direction's frames or one recovery takes a second.`,
		Next: `Read the discard and CRC counters of each port on the stretch named, and check that PFC covers this class there.`,
	}, {
		ID:    Reordering,
		Title: "Packets came out of order",
		Meaning: `A receiver that wants packets in order treats a late one as lost: it sends a NAK, and the sender
goes back. The cost is that of loss, but no drop counter moves.`,
		Test: `A hole is filled, and the sender then carries on past it without repeating what followed. Beyond the
capture point, the sign is a NAK for one PSN and then for the next, with no resend in between.
It is a warning only if it cost NAKs or resends.`,
		Next: `Look for per-packet load balancing or adaptive routing on the path, a bond in round-robin mode,
or a flapping ECMP member. If spraying is intended, turn on out-of-order placement on both cards.`,
	}, {
		ID:    RetransmitTimeout,
		Title: "A sender waited out its ACK timer",
		Meaning: `Nothing follows the last packet of a burst, or its ACK, to reveal that it was lost. The connection
stands still for 4.096 us x 2^n: 67 ms at n = 14, over a second at n = 18. A collective waits for
its slowest member, so a few of these slow a whole job.`,
		Test: `A resend after silence on that connection (eight mean ACK latencies, within 100 us to 50 ms) which no
NAK, RNR NAK or hole in READ data explains. Real timers may run longer than their nominal value.`,
		Next: `Look for drops in both directions, the ACKs' class included. Lowering the timeout (NCCL_IB_TIMEOUT)
shortens the stall, but does not remove its cause.`,
	}, {
		ID:      NoResponse,
		Title:   "Requests are resent and never answered",
		Meaning: `The peer or the path to it is gone. When the retries run out, the application gets "transport retry counter exceeded".`,
		Test: `Two timeouts in a row for one PSN (three, if the answers could not be paired) and no answer up to the
end of the capture. A connection whose link was paused during the wait is not called unresponsive.`,
		Next: `Check that the peer's process and port are up, then its route and neighbour entry in both directions.
A capture at the peer shows whether the requests arrive.`,
	}, {
		ID:      MTUBlackHole,
		Title:   "Large packets never arrive while small ones do",
		Meaning: `Some hop's MTU is below the path MTU that the two cards agreed on. RoCE is never fragmented and ignores ICMP, so it retries until it fails.`,
		Test: `At the receiver: three rounds of resends in which only the short last packets arrive. At the sender it is
an inference: a NAK names a large packet that a smaller one followed, and none of three resends is acknowledged.`,
		Next: `Check the MTU of every port, VLAN interface and tunnel on the path. A path MTU of 4096 needs an IP MTU of 4200.`,
	}, {
		ID:      ReceiverNotReady,
		Title:   "The receiver had no buffer posted",
		Meaning: `A SEND, or a WRITE with immediate data, found the receive queue empty. The receiving application is too slow; the network is not at fault.`,
		Test:    `An RNR NAK. The resends after it, and the sequence NAK that packets in flight may draw, are charged to it and are not loss.`,
		Next:    `On the receiver, post more receives or poll sooner, and look for a busy or badly pinned CPU. Its out_of_buffer counter should agree.`,
	}, {
		ID:      FatalNAK,
		Title:   "The responder refused a request for good",
		Meaning: `An invalid request, a remote access error or a remote operational error. The queue pair goes to its error state, and all later work on it is flushed.`,
		Test:    `A NAK with any code but that of a sequence error.`,
		Next:    `Read the completion errors of the application and the kernel log on the responder.`,
	}, {
		ID:      ConnectFailed,
		Title:   "A connect was rejected or never answered",
		Meaning: `The connection manager could not set a connection up. Programs that swap queue pair numbers over TCP, as NCCL does, never show this.`,
		Test:    `A CM reject, or a CM request sent three times with no reply.`,
		Next:    `Check that the service is listening on that address and port, and read its log.`,
	}, {
		ID:      ICRCError,
		Title:   "Frames were corrupted",
		Meaning: `The ICRC covers a packet from end to end, so it catches damage inside a switch as well as on a cable. The receiver drops such a packet, at the cost of a loss.`,
		Test: `A whole frame whose ICRC is wrong. A frame that the capture cut short cannot be checked and never counts.
Where every frame of a direction fails and traffic goes on regardless, the capture path rewrote them, and it is a note.`,
		Next: `Read the FCS and FEC counters of each port before this point. If they are clean, suspect a switch's memory, or a device that rewrites headers.`,
	}, {
		ID:      UnexplainedGap,
		Title:   "Packets are missing, and this point cannot say who lost them",
		Meaning: `A gap is settled by what follows it: a resend, a late arrival or an ACK. Here none of them could be seen.`,
		Test:    `A hole on UC, or where only one direction was captured. It is a note if the capture merely ends before the answer.`,
		Next:    `Capture both directions, or at both ends and run compare. With --counters, the receiver's own counts can settle it.`,
	}, {
		ID:      UnexplainedResend,
		Title:   "Packets were resent, and this point cannot say why",
		Meaning: `A sender goes back only when something was lost, late or refused, so there is a fault. The NAK that would name it is not in the capture.`,
		Test:    `A repeat of PSNs with no hole, NAK, RNR NAK or timeout before it. Mirror copies are set aside first.`,
		Next:    `Capture both directions without drops. On the sender, packet_seq_err, rnr_nak_retry_err and roce_adp_retrans tell the causes apart.`,
	}}
}
