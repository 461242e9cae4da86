package evidence

import (
	"slices"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/decode"
	"github.com/roce-pcap/roce-pcap/decode/bth"
	"github.com/roce-pcap/roce-pcap/internal/report"
	"github.com/roce-pcap/roce-pcap/internal/rules"
)

const (
	maxTraces   = 12
	traceMargin = 24 // frames on each side of the key frames
	// traceSpan is how many PSNs a packet may lie from the first key frame. Those
	// further off are of the connection's other PSN space, or have a corrupted header.
	traceSpan = 1 << 16
)

// Traces returns the PSN plots: first those of the findings, then the worst losses.
func (e *Exhibits) Traces() []report.Trace {
	var traces []report.Trace
	plotted := map[*analyze.Event]bool{}
	for _, s := range e.subjects {
		for point := range e.points {
			keys, event := s.toPlot(point)
			if len(keys) == 0 || plotted[event] && s.finding < 0 || len(traces) == maxTraces {
				continue
			}
			if event == nil && !aboutSequence(e.report.Findings[s.finding].ID) {
				continue
			}
			if t, ok := e.trace(keys); ok {
				t.Point, t.Finding, t.Event = e.points[point].Name, s.finding, event
				traces, plotted[event] = append(traces, t), true
			}
		}
	}
	return traces
}

// aboutSequence lists the findings that a comparison makes from frames which no event of one point holds.
func aboutSequence(id string) bool {
	return slices.Contains([]string{rules.PacketLoss, rules.Reordering, rules.MTUBlackHole, rules.NoResponse}, id)
}

// toPlot returns the key frames at a point: those of one event if there is one.
func (s subject) toPlot(point int) ([]key, *analyze.Event) {
	keys := slices.DeleteFunc(slices.Clone(s.keys), func(k key) bool { return k.point != point })
	for _, in := range s.incidents {
		if in.point == point {
			return slices.DeleteFunc(keys, func(k key) bool { return !slices.ContainsFunc(in.keys(), k.sameFrame) }), in.Event
		}
	}
	return keys[:min(len(keys), 1)], nil
}

// trace takes the packets in the PSN space of the first key frame.
func (e *Exhibits) trace(keys []key) (report.Trace, bool) {
	anchor := e.placeOf(keys[0])
	first := &anchor.frame().packet
	if first.Kind != decode.RoCE || first.IsManagement() || first.Opcode == bth.CNP {
		return report.Trace{}, false
	}
	requests := e.requestHalf(first)
	from, to, notes := anchor.index, anchor.index, map[int]string{}
	for _, k := range keys {
		if at := e.placeOf(k); at.strand == anchor.strand {
			from, to, notes[at.index] = min(from, at.index), max(to, at.index), k.note
		}
	}
	margin := max(traceMargin, (to-from)/4)
	if len(keys) == 1 {
		margin = 4 * traceMargin // with nothing known of the aftermath, leave room for it
	}

	t := report.Trace{Route: analyze.Route{Src: requests.src.IP(), Dst: requests.dst.IP(), Tunnel: first.Tunnel}, DestQP: requests.qp}
	analyzer := analyze.New(analyze.Options{})
	for i := range min(to+margin+1, len(anchor.frames)) {
		p := &anchor.frames[i].packet
		mark, distance := analyzer.Add(p), p.PSN.Sub(first.PSN)
		if i >= from-margin && mark&analyze.MarkCopy == 0 && p.Opcode != bth.CNP &&
			e.requestHalf(p) == requests && max(distance, -distance) < traceSpan {
			t.Packets = append(t.Packets, report.TracePacket{Time: p.Time, PSN: p.PSN, Kind: kindOf(p, mark), Frame: p.Frame.Number(), Note: notes[i]})
		}
	}
	t.Packets = withoutOutliers(t.Packets)
	return t, len(t.Packets) > 1
}

// withoutOutliers drops the packets in the margins that would stretch the time
// axis until the fault is a sliver: those beyond three times its own length.
func withoutOutliers(packets []report.TracePacket) []report.TracePacket {
	var times []int64
	for _, p := range packets {
		if p.Note != "" {
			times = append(times, p.Time)
		}
	}
	if len(times) < 2 {
		return packets
	}
	start, end := slices.Min(times), slices.Max(times)
	room := 3 * (end - start)
	return slices.DeleteFunc(packets, func(p report.TracePacket) bool { return p.Time < start-room || p.Time > end+room })
}

// requestHalf returns the direction in whose PSN space a packet is numbered.
func (e *Exhibits) requestHalf(p *decode.Packet) half {
	own := halfOf(p)
	if peer, paired := e.pairings[own]; paired && peer != anyQP && p.Opcode.IsResponse() {
		return half{own.dst, own.src, peer}
	}
	return own
}

func kindOf(p *decode.Packet, mark analyze.Mark) report.TraceKind {
	switch {
	case p.Has(decode.HasAETH) && !p.Syndrome.IsACK():
		return report.TraceNAK
	case p.Opcode.IsResponse() && !p.Opcode.HasPayload():
		return report.TraceACK
	case mark&analyze.MarkLate != 0:
		return report.TraceLate
	case mark&analyze.MarkResend != 0:
		return report.TraceResend
	case p.Opcode.Operation() == bth.ReadRequest:
		return report.TraceReadRequest
	}
	return report.TraceData
}
