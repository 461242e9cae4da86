package analyze

import (
	"github.com/roce-pcap/roce-pcap/analyze/internal/pause"
	"github.com/roce-pcap/roce-pcap/analyze/stats"
)

// Role is what a packet is for.
type Role string

// The roles. Data covers every request and READ data; ACK covers NAKs and atomic results too.
const (
	RoleData Role = "data"
	RoleACK  Role = "ack"
	RoleCNP  Role = "cnp"
	RoleCM   Role = "cm" // anything to queue pair 1
)

// Class counts a flow's frames of one role and marking.
type Class struct {
	Role Role               `json:"kind"`
	TOS  uint8              `json:"tos"`
	DSCP uint8              `json:"dscp"`
	ECN  uint8              `json:"ecn"`
	PCP  stats.Maybe[uint8] `json:"pcp"`
	// OuterTOS is the marking of the overlay that carried them.
	OuterTOS stats.Maybe[uint8] `json:"outer_tos"`
	// Trimmed says that a switch cut these frames, and so chose their DSCP.
	Trimmed bool     `json:"trimmed,omitempty"`
	Frames  uint64   `json:"frames"`
	Bytes   uint64   `json:"bytes"`
	First   FrameRef `json:"first_frame"`
}

// Congestion holds the timing of congestion control over all connections.
type Congestion struct {
	CEToCNP     *stats.Distribution `json:"ce_to_cnp_ns"`
	CNPInterval *stats.Distribution `json:"cnp_interval_ns"`
	// ACK latency, split by whether a pause fell between request and answer.
	LatencyPaused   stats.Spread `json:"ack_latency_paused_ns"`
	LatencyUnpaused stats.Spread `json:"ack_latency_unpaused_ns"`
}

// Loop holds what one flow's data shows of the relay from ECT through CE and CNP to a rate cut.
type Loop struct {
	// Data frames: all, those that were not ECN-capable, and those marked CE.
	Data   uint64 `json:"data_frames"`
	NotECT uint64 `json:"not_ect"`
	Marked uint64 `json:"marked"`
	// MarkedQPs counts the destination queue pairs that got marks.
	MarkedQPs uint64   `json:"marked_queue_pairs"`
	FirstMark FrameRef `json:"first_mark,omitzero"`
	// AnsweredMarks says that return traffic passed long enough after the first mark to have held a CNP.
	AnsweredMarks bool `json:"return_traffic_after_marks"`

	// CNPs came back from the destination; BesideNAK of them came with a sequence NAK and no mark.
	CNPs      uint64       `json:"cnps"`
	BesideNAK uint64       `json:"cnps_beside_nak"`
	FirstCNP  FrameRef     `json:"first_cnp,omitzero"`
	CEToCNP   stats.Spread `json:"ce_to_cnp_ns"`

	// Episodes are runs of CNPs to one queue pair, by what its rate did.
	Slowed    uint64 `json:"episodes_slowed"`
	Unchanged uint64 `json:"episodes_unchanged"`
	Unclear   uint64 `json:"episodes_unclear"`
	// Unheeded counts the CNPs of the unchanged episodes.
	Unheeded uint64 `json:"cnps_unheeded"`
	// Episodes holds the first few of each outcome.
	Episodes []Episode    `json:"episodes,omitempty"`
	Recovery stats.Spread `json:"recovery_ns"`
}

// Outcome is what a sender's rate did under CNPs.
type Outcome string

// The outcomes. An episode is unclear when it is too short, or has no quiet run-up to compare with.
const (
	Slowed    Outcome = "slowed"
	Unchanged Outcome = "unchanged"
	Unclear   Outcome = "unclear"
)

// Episode is one run of CNPs to one sender's queue pair.
type Episode struct {
	Outcome  Outcome `json:"outcome"`
	DestQP   uint32  `json:"dest_qp"` // of the data
	Start    int64   `json:"start_ns"`
	Duration int64   `json:"duration_ns"`
	CNPs     uint64  `json:"cnps"`
	// Rates are in bits per second: before the first CNP, and from the second to the last.
	RateBefore stats.Maybe[float64] `json:"rate_before_bps"`
	RateDuring stats.Maybe[float64] `json:"rate_during_bps"`
	// Recovery runs from the last CNP until the rate was back to nine tenths.
	Recovery stats.Maybe[int64] `json:"recovery_ns"`
	FirstCNP FrameRef           `json:"first_cnp"`
	LastCNP  FrameRef           `json:"last_cnp"`
}

// Pause sums up one port's flow control on one priority.
type Pause struct {
	Source string `json:"source"` // a MAC address
	// Port tells apart senders that share the address, by the interface or mirror session that captured them.
	Port     string             `json:"port,omitempty"`
	Priority stats.Maybe[uint8] `json:"priority"` // null for a global pause
	XOFF     uint64             `json:"xoff"`
	XON      uint64             `json:"xon"`
	// Quanta is the sum asked for. It overstates the time, since a new frame replaces the timer.
	Quanta    uint64 `json:"quanta"`
	MaxQuanta uint16 `json:"max_quanta"`

	// These need the link speed. Duty is Paused as a share of the capture, and
	// Stretches counts the unbroken pauses.
	Paused    stats.Maybe[int64]   `json:"paused_ns"`
	Longest   stats.Maybe[int64]   `json:"longest_ns"`
	Duty      stats.Maybe[float64] `json:"duty"`
	Stretches stats.Maybe[uint64]  `json:"stretches"`
	// Without a link speed, LongestRun is the longest series of XOFFs with no
	// XON, which is unbroken on any link up to RunHoldsTo bits per second.
	LongestRun stats.Maybe[int64]  `json:"longest_run_ns"`
	RunHoldsTo stats.Maybe[uint64] `json:"run_holds_to_bps"`

	First        FrameRef `json:"first_frame"`
	LongestStart FrameRef `json:"longest_start,omitzero"`
	LongestEnd   FrameRef `json:"longest_end,omitzero"`

	// Ignored counts data frames sent to Source on this priority while it was
	// paused, past the grace. It is unknown if the frames' addresses do not
	// show which of them crossed the paused link.
	Ignored stats.Maybe[uint64] `json:"ignored_frames"`
	// Guessed says that those frames were untagged, so their priority was taken to be DSCP / 8.
	Guessed      bool     `json:"priority_guessed,omitempty"`
	Offender     Route    `json:"offender,omitzero"`
	IgnoredPause FrameRef `json:"ignored_pause,omitzero"`
	FirstIgnored FrameRef `json:"first_ignored,omitzero"`
	PauseTime

	place pause.Place
}

// Sender names the port that sent the pauses.
func (p *Pause) Sender() string {
	if p.Port == "" {
		return p.Source
	}
	return p.Source + " (" + p.Port + ")"
}

// DCBX is the latest announcement of one LLDP sender.
type DCBX struct {
	Source  string `json:"source"`
	Willing bool   `json:"willing"`
	// PFC lists the lossless priorities; nil if they were not announced.
	PFC []int `json:"pfc_priorities"`
	// RoCE lists the priorities announced for RoCE, and DSCP maps code points to priorities.
	RoCE  []int       `json:"roce_priorities,omitempty"`
	DSCP  map[int]int `json:"dscp_priorities,omitempty"`
	Frame FrameRef    `json:"frame"`
}
