package analyze

import (
	"github.com/roce-pcap/roce-pcap/analyze/internal/pause"
	"github.com/roce-pcap/roce-pcap/decode"
)

// pauses is a shard's view of flow control. All shards see the same pause frames, and each its own data.
type pauses struct {
	until int64 // as in the tracker, and beside what every packet touches
	pause.Tracker
}

func (a *Analyzer) addPause(p *decode.Packet) Mark {
	a.pauses.Speed = a.options.LinkSpeed
	xoffs, repeat := a.pauses.Add(p, a.timeline.addPaused)
	a.pauses.until = a.pauses.Until
	a.timePause(p)
	a.timeline.now.xoff += xoffs
	a.timeline.now.repeatedXOFF += xoffs * one(repeat)
	if repeat && a.totals.MirrorDuplicates > 0 {
		return MarkCopy // as far as is known yet: the result goes by the whole capture
	}
	return MarkNotable
}

// covered reports whether one pause that could hold the direction's packets lasted half of [from, to).
func (x *pauses) covered(h *direction, from, to int64) bool {
	pcp := h.classKey.pcp()
	return x.Covered(pcp.Value, pcp.Known, from, to)
}

func (a *Analyzer) checkPaused(_ *direction, p *decode.Packet) { a.checkPause(p) }

// checkPause takes a data packet that passes while some pause runs.
func (a *Analyzer) checkPause(p *decode.Packet) {
	a.pauses.CheckData(p, int64(a.options.PauseGrace)+a.clock.resolution-1)
}
