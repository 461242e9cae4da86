package compare

import (
	"fmt"
	"strings"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/decode"
	"github.com/roce-pcap/roce-pcap/decode/bth"
	"github.com/roce-pcap/roce-pcap/internal/stats"
	"github.com/roce-pcap/roce-pcap/internal/topology"
)

// Result holds the facts of a comparison. It passes no judgement.
type Result struct {
	// Points are in the order that the forward traffic passes them.
	Points []Place
	// Hops has a row for each two points that traffic passes one after the other.
	Hops []Hop
	// Whole joins the points' results, with each transmission counted once.
	Whole *analyze.Result
	// Reordered says that the traffic passes a chain of points in another order than the one given.
	Reordered bool
	// Interrupted says that the comparison was stopped before the end.
	Interrupted bool
}

// Place is a capture point, and what it shows alone.
type Place struct {
	Name string
	*analyze.Result
	// Given is the index of the capture that it was found in, as they were given.
	Given int
	// Shares says that it has a packet in common with a point of another capture, even if it lies on no hop.
	Shares bool
	// By lists what told it from that capture's other points, if there are any.
	By []topology.Trait
	// Aside holds the host pairs, both ways round, of which it sees only one direction or a share of the
	// packets, while another point sees all. Its own verdict on their losses and silences is worth nothing.
	Aside map[analyze.Route]bool
	// Holds returns a test, for one goroutine, of whether a frame of its inputs is its own. It is nil if all are.
	Holds func() func(*decode.Packet) bool
	Clock Clock
	// Origin is the stamp of the first frame in its files, which may be another point's.
	Origin int64
}

// Clock relates a point's stamps to those of the others.
type Clock struct {
	// Group is equal among points whose clocks are tied by traffic both ways.
	Group int
	clock clock
}

// Shared turns one of the point's stamps into the time that its group shares. It leaves clock steps in.
func (c Clock) Shared(stamp int64) int64 { return c.clock.at(stamp) }

// Hop is the stretch of network between two points.
type Hop struct {
	From string `json:"from"`
	To   string `json:"to"`
	// ClockOffset is To's clock minus From's at the first shared packet, taking
	// the least delay to be equal both ways. It needs traffic in both directions.
	// The true offset lies within ClockUncertainty of it.
	ClockOffset      stats.Maybe[int64] `json:"clock_offset_ns"`
	ClockUncertainty stats.Maybe[int64] `json:"clock_uncertainty_ns"`
	// ClockDrift is how much faster To's clock runs, in parts per million. It is
	// unknown where a constant offset fits.
	ClockDrift       stats.Maybe[float64] `json:"clock_drift_ppm"`
	DriftUncertainty stats.Maybe[float64] `json:"clock_drift_uncertainty_ppm"`
	ClockSteps       []ClockStep          `json:"clock_steps,omitempty"`
	// Forward is the traffic that passes From first.
	Forward Direction `json:"forward"`
	Reverse Direction `json:"reverse"`
}

// Directions returns both directions, forward first.
func (h *Hop) Directions() []*Direction { return []*Direction{&h.Forward, &h.Reverse} }

// ClockStep is a jump of one point's clock, which the comparison took out.
type ClockStep struct {
	Point string `json:"point"`
	Size  int64  `json:"size_ns"`
	// Before is a frame shortly before the jump.
	Before analyze.FrameRef `json:"before_frame"`
}

// Direction is the traffic that crosses a hop one way.
type Direction struct {
	// Upstream and Downstream name the points in the order that this traffic passes them.
	Upstream   string `json:"upstream"`
	Downstream string `json:"downstream"`
	Counts
	// Unjudged packets lay outside the judged window, or are among the two counts that follow.
	Unjudged uint64 `json:"unjudged"`
	// OtherPath packets belong to connections that only one of the points saw, between hosts that both saw.
	OtherPath uint64 `json:"other_path"`
	// Unanswered packets are those of the unjudged that are reliable requests, of connections that no point saw answered.
	Unanswered uint64 `json:"unanswered"`
	// OverLimit packets met one of the comparison's bounds, or a clock step.
	OverLimit uint64 `json:"over_limit"`
	// MarksInDoubt counts the CE marks that the hop either set or cleared, since only their order parted the packet's
	// two copies. They are among those that it marked.
	MarksInDoubt uint64 `json:"marks_in_doubt,omitempty"`
	// Bytes sums the matched packets from their IP headers on. With the window it gives the load.
	Bytes uint64 `json:"bytes"`

	// Delay is one-way, after clock correction. If DelayRelative, the clocks
	// could not be tied, and it is the delay above the least one.
	Delay         *stats.Distribution `json:"delay_ns"`
	DelayRelative bool                `json:"delay_relative"`
	// WindowStart is on the upstream clock. The window runs from the first to the last matched packet.
	WindowStart stats.Maybe[int64] `json:"window_start_ns"`
	Window      stats.Maybe[int64] `json:"window_ns"`

	// Changes sums up the flows' changes of marking.
	Changes []Change `json:"changes"`
	Pattern Pattern  `json:"loss_pattern"`
	// Flows holds the worst first; OmittedFlows counts those past the bound.
	Flows        []Flow `json:"flows"`
	OmittedFlows uint64 `json:"omitted_flows"`
}

// Counts say what became of transmissions. A resend counts on its own.
type Counts struct {
	Matched uint64 `json:"matched"`
	// Lost packets are absent downstream. CaptureMissed ones are too, but were proven delivered.
	Lost          uint64 `json:"lost"`
	CaptureMissed uint64 `json:"capture_missed"`
	// OnlyDownstream packets were missed by the upstream capture.
	OnlyDownstream uint64 `json:"only_downstream"`
	// Unplaced packets passed the point before Upstream, and neither of these two. Upstream's
	// capture misses enough to have missed them too, so either hop may have dropped them.
	Unplaced   uint64 `json:"unplaced"`
	Reordered  uint64 `json:"reordered"`
	Duplicated uint64 `json:"duplicated"`
	Corrupted  uint64 `json:"corrupted"`
	// Trimmed packets lost their payload on the hop. Their new DSCP and PCP are not counted as changes.
	Trimmed     uint64 `json:"trimmed"`
	DSCPChanged uint64 `json:"dscp_changed"`
	PCPChanged  uint64 `json:"pcp_changed"`
	CEMarked    uint64 `json:"ce_marked"`
	ECNCleared  uint64 `json:"ecn_cleared"`
}

// Harmed counts the packets that did not arrive whole, once and in order.
func (c Counts) Harmed() uint64 {
	return c.Lost + c.Unplaced + c.Reordered + c.Duplicated + c.Corrupted + c.Trimmed
}

// Remarked counts the changes of marking, but for CE marks, which are the network's job.
func (c Counts) Remarked() uint64 { return c.DSCPChanged + c.PCPChanged + c.ECNCleared }

// Flow is what one host sent to another across a hop. Its Route has no VNI,
// since an overlay may begin or end on the hop.
type Flow struct {
	analyze.Route
	// DirectionBy says what showed the way it runs: "ttl", "timing", "hosts" or "order".
	DirectionBy string `json:"direction_by"`
	Counts
	// Kinds splits the matched and the lost packets by what they are for.
	Kinds   []Kind   `json:"kinds"`
	Changes []Change `json:"changes,omitempty"`

	// Prompted counts the lost packets at which the sender began a round of resends.
	Prompted uint64 `json:"lost_and_resent_from"`
	// LossRuns counts the runs of lost packets with no other packet of the flow between them.
	LossRuns uint64 `json:"loss_runs"`
	// UnplacedAfter names the last point that saw its unplaced packets.
	UnplacedAfter string `json:"unplaced_after,omitempty"`
	// UnplacedPrompted counts those of them at which the sender began a round of resends.
	UnplacedPrompted uint64 `json:"unplaced_and_resent_from,omitempty"`
	// Oversize describes the losses of connections whose large packets never arrive.
	Oversize *Oversize `json:"oversize,omitempty"`
	// Stranded packets were sent after the judged window and are absent downstream.
	Stranded uint64 `json:"stranded"`

	// Connections holds the few that fared worst, of the Affected ones.
	Connections []Connection `json:"connections,omitempty"`
	Affected    uint64       `json:"affected_connections"`
	// Examples holds the first few packets of each fate.
	Examples []Example `json:"examples,omitempty"`
	// Ports sums up its connections by UDP source port, which chooses their path, in order. CNPs are left out.
	Ports []Port `json:"-"`
}

// Port is a flow's traffic from one UDP source port.
type Port struct {
	Port uint16
	// Bursts counts the times that the flow began to lose packets, after some that it did not, with one of this port.
	Matched, Lost, Bursts uint64
	// Delay is the geometric mean, which a few packets that were held up do not move.
	Delay int64
	// From and To are the times of its first and last packets, and FirstLoss of its first lost one, on the shared clock.
	From, To, FirstLoss int64
}

// Kind counts a flow's packets of one role.
type Kind struct {
	Role    analyze.Role `json:"kind"`
	Matched uint64       `json:"matched"`
	Lost    uint64       `json:"lost"`
}

// Kind returns the counts for one role.
func (f *Flow) Kind(role analyze.Role) Kind {
	for _, k := range f.Kinds {
		if k.Role == role {
			return k
		}
	}
	return Kind{Role: role}
}

// Connection is the traffic to one queue pair.
type Connection struct {
	DestQP    uint32 `json:"dest_qp"`
	SrcPort   uint16 `json:"src_port"`
	Matched   uint64 `json:"matched"`
	Lost      uint64 `json:"lost"`
	Reordered uint64 `json:"reordered"`
	Corrupted uint64 `json:"corrupted"`
}

// Field is a marking that a hop can change.
type Field string

// The markings.
const (
	DSCP Field = "dscp"
	PCP  Field = "pcp"
	ECN  Field = "ecn"
)

// Change counts the packets of one role whose marking went from one value to another.
type Change struct {
	Field   Field        `json:"field"`
	From    uint8        `json:"from"`
	To      uint8        `json:"to"`
	Role    analyze.Role `json:"kind"`
	Packets uint64       `json:"packets"`
	First   Frames       `json:"first"`
}

// Clears reports whether the change takes away ECN capability or a CE mark.
func (c Change) Clears() bool {
	return c.Field == ECN && (c.To == decode.NotECT || c.From == decode.CE)
}

// Values writes the marking before and after, as "DSCP 26" and "0".
func (c Change) Values() (before, after string) {
	if c.Field == ECN {
		return decode.ECNName(c.From), decode.ECNName(c.To)
	}
	return fmt.Sprintf("%s %d", strings.ToUpper(string(c.Field)), c.From), fmt.Sprint(c.To)
}

// Text writes the change as "DSCP 26 -> 0".
func (c Change) Text() string {
	before, after := c.Values()
	return before + " -> " + after
}

// Frames names one transmission at both points.
type Frames struct {
	Upstream   analyze.FrameRef `json:"upstream,omitzero"`
	Downstream analyze.FrameRef `json:"downstream,omitzero"`
}

// Fate is what became of a packet on a hop.
type Fate string

// The fates that have examples.
const (
	Lost       Fate = "lost"
	Missed     Fate = "capture-missed"
	Reordered  Fate = "reordered"
	Duplicated Fate = "duplicated"
	Corrupted  Fate = "corrupted"
	Trimmed    Fate = "trimmed"
	Stranded   Fate = "stranded"
	// Unplaced has its upstream frame at the point that [Flow.UnplacedAfter] names.
	Unplaced Fate = "unplaced"
)

// Example is one packet. If it is absent downstream, its downstream frame is
// that of the next packet of its connection to arrive, if that is known.
type Example struct {
	Fate   Fate         `json:"fate"`
	Role   analyze.Role `json:"kind"`
	DestQP uint32       `json:"dest_qp"`
	PSN    bth.PSN      `json:"psn"`
	Size   int          `json:"size"`
	Frames
}

// Oversize describes loss that befalls every packet above a size. Sizes run from the IP header on.
type Oversize struct {
	Lost          uint64 `json:"lost"`
	SmallestLost  int    `json:"smallest_lost"`
	LargestPassed int    `json:"largest_passed"`
}

// Pattern holds what the lost packets of a direction have in common.
type Pattern struct {
	// Bursts counts the runs of losses that lie close together.
	Bursts       uint64 `json:"bursts"`
	LongestBurst uint64 `json:"longest_burst"`
	// Congested counts the lost packets sent beside CE marks or pause frames,
	// and CongestedMatched the matched ones.
	Congested        uint64 `json:"beside_congestion"`
	CongestedMatched uint64 `json:"matched_beside_congestion"`
	// Port is the UDP source port of all lost packets but CNPs, if they share one.
	// PortMatched counts the packets with that port that arrived.
	Port        stats.Maybe[uint16] `json:"source_port"`
	PortMatched uint64              `json:"source_port_matched"`
	// NotECTUnderCE counts lost packets that were Not-ECT inside an overlay marked CE.
	NotECTUnderCE uint64 `json:"not_ect_under_ce"`
}
