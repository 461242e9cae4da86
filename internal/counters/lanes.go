package counters

import (
	"slices"
	"strings"
)

const (
	// laneFloor is the fewest frames that show where a port's traffic goes, and laneShare the part of them that one priority must carry.
	laneFloor = 10_000
	laneShare = 0.8
	// firstControlPriority is where CNPs and network control begin, by common practice.
	firstControlPriority = 6
)

// Lane is the priority that carries most of a port's frames in one direction.
type Lane struct {
	Party    *Party
	Row      Row
	Sent     bool
	Priority int
	// RoCE says that the card counted so many RDMA packets that most of the lane must be RoCE.
	RoCE bool
	// PFC lists the priorities that have it, and NoPFC says that none does. Only mlx5 shows
	// this, by listing pause counters for those priorities alone.
	PFC   []int
	NoPFC bool
}

// Lanes returns each port's lane out and then its lane in, where it has them. A port whose traffic is known not to be RDMA has none.
func (p *Party) Lanes() (lanes []Lane) {
	ports := slices.DeleteFunc(ByDevice(p.Rows), func(rows []Row) bool { return len(Sum(rows, PrioritySent, PriorityReceived).Rows) == 0 })
	for _, rows := range ports {
		lane := Lane{Party: p}
		for _, row := range rows {
			if row.Event == PFCReceived && strings.HasPrefix(row.As, "rx_prio") && strings.HasSuffix(row.As, "_pause") {
				lane.PFC = append(lane.PFC, int(row.Priority.Value))
			}
			lane.NoPFC = lane.NoPFC || row.As == "rx_pause_ctrl_phy"
		}
		lane.NoPFC = lane.NoPFC && len(lane.PFC) == 0
		for _, events := range [][3]Event{{PrioritySent, VportSent, PacketsSent}, {PriorityReceived, VportReceived, PacketsReceived}} {
			frames := Sum(slices.DeleteFunc(slices.Clone(rows), func(row Row) bool { return row.Priority.Value >= firstControlPriority }), events[0])
			rdma := Sum(rows, events[1])
			if !rdma.Known() && len(ports) == 1 && len(ByDevice(Sum(p.Rows, events[2]).Rows)) == 1 {
				rdma = Sum(p.Rows, events[2]) // one netdev and one RDMA device are one card
			}
			if frames.Count < laneFloor || float64(frames.Rows[0].Delta.Value) < laneShare*float64(frames.Count) || rdma.Known() && rdma.Count < frames.Count/2 {
				continue
			}
			// RDMA beyond these frames is on a priority that the dump leaves out, or on a control priority.
			if rdma.Count/2 > frames.Count {
				continue
			}
			lane.Row, lane.Sent, lane.RoCE = frames.Rows[0], events[0] == PrioritySent, rdma.Known()
			lane.Priority = int(lane.Row.Priority.Value)
			lanes = append(lanes, lane)
		}
	}
	return lanes
}
