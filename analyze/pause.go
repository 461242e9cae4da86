package analyze

import "github.com/roce-pcap/roce-pcap/decode"

// addPause takes a pause frame. All shards see the same ones, and each checks its own data against them.
func (a *Analyzer) addPause(p *decode.Packet) Mark {
	a.pauses.Speed = a.options.LinkSpeed
	xoffs, repeat := a.pauses.Add(p, a.timeline.addPaused)
	a.timeline.now.xoff += xoffs
	a.timeline.now.repeatedXOFF += xoffs * one(repeat)
	if repeat && a.totals.MirrorDuplicates > 0 {
		return MarkCopy // as far as is known yet: the result goes by the whole capture
	}
	return MarkNotable
}

// checkPause takes a data packet that passes while some pause runs.
func (a *Analyzer) checkPause(p *decode.Packet) {
	a.pauses.CheckData(p, int64(a.options.PauseGrace)+a.clock.resolution-1)
}
