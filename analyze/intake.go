package analyze

import (
	"math"

	"github.com/roce-pcap/roce-pcap/decode"
)

// intake is the part of an analysis that sees every frame, in order, before any shard does.
type intake struct {
	selection *selection // nil if everything is selected
	clock     clock
	totals    Totals // the frames, and those that go no further
	// The times of the first selected frame and of the latest, between which the timeline runs.
	start, end int64
}

const noFrame = math.MinInt64 // as an intake's end

// admit counts a frame, and reports whether it is selected.
func (in *intake) admit(p *decode.Packet) bool {
	in.totals.Frames++
	in.clock.tick(p, in.totals.Frames)
	if in.selection != nil && !in.selection.keeps(p, in.clock.first) {
		in.totals.Unselected++
		return false
	}
	if in.end == noFrame {
		in.start = p.Time
	}
	if in.end = max(in.end, p.Time); p.Kind != decode.RoCE {
		in.totals.Clipped += one(p.Kind == decode.Clipped)
		in.totals.Malformed += one(p.Kind == decode.Malformed)
		in.totals.UnknownLink += one(p.Kind == decode.UnknownLink)
	}
	return true
}
