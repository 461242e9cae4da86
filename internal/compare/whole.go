package compare

import (
	"cmp"
	"net/netip"
	"slices"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/internal/stats"
)

// whole joins the points' results. Times, timings and what lay before or after are those of the busiest point, and
// its rows come first. Of each kind of packet between two hosts, it counts the most that any one point saw.
func (p *fabric) whole(points []*survey, inputs []*input, rows int) *analyze.Result {
	slices.SortStableFunc(points, func(x, y *survey) int {
		return cmp.Compare(y.result.Totals.RoCEFrames, x.result.Totals.RoCEFrames)
	})
	busiest := points[0]
	whole := *busiest.result
	// The busiest point's inputs come first, so that its frames keep their references.
	whole.Capture.Inputs, whole.Capture.Mirrors = slices.Clone(whole.Capture.Inputs), nil
	offsets := map[*input]int{}
	t := &whole.Totals
	for _, in := range inputs {
		if r := in.points[0].result; in != busiest.input {
			offsets[in], whole.Capture.Inputs = len(whole.Capture.Inputs), append(whole.Capture.Inputs, r.Capture.Inputs...)
			if dropped := r.Totals.CaptureDropped; dropped.Known {
				t.CaptureDropped = stats.Some(t.CaptureDropped.Value + dropped.Value)
			}
		}
	}
	flows, hosts := map[analyze.Route]analyze.Traffic{}, map[netip.Addr]bool{}
	type connection struct {
		analyze.Route
		qp uint32
	}
	listed := map[connection]bool{}
	whole.Flows, whole.Connections, whole.PFC, whole.GlobalPause = []analyze.Flow{}, []analyze.Connection{}, []analyze.Pause{}, []analyze.Pause{}
	for _, s := range points {
		r := s.result
		if s != busiest {
			addFrames(t, &r.Totals)
		}
		whole.Capture.Mirrors = append(whole.Capture.Mirrors, r.Capture.Mirrors...)
		whole.Capture.Interrupted = whole.Capture.Interrupted || r.Capture.Interrupted
		whole.PFC, whole.GlobalPause = append(whole.PFC, r.PFC...), append(whole.GlobalPause, r.GlobalPause...)
		for _, row := range r.ICMP {
			if s != busiest && !slices.ContainsFunc(whole.ICMP, func(known analyze.ICMPError) bool { return known.Route == row.Route && known.Router == row.Router }) {
				row.First.Input += offsets[s.input]
				whole.ICMP = append(slices.Clip(whole.ICMP), row)
			}
		}
		for _, f := range r.Flows {
			most, known := flows[f.Route]
			if !known && s != busiest {
				f.First.Input, f.Incidents, f.Classes, f.Loop = f.First.Input+offsets[s.input], nil, []analyze.Class{}, nil
			}
			if !known {
				whole.Flows = append(whole.Flows, f)
			}
			raise(&t.Traffic, &most, &f.Traffic, s != busiest)
			flows[f.Route], hosts[f.Src], hosts[f.Dst] = most, true, true
		}
		for _, c := range r.Connections {
			if !listed[connection{c.Route, c.DstQP}] {
				whole.Connections = append(whole.Connections, c)
				t.Connections, t.PairedConnections = t.Connections+one(s != busiest && whole.Omitted.Connections == 0), t.PairedConnections+one(s != busiest && whole.Omitted.Connections == 0 && c.PairedBy != "")
			}
			if listed[connection{c.Route, c.DstQP}] = true; c.SrcQP.Known {
				listed[connection{c.Reverse(), c.SrcQP.Value}] = true
			}
		}
	}
	again := p.again
	for _, n := range p.lanes {
		again += n.Matched
	}
	again = min(again, t.RoCEFrames-busiest.result.Totals.RoCEFrames)
	t.RoCEFrames, t.MirrorDuplicates, t.Hosts = t.RoCEFrames-again, t.MirrorDuplicates+again, max(t.Hosts, uint64(len(hosts)))
	whole.Connections = cut(whole.Connections, rows, &whole.Omitted.Connections)
	return &whole
}

// addFrames adds the counts that no two points have in common, and the RoCE frames.
func addFrames(sum, t *analyze.Totals) {
	sum.Frames, sum.RoCEFrames, sum.MirrorDuplicates = sum.Frames+t.Frames, sum.RoCEFrames+t.RoCEFrames, sum.MirrorDuplicates+t.MirrorDuplicates
	sum.Unselected, sum.Clipped, sum.Malformed = sum.Unselected+t.Unselected, sum.Clipped+t.Clipped, sum.Malformed+t.Malformed
	sum.UnknownLink, sum.PFCFrames, sum.PauseFrames = sum.UnknownLink+t.UnknownLink, sum.PFCFrames+t.PFCFrames, sum.PauseFrames+t.PauseFrames
}

// raise lifts each of a flow's counts to what another point saw, and if add is set, the total by as much.
func raise(total, most, seen *analyze.Traffic, add bool) {
	fields := func(t *analyze.Traffic) []*uint64 {
		return []*uint64{
			&t.Bytes, &t.Payload, &t.ResentBytes, &t.Sends, &t.Writes, &t.Reads, &t.Atomics, &t.ResentRequests, &t.ResentResponses,
			&t.NAKSequence, &t.NAKRNR, &t.NAKFatal, &t.CE, &t.CNP, &t.ICRCChecked, &t.ICRCErrors, &t.Trimmed,
		}
	}
	totals, mosts := fields(total), fields(most)
	for i, n := range fields(seen) {
		if *n > *mosts[i] {
			*totals[i], *mosts[i] = *totals[i]+(*n-*mosts[i])*one(add), *n
		}
	}
}
