package counters

// Group sorts counters by the kind of trouble that they show.
type Group string

// The groups.
const (
	Loss       Group = "loss"
	Starvation Group = "receiver starvation"
	Verbs      Group = "verbs errors"
	Congestion Group = "congestion"
	Pause      Group = "pause"
	Physical   Group = "physical"
	Bus        Group = "bus"
	Traffic    Group = "traffic"
	Other      Group = "other"
)

// Groups lists the groups in the order that they are shown.
func Groups() []Group {
	return []Group{Loss, Starvation, Verbs, Congestion, Pause, Physical, Bus, Traffic, Other}
}

// Event is what a counter counts, whatever its vendor calls it.
type Event string

// The events. A requester issues SEND, WRITE or READ, and a responder answers.
const (
	NAKReceived     Event = "sequence-nak-received"
	NAKSent         Event = "sequence-nak-sent"
	OutOfSequence   Event = "out-of-sequence"
	Duplicate       Event = "duplicate-request"
	ImpliedNAK      Event = "implied-nak"
	Timeout         Event = "ack-timeout"
	RetryRound      Event = "retry-round"
	RetriesExceeded Event = "retries-exceeded"
	Resent          Event = "resent"
	AdaptiveResend  Event = "adaptive-resend"
	SlowRestart     Event = "slow-restart"
	SendFailed      Event = "send-failed"
	TxDrop          Event = "nic-transmit-drop"
	RingDrop        Event = "ring-drop"
	IngressDrop     Event = "switch-ingress-drop"
	IWARP           Event = "iwarp-error"
	NICDrop         Event = "nic-drop"
	TooLong         Event = "too-long"
	SwitchDrop      Event = "switch-drop"
	RoCEDrop        Event = "switch-roce-drop"
	CNPDrop         Event = "switch-cnp-drop"
	OtherDrop       Event = "other-drop"

	RNRReceived Event = "rnr-nak-received"
	RNRSent     Event = "rnr-nak-sent"
	RNRExceeded Event = "rnr-retries-exceeded"

	FatalReceived Event = "fatal-nak-received"
	FatalSent     Event = "fatal-nak-sent"
	LocalError    Event = "local-error"
	FailedWork    Event = "failed-completion"
	FlushedWork   Event = "flushed-completion"

	CEReceived     Event = "ce-received"
	CEMarked       Event = "ce-marked"
	NICMarked      Event = "ce-marked-by-nic"
	CNPSent        Event = "cnp-sent"
	CNPHandled     Event = "cnp-handled"
	CNPIgnored     Event = "cnp-ignored"
	CNPForwarded   Event = "cnp-forwarded"
	SlowRestartCNP Event = "slow-restart-cnp"

	PFCReceived        Event = "pfc-received"
	PFCSent            Event = "pfc-sent"
	PFCTimeReceived    Event = "pfc-time-received"
	PFCTimeSent        Event = "pfc-time-sent"
	PFCSpells          Event = "pfc-spells-received"
	GlobalReceived     Event = "global-pause-received"
	GlobalSent         Event = "global-pause-sent"
	GlobalTimeReceived Event = "global-pause-time-received"
	GlobalTimeSent     Event = "global-pause-time-sent"
	PauseReceived      Event = "any-pause-received"
	PauseSent          Event = "any-pause-sent"
	PauseDetail        Event = "pause-detail"
	StormDetected      Event = "storm-detected"
	StormRestored      Event = "storm-restored"
	StormActive        Event = "storm-active"
	StormDrop          Event = "storm-drop"
	NICStall           Event = "nic-stall"

	Headroom Event = "headroom-used"

	BadICRC      Event = "bad-icrc"
	BadFCS       Event = "bad-fcs"
	SymbolError  Event = "symbol-error"
	ReceiveError Event = "receive-error"
	LinkIsDown   Event = "link-is-down"
	BadSignal    Event = "bad-signal"
	Corrected    Event = "fec-corrected"
	LinkDown     Event = "link-down"
	PortIsDown   Event = "port-is-down"

	BusError      Event = "pcie-error"
	BusStall      Event = "pcie-stall"
	BusStallShare Event = "pcie-stall-share"

	PacketsSent      Event = "rdma-packets-sent"
	PacketsReceived  Event = "rdma-packets-received"
	VportSent        Event = "vport-rdma-packets-sent"
	VportReceived    Event = "vport-rdma-packets-received"
	WordsSent        Event = "rdma-words-sent"
	WordsReceived    Event = "rdma-words-received"
	PortSent         Event = "frames-sent"
	PrioritySent     Event = "priority-frames-sent"
	PriorityReceived Event = "priority-frames-received"
	Requests         Event = "requests-received"
	Completions      Event = "completions"
	DeferredACK      Event = "ack-deferred"
)

// isError reports whether the event should not happen. Marks, CNPs, short pauses, flushes and what FEC repairs are a fabric at work.
func (e Event) isError(group Group) bool {
	switch e {
	case SlowRestart, OtherDrop, FlushedWork, Corrected, BusStallShare:
		return false
	case CNPIgnored, GlobalReceived, GlobalSent, StormDetected, StormActive, StormDrop, NICStall:
		return true
	}
	return group == Loss || group == Starvation || group == Verbs || group == Physical || group == Bus
}
