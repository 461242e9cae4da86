package reconcile

import (
	"slices"

	"github.com/roce-pcap/roce-pcap/internal/counters"
	"github.com/roce-pcap/roce-pcap/internal/human"
	"github.com/roce-pcap/roce-pcap/internal/stats"
)

const (
	// agreeWithin is the divisor of a count that gives its tolerance, 1%: a capture and a pair of dumps never start and stop together.
	agreeWithin = 100
	// strayWithin is the same for packets that pass the capture and quietly fail to arrive, 10%. A lost ACK, say, costs no resend.
	strayWithin = 10
	// strayFloor is the number of such packets that is never held against a counter.
	strayFloor = 2
)

// unit is the counters of one NIC: its RDMA device, its netdev or both.
type unit struct {
	rows []*counters.Row
	// counted holds each event's total over the rows that stand for the port.
	counted map[counters.Event]uint64
	port    *counters.Port // nil unless a dump describes it
}

// judgement is a row's verdict, before it is decided that the host was rightly chosen.
type judgement struct {
	observed stats.Maybe[uint64]
	verdict  counters.Verdict
	why      string
}

// comparison sets one NIC's counters beside one host's packets.
type comparison struct {
	*unit
	*tally
	// partial says that the dumps are known not to span the whole capture.
	partial bool
}

// count returns what a row's observation is to be compared with.
func (u *unit) count(row *counters.Row) uint64 {
	switch row.Event {
	case counters.CNPHandled, counters.CNPIgnored: // the wire does not show what became of a CNP
		return u.counted[counters.CNPHandled] + u.counted[counters.CNPIgnored]
	case counters.PacketsSent, counters.PacketsReceived, counters.FatalReceived, counters.FatalSent: // split among several names
		return max(u.counted[row.Event], row.Delta.Value)
	}
	return row.Delta.Value
}

func (c comparison) judge(row *counters.Row) judgement {
	observed, sight := c.observe(row)
	if sight == unseen || row.Set != "" {
		return judgement{verdict: counters.NotSeen}
	}
	j := judgement{observed: stats.Some(observed)}
	count := c.count(row)
	switch {
	case !row.Delta.Known:
	case max(observed, count)-min(observed, count) <= count/agreeWithin:
		j.verdict = counters.Agrees
		if count != row.Delta.Value {
			j.why = "together with its sister counters"
		}
	case observed < count:
		j.verdict, j.why = c.shortfall(row, count, observed, sight)
	default:
		j.verdict, j.why = c.excess(row, count, observed, sight)
	}
	return j
}

// shortfall judges a capture that shows fewer events than were counted. That is a
// disagreement only if the capture lacks too few packets for the events to be among them.
func (c comparison) shortfall(row *counters.Row, count, observed uint64, sight sight) (counters.Verdict, string) {
	share := human.Percent(observed, count)
	packets, frames := c.packets(counters.PacketsSent, counters.VportSent), c.out.frames
	if sight == arriving {
		packets, frames = c.packets(counters.PacketsReceived, counters.VportReceived), c.in.frames
	}
	switch {
	case row.CountsOverruns():
		return counters.SawLess, share + "; a sniffer's overruns count here too"
	case row.Event == counters.CEReceived:
		return counters.SawLess, share + "; a later hop may set the mark"
	case sight == roughly, row.Group == counters.Traffic, row.Group == counters.Congestion, c.partial, !packets.Known:
		// Not every NIC counts CNPs among its packets.
	case observed > 0 && slices.Contains([]counters.Event{counters.OutOfSequence, counters.RNRSent}, row.Event) && !isRxe(row):
		return counters.SawLess, share + "; the NIC may count packets, not NAKs"
	case count-observed > packets.Value-min(packets.Value, frames):
		return counters.Disagrees, "the capture holds the host's packets, but not these"
	}
	return counters.SawLess, share
}

func isRxe(row *counters.Row) bool {
	return row.Name == "out_of_seq_request" || row.Name == "send_rnr_err"
}

// packets returns the count of the first of the events that the NIC counts.
func (u *unit) packets(events ...counters.Event) stats.Maybe[uint64] {
	for _, event := range events {
		if count, ok := u.counted[event]; ok {
			return stats.Some(count)
		}
	}
	return stats.Maybe[uint64]{}
}

// excess judges a capture that shows more events than were counted.
func (c comparison) excess(row *counters.Row, count, observed uint64, sight sight) (counters.Verdict, string) {
	extra := observed - count
	isPackets := row.Group == counters.Traffic
	switch {
	case row.Name == "rcvd_seq_err":
		return counters.Agrees, "rxe skips a NAK for its oldest open PSN"
	case c.partial:
		return counters.SawMore, "the dumps do not span the whole capture"
	case sight == roughly:
		return counters.SawMore, "the two count in different ways"
	case isPackets && sight == leaving && extra <= c.out.CNP+count/agreeWithin:
		return counters.Agrees, "CNPs apart"
	case row.Event == counters.CNPSent && extra <= c.counted[counters.SlowRestartCNP]:
		return counters.Agrees, "with the CNPs of slow restart"
	case sight == leaving:
	case isPackets && c.in.CNP > 0 && extra <= c.in.CNP+count/agreeWithin:
		return counters.Agrees, "CNPs apart"
	case extra <= max(observed/strayWithin, strayFloor), (c.in.troubled || c.out.troubled) && (isPackets || count > 0):
		return counters.SawMore, human.Number(extra) + " lost or refused past this point"
	}
	return counters.Disagrees, "the capture holds more than the host counted"
}

// disagrees reports whether any row would.
func (c comparison) disagrees() bool {
	return slices.ContainsFunc(c.rows, func(row *counters.Row) bool { return c.judge(row).verdict == counters.Disagrees })
}

// packetsAgree reports whether a count of packets matches, which chance would hardly bring about.
func (c comparison) packetsAgree() bool {
	return slices.ContainsFunc(c.rows, func(row *counters.Row) bool {
		return row.Group == counters.Traffic && row.Moved() && c.judge(row).verdict == counters.Agrees
	})
}
