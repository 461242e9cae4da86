package analyze

import (
	"cmp"
	"net/netip"
	"strconv"

	"github.com/roce-pcap/roce-pcap/analyze/internal/cite"
	"github.com/roce-pcap/roce-pcap/analyze/stats"
	"github.com/roce-pcap/roce-pcap/capture"
	"github.com/roce-pcap/roce-pcap/decode"
)

// Result holds the facts seen at one capture point. It passes no judgement.
// Times are nanoseconds since 1970 on the capture's clock.
type Result struct {
	Capture Capture `json:"capture"`
	Totals  Totals  `json:"totals"`
	// Flows, Connections and Events are bounded; Omitted counts the rest.
	// The first two hold the worst first, and Events is in order of time.
	Flows       []Flow       `json:"flows"`
	Connections []Connection `json:"connections"`
	Events      []Event      `json:"events"`
	Omitted     Omitted      `json:"omitted"`
	// Unjudged counts what was read but could not be judged.
	Unjudged Unjudged `json:"unjudged"`

	ACKLatency *stats.Distribution `json:"ack_latency_ns"`
	Congestion Congestion          `json:"congestion"`
	// PFC has a row for each sender and priority, and GlobalPause one for each sender.
	PFC         []Pause `json:"pfc"`
	GlobalPause []Pause `json:"global_pause"`
	DCBX        []DCBX  `json:"dcbx"`
	// ICMP holds the errors that quote RoCE packets.
	ICMP     []ICMPError `json:"icmp,omitempty"`
	Timeline Timeline    `json:"timeline"`
	Timing
}

// Capture describes the input, and what limits the trust in it.
type Capture struct {
	Inputs  []capture.Input `json:"inputs"`
	Mirrors []decode.Mirror `json:"mirrors,omitempty"`
	Hints   decode.Hints    `json:"hints"`

	Start    stats.Maybe[int64] `json:"start_ns"`
	Duration int64              `json:"duration_ns"`
	// Resolution is the finest step that the timestamps were seen to take, as a power of ten.
	Resolution int64 `json:"resolution_ns"`
	// ClockSteps counts the times that the clock ran back by over a millisecond.
	ClockSteps     uint64   `json:"clock_steps"`
	FirstClockStep FrameRef `json:"first_clock_step,omitzero"`
	// FirstCopy is the first mirror duplicate.
	FirstCopy FrameRef `json:"first_copy,omitzero"`
	// LinkSpeed is in bits per second, as given or as recorded.
	LinkSpeed stats.Maybe[uint64] `json:"link_speed_bps"`
	// Port is the UDP port that was taken as RoCEv2 beside 4791.
	Port uint16 `json:"extra_port,omitempty"`
	// Excerpt says that the input is an evidence file, from which frames were left out on purpose.
	Excerpt     bool `json:"excerpt,omitempty"`
	Interrupted bool `json:"interrupted"`
}

// Totals are exact counts over the whole input. Mirror copies count only in
// Frames and MirrorDuplicates.
type Totals struct {
	Frames           uint64 `json:"frames"`
	RoCEFrames       uint64 `json:"roce_frames"`
	MirrorDuplicates uint64 `json:"mirror_duplicates"`
	Unselected       uint64 `json:"unselected_frames"`
	Clipped          uint64 `json:"clipped_frames"`
	Malformed        uint64 `json:"malformed_frames"`
	UnknownLink      uint64 `json:"unknown_link_frames"`

	Connections       uint64 `json:"connections"`
	PairedConnections uint64 `json:"paired_connections"`
	Hosts             uint64 `json:"hosts"`

	Traffic
	LossesBefore uint64 `json:"losses_before"`
	LossesAfter  uint64 `json:"losses_after"`
	// CaptureMissed counts packets that are absent here and were proven delivered.
	CaptureMissed  uint64              `json:"capture_missed"`
	CaptureDropped stats.Maybe[uint64] `json:"capture_dropped"`

	PFCFrames   uint64 `json:"pfc_frames"`
	PauseFrames uint64 `json:"pause_frames"`
}

// Traffic counts what one side sent.
type Traffic struct {
	// Bytes runs from the IP header to the ICRC. Payload is the user data in
	// them, and ResentBytes the part of it that was sent before.
	Bytes       uint64 `json:"bytes"`
	Payload     uint64 `json:"payload_bytes"`
	ResentBytes uint64 `json:"resent_bytes"`

	// Messages, not counting resends.
	Sends   uint64 `json:"sends"`
	Writes  uint64 `json:"writes"`
	Reads   uint64 `json:"reads"`
	Atomics uint64 `json:"atomics"`

	ResentRequests  uint64 `json:"resent_requests"`
	ResentResponses uint64 `json:"resent_responses"` // READ data
	NAKSequence     uint64 `json:"nak_sequence"`
	NAKRNR          uint64 `json:"nak_rnr"`
	NAKFatal        uint64 `json:"nak_fatal"`
	CE              uint64 `json:"ce"`
	CNP             uint64 `json:"cnp"`
	ICRCChecked     uint64 `json:"icrc_checked"`
	ICRCErrors      uint64 `json:"icrc_errors"`
	Trimmed         uint64 `json:"trimmed"`
}

// Omitted counts what the bounds left out of a [Result].
type Omitted struct {
	Flows       uint64 `json:"flows"`
	Connections uint64 `json:"connections"`
	Events      uint64 `json:"events"`
	// UntrackedFrames came after the connection table was full. They are in
	// the totals, but their sequence numbers were not followed.
	UntrackedFrames uint64 `json:"untracked_frames"`
	// PauseFrames came from senders past the limit, and are only in the totals.
	PauseFrames uint64 `json:"pause_frames"`
	// DCBXFrames are announcements from LLDP senders past the limit, which were not read.
	DCBXFrames uint64 `json:"dcbx_frames,omitempty"`
	// Classes counts the flows that reached the limit of markings, whose further ones count under the last.
	Classes uint64 `json:"flows_with_more_classes,omitempty"`
}

// Route names one direction between two hosts.
type Route struct {
	Src    netip.Addr `json:"src"`
	Dst    netip.Addr `json:"dst"`
	Tunnel uint32     `json:"vni,omitempty"`
}

// Reverse returns the opposite direction.
func (r Route) Reverse() Route { return Route{Src: r.Dst, Dst: r.Src, Tunnel: r.Tunnel} }

// Compare orders routes by source, destination and VNI.
func (r Route) Compare(other Route) int {
	return cmp.Or(r.Src.Compare(other.Src), r.Dst.Compare(other.Dst), cmp.Compare(r.Tunnel, other.Tunnel))
}

// Name writes the route as "source -> destination".
func (r Route) Name() string {
	s := r.Src.String() + " -> " + r.Dst.String()
	if r.Tunnel != 0 {
		s += " (VNI " + strconv.Itoa(int(r.Tunnel)) + ")"
	}
	return s
}

// Flow is everything that one host sent to another.
type Flow struct {
	Route
	SrcMAC string `json:"src_mac,omitempty"`
	DstMAC string `json:"dst_mac,omitempty"`
	// V1 says that some of it was RoCEv1.
	V1     bool   `json:"roce_v1,omitempty"`
	Frames uint64 `json:"frames"`
	Traffic
	First FrameRef `json:"first_frame"`
	// ReturnFrames counts the frames of the opposite direction.
	ReturnFrames uint64 `json:"return_frames"`
	// Reliable says that it holds RC or XRC traffic, which must be answered.
	Reliable bool `json:"reliable"`
	// QueuePairs counts the destination queue pairs of connected transports,
	// and SharedPort is their UDP source port if they all have the same.
	QueuePairs uint64              `json:"queue_pairs"`
	SharedPort stats.Maybe[uint16] `json:"shared_source_port"`

	Classes []Class `json:"classes"`
	// Incidents sums up the events that befell this direction's packets.
	Incidents map[EventKind]*Tally `json:"incidents,omitempty"`
	// Loop is the congestion control of this direction's data; nil if it carried none.
	Loop *Loop `json:"loop,omitempty"`
	FlowTime
}

// Connection is two paired queue pairs, or one direction that found no partner.
// Its Route is that of the side that sent more requests.
type Connection struct {
	Route
	Transport string              `json:"transport"` // RC, XRC, UC, UD, RD/DC, MRC or other
	SrcQP     stats.Maybe[uint32] `json:"src_qp"`
	DstQP     uint32              `json:"dst_qp"`
	SrcPort   uint16              `json:"src_port"`
	// PairedBy is "cm" or "psn", and empty if unpaired.
	PairedBy string `json:"paired_by,omitempty"`
	// CM is "connected" or "disconnected", and empty if no CM message was seen.
	CM      string           `json:"cm,omitempty"`
	PathMTU stats.Maybe[int] `json:"path_mtu"`

	Start    int64 `json:"start_ns"`
	Duration int64 `json:"duration_ns"`
	// Frames and Traffic cover both directions.
	Frames uint64 `json:"frames"`
	Traffic
	// Throughput counts Bytes, and Goodput the payload less resends, in bits per second.
	Throughput stats.Maybe[float64] `json:"throughput_bps"`
	Goodput    stats.Maybe[float64] `json:"goodput_bps"`
	// ACKLatency runs from a request passing this point to its answer passing it.
	ACKLatency stats.Spread `json:"ack_latency_ns"`
	// Incidents counts the events by kind.
	Incidents map[EventKind]uint64 `json:"incidents,omitempty"`
	ConnectionTime
}

// FrameRef names a frame. The zero value names none.
type FrameRef struct {
	Input  int    `json:"input"` // index into Capture.Inputs
	Number uint64 `json:"number"`
	// Time is when the frame passed, on the capture's clock; 0 if it was not kept.
	Time int64 `json:"time_ns,omitempty"`
}

func refAt(id capture.FrameID, time int64) FrameRef {
	return FrameRef{Input: id.Input(), Number: id.Number(), Time: time}
}

func refTo(p *decode.Packet) FrameRef { return refAt(p.Frame, p.Time) }

func cited(f cite.Frame) FrameRef { return refAt(f.ID, f.Time) }

// before reports whether f names a frame, and other a later one or none.
func (f FrameRef) before(other FrameRef) bool {
	return f.Number != 0 && (other.Number == 0 ||
		cmp.Or(cmp.Compare(f.Time, other.Time), cmp.Compare(f.Input, other.Input), cmp.Compare(f.Number, other.Number)) < 0)
}

// Timeline holds counts over equal steps of time. Its slices have one length.
type Timeline struct {
	Start int64 `json:"start_ns"`
	Step  int64 `json:"step_ns"`

	Bytes   []uint64 `json:"bytes"`
	CE      []uint64 `json:"ce"`
	CNP     []uint64 `json:"cnp"`
	NAK     []uint64 `json:"nak"`
	Resends []uint64 `json:"resends"`
	XOFF    []uint64 `json:"xoff"`
	// Paused is the time paused, summed over senders and priorities; nil without a link speed.
	Paused []uint64 `json:"paused_ns"`
}
