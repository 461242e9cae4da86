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
	icmp      icmpErrors
	// The times of the first selected frame and of the latest, between which the timeline runs.
	start, end int64
	due        uint64 // the next frame that pass must leave to admit
}

const noFrame = math.MinInt64 // as an intake's end

// pass is admit for a RoCE frame that shows nothing new of the clock. It reports false for any other, and is inlined.
func (in *intake) pass(p *decode.Packet) bool {
	if p.Time < in.end || in.totals.Frames+1 >= in.due || p.Kind != decode.RoCE {
		return false
	}
	in.totals.Frames++
	in.clock.previous, in.clock.latest, in.end = p.Time, p.Time, p.Time
	return true
}

// admit counts a frame, and reports whether it is selected.
func (in *intake) admit(p *decode.Packet) bool {
	in.totals.Frames++
	in.clock.tick(p, in.totals.Frames)
	if in.selection == nil {
		in.due = in.clock.nextExamined(in.totals.Frames)
	} else if !in.selection.keeps(p, in.clock.first) {
		in.totals.Unselected++
		return false
	}
	if in.end == noFrame {
		in.start = p.Time
	}
	in.end = max(in.end, p.Time)
	if p.Kind == decode.ICMPError {
		in.icmp.add(p)
	}
	in.totals.Clipped += one(p.Kind == decode.Clipped)
	in.totals.Malformed += one(p.Kind == decode.Malformed)
	in.totals.UnknownLink += one(p.Kind == decode.UnknownLink)
	return true
}
