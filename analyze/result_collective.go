package analyze

import (
	"net/netip"
)

// Collective is what NCCL's grants show of a job: who sends to whom, and who keeps whom waiting.
type Collective struct {
	// Shape is ring, tree, chain (part of a ring, or a pipeline) or mesh.
	Shape string `json:"shape"`
	// Order lists the hosts of a ring or chain as the data passes them.
	Order []netip.Addr `json:"order,omitempty"`
	// Edges has a row for each of up to 4,096 directions in which data went on grants.
	Edges []Edge `json:"edges"`
	// Hosts has a row for each of up to 4,096 hosts that sent on one, with the longest wait of its own first.
	Hosts []Member `json:"hosts"`
}

// Edge is the data that one host sent to another on its grants.
type Edge struct {
	Route
	// Grants counts the receiver's clear-to-send messages.
	Grants uint64 `json:"grants"`
	// Messages counts those that used one up.
	Messages uint64 `json:"messages"`
}

// Member is one host of a collective. All its times are on one clock, and cover its latest 128 to 256 steps.
type Member struct {
	// Host is its address.
	Host netip.Addr `json:"host"`
	// Receiver is the host that it kept waiting longest, and of which the rest of the row speaks.
	Receiver netip.Addr `json:"receiver"`
	// Source names the capture point or report that the row comes from, where there are several.
	Source string `json:"source,omitempty"`
	// Whole says that its inputs were in view. If not, only the start of each step was judged.
	Whole bool `json:"whole"`
	// Span runs from the start of its first step to the end of its last.
	Span int64 `json:"span_ns"`
	// StepCount counts its steps: collectives, or runs of them with no rest between.
	StepCount int `json:"step_count"`
	// LateSteps counts those with a wait of its own of 300 us or more.
	LateSteps int `json:"late_steps"`
	// LateWaits counts such waits, of which a step may hold many.
	LateWaits int `json:"late_waits"`
	// Own is their sum: the time for which it held a grant, lacked no input, and sent nothing.
	Own int64 `json:"own_wait_ns"`
	// Unfinished is the one of them that was still running when the capture ended. It is left out below 100 ms.
	Unfinished int64 `json:"unfinished_wait_ns,omitempty"`
	// TypicalWait is their median, or 0 without any.
	TypicalWait int64 `json:"typical_wait_ns"`
	// Input is the time for which it held a grant and waited for its own input.
	Input int64 `json:"input_wait_ns"`
	// Since is the frame from which its longest wait ran.
	Since FrameRef `json:"longest_wait_from,omitzero"`
	// Until is the frame that ended that wait.
	Until FrameRef `json:"longest_wait_to,omitzero"`
	// Steps holds the latest 64, for the first 32 hosts.
	Steps []Step `json:"steps,omitempty"`
}

// Step is a stretch in which a host had grants to use.
type Step struct {
	// Start is when the first grant came.
	Start int64 `json:"start_ns"`
	// FirstSend is when its first message began.
	FirstSend int64 `json:"first_send_ns"`
	// End is when its last message ended.
	End int64 `json:"end_ns"`
	// Own is the time in it for which the host kept its receiver waiting.
	Own int64 `json:"own_wait_ns"`
	// Input is the time in it for which the host lacked its input.
	Input int64 `json:"input_wait_ns"`
}
