package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/capture"
	"github.com/roce-pcap/roce-pcap/internal/human"
	"github.com/roce-pcap/roce-pcap/internal/render"
)

// FramesOf lists the frames that prove an event at a point.
func FramesOf(point int, e *analyze.Event) []Citation {
	return Cite(point, e, [...]string{"the packet", "past the gap", "NAK or retry", "resend", "proof of delivery"})
}

// Cite is [FramesOf] with other notes for the packet, the gap, the NAK, the resend and the proof.
func Cite(point int, e *analyze.Event, notes [5]string) (cited []Citation) {
	for i, ref := range [...]analyze.FrameRef{e.Frames.Packet, e.Frames.Gap, e.Frames.NAK, e.Frames.Resend, e.Frames.Proof} {
		if ref.Number != 0 {
			cited = append(cited, Citation{Spot{point, capture.NewFrameID(ref.Input, ref.Number)}, notes[i]})
		}
	}
	return cited
}

// writeEvents lists each point's events, the costliest first.
func writeEvents(page *render.Page, r *Report) {
	for at, point := range r.Captures() {
		order := make([]int, len(point.Events))
		for i := range order {
			order[i] = i
		}
		slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(costOf(&point.Events[b]), costOf(&point.Events[a])) })
		table := render.Table{Columns: []string{
			"Event", ">Time", "Sender -> receiver", "QP", "PSN", "Side", ">Packets", ">Resent", ">To NAK", ">Wait", ">Recovery", "Frames",
		}}
		for _, i := range order[:page.RowsShown(len(order), 0)] {
			table.Rows, table.Plots = append(table.Rows, eventRow(point.Result, r.StartOf(at), &point.Events[i])), append(table.Plots, EventPlot(at, i))
		}
		if len(table.Rows) > 0 {
			page.Heading(worstOf("Events"+atPoint(point.Name), len(table.Rows), uint64(len(order))+point.Omitted.Events))
			page.Add(table.Filled("-"))
		}
	}
}

// costOf ranks what the capture missed below any fault.
func costOf(e *analyze.Event) uint64 {
	if e.Kind == analyze.CaptureMiss {
		return 0
	}
	return 1 + e.Resent
}

func eventRow(r *analyze.Result, start int64, e *analyze.Event) []string {
	var frames []string
	for _, frame := range FramesOf(0, e) {
		if number := fmt.Sprint(frame.ID.Number()); len(r.Capture.Inputs) > 1 {
			frames = append(frames, r.Capture.Inputs[frame.ID.Input()].Name+": "+number)
		} else {
			frames = append(frames, number)
		}
	}
	qps := fmt.Sprintf("%#x", e.DestQP)
	if e.PeerQP.Known {
		qps = fmt.Sprintf("%#x/%s", e.PeerQP.Value, qps)
	}
	return []string{
		string(e.Kind), seconds(e.Time - start), e.Name(), qps, fmt.Sprint(uint32(e.PSN)), cmp.Or(string(e.Side), "-"),
		human.Number(e.Packets), human.Number(e.Resent), e.ToNAK.Text(human.Duration), e.Wait.Text(human.Duration), e.ToRecover.Text(human.Duration),
		strings.Join(frames, ", "),
	}
}
