package rules

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/decode/bth"
	"github.com/roce-pcap/roce-pcap/internal/finding"
)

// An event's filter shows this many PSNs before and after it.
const psnsBefore, psnsAfter = 2, 8

// oneLine joins text that the source code has wrapped.
func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

// noted is a frame and what it shows.
type noted struct {
	ref  analyze.FrameRef
	note string
}

// evidence lists the frames that exist. It keeps the filter if Wireshark can
// apply it to the flow, which may be nil, and else selects the frames by number.
func (j *judge) evidence(flow *analyze.Flow, filter string, frames ...noted) finding.Evidence {
	e := finding.Evidence{Filter: filter}
	for _, f := range frames {
		frame := finding.Frame{Point: j.name, Number: f.ref.Number, Note: f.note}
		if f.ref.Time != 0 {
			frame.Time, frame.Offset = new(f.ref.Time), new(f.ref.Time-j.origin)
		}
		if f.ref.Input < len(j.Capture.Inputs) {
			frame.File = j.Capture.Inputs[f.ref.Input].Name
		}
		same := func(other finding.Frame) bool { return other.File == frame.File && other.Number == frame.Number }
		if frame.Number != 0 && !slices.ContainsFunc(e.Frames, same) {
			e.Frames = append(e.Frames, frame)
		}
	}
	if len(e.Frames) > 0 && (filter == "" || j.isOpaque() || flow != nil && flow.V1) {
		inFirst := where(e.Frames, func(frame finding.Frame) bool { return frame.File == e.Frames[0].File })
		numbers := each(inFirst, func(frame finding.Frame) string { return fmt.Sprint(frame.Number) })
		e.Filter = "frame.number in {" + strings.Join(numbers, ", ") + "}"
	}
	return e
}

// isOpaque reports whether Wireshark, as installed, may not see the RoCE headers in this capture.
func (j *judge) isOpaque() bool {
	for _, mirror := range j.Capture.Mirrors {
		if mirror.Kind == "GRE 0x8949" {
			return true
		}
	}
	return j.Capture.Port != 0
}

func ipField(address netip.Addr) string {
	if address.Is4() {
		return "ip"
	}
	return "ipv6"
}

// RouteFilter is a Wireshark filter for one direction between two hosts.
func RouteFilter(r analyze.Route) string {
	return fmt.Sprintf("%s.src==%s && %s.dst==%s", ipField(r.Src), r.Src, ipField(r.Dst), r.Dst)
}

// PairFilter is a Wireshark filter for both directions between two hosts.
func PairFilter(r analyze.Route) string {
	return fmt.Sprintf("%s.addr==%s && %s.addr==%s", ipField(r.Src), r.Src, ipField(r.Dst), r.Dst)
}

// trafficClassField is Wireshark's name for the DSCP or ECN field, as part says, of a route's IP version.
func trafficClassField(r analyze.Route, part string) string {
	if r.Src.Is4() {
		return "ip.dsfield." + part
	}
	return "ipv6.tclass." + part
}

// qpFilter narrows a filter to some queue pairs.
func qpFilter(qps ...uint32) string {
	return " && infiniband.bth.destqp in {" + strings.Join(each(qps, func(qp uint32) string { return fmt.Sprintf("%#x", qp) }), ", ") + "}"
}

func eventFilter(e *analyze.Event) string {
	filter := PairFilter(e.Route)
	switch {
	case isManagement(e) || e.DestQP == 0 && (!e.PeerQP.Known || e.PeerQP.Value == 0):
		return filter + " && infiniband.bth.destqp==1"
	case e.DestQP != 0 && e.PeerQP.Known: // both the packets' queue pair and that of their NAK are known
		filter += qpFilter(slices.Compact([]uint32{e.DestQP, e.PeerQP.Value})...)
	}
	from, to := e.PSN.Add(-psnsBefore), e.PSN.Add(int(min(e.Packets, 1<<16))+psnsAfter)
	psns := fmt.Sprintf("%d..%d", from, to)
	if to < from {
		psns = fmt.Sprintf("%d..%d, 0..%d", from, bth.PSN(0).Add(-1), to)
	}
	return fmt.Sprintf("%s && infiniband.bth.psn in {%s}", filter, psns)
}

func isManagement(e *analyze.Event) bool {
	return e.Kind == analyze.ConnectRejected || e.Detail == analyze.Connect || e.Detail == analyze.Disconnect
}

// tallyEvidence shows the first event frame by frame, and points at the worst.
func (j *judge) tallyEvidence(flow *analyze.Flow, t *analyze.Tally) finding.Evidence {
	e := &t.First
	if t.NAKs > 0 && e.NAKs == 0 && t.Worst.NAKs > 0 {
		e = &t.Worst
	}
	frames := eventFrames(e)
	if worst := eventFrames(&t.Worst); len(worst) > 0 && t.Worst.Frames != e.Frames {
		frames = append(frames, noted{worst[0].ref, "the worst case starts"})
	}
	return j.evidence(flow, eventFilter(e), frames...)
}

// eventFrames returns the event's frames in the order of the capture.
func eventFrames(e *analyze.Event) []noted {
	psn := fmt.Sprintf("PSN %d", e.PSN)
	packet, nak, resend, proof := psn+" passes", "NAK", "resend", "acknowledged"
	if e.Response {
		nak, proof = "READ retry", "data arrives"
	}
	switch e.Kind {
	case analyze.Reordering:
		if e.Side == analyze.Before {
			packet = psn + " comes late"
		}
	case analyze.Corrupted:
		packet = psn + " has a wrong ICRC"
	case analyze.Trimmed:
		packet = psn + " is trimmed"
	case analyze.NotReady:
		nak = "RNR NAK"
	case analyze.FatalNAK:
		nak = "fatal NAK"
	case analyze.CaptureMiss:
		proof = "proof of delivery"
	case analyze.Stall, analyze.Unanswered:
		packet, proof = psn+" waits for its answer", "the answer"
		if e.Detail == analyze.HalfMessage {
			packet, proof = "the message stops", "it goes on"
		}
	case analyze.ProtocolError:
		packet, resend = psn+" is used", "a new request takes it"
	case analyze.MTUMismatch:
		packet = psn + " shows the sender's path MTU"
	}
	if isManagement(e) {
		packet, nak, resend, proof = "CM request", "reject", "last repeat", "reply"
	}
	frames := slices.DeleteFunc([]noted{
		{e.Frames.Packet, packet}, {e.Frames.Gap, psn + " is missing"},
		{e.Frames.NAK, nak}, {e.Frames.Resend, resend}, {e.Frames.Proof, proof},
	}, func(n noted) bool { return n.ref.Number == 0 })
	if !slices.ContainsFunc(frames, func(n noted) bool { return n.ref.Input != frames[0].ref.Input }) {
		slices.SortStableFunc(frames, func(a, b noted) int { return int(int64(a.ref.Number - b.ref.Number)) })
	}
	return frames
}
