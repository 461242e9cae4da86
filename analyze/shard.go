package analyze

import (
	"cmp"

	"github.com/roce-pcap/roce-pcap/decode"
	"github.com/roce-pcap/roce-pcap/internal/stats"
)

// shard is what an [Analyzer] knows beside its connections' sequences.
type shard struct {
	options   Options
	selection *selection // nil if everything is selected
	budgets   *budgets
	totals    Totals // the counts that no half holds
	omitted   Omitted
	firstCopy FrameRef
	excerpt   bool // frames were left out of the input on purpose

	clock    clock
	timeline timeline
	table    table
	pauses   pauses
	dcbx     announcements

	ackLatency, ceToCNP, cnpInterval stats.Histogram
	latencyPaused, latencyUnpaused   stats.Spread
}

func newShard(options Options) shard {
	options.PauseGrace = cmp.Or(options.PauseGrace, DefaultPauseGrace)
	options.Rows = cmp.Or(options.Rows, DefaultRows)
	options.MaxConnections = cmp.Or(options.MaxConnections, DefaultMaxConnections)
	return shard{options: options, selection: newSelection(options), budgets: newBudgets(options), table: newTable()}
}

func (a *Analyzer) addFrame(p *decode.Packet) Mark {
	a.totals.Frames++
	a.clock.tick(p, a.totals.Frames)
	if a.selection != nil && !a.selection.keeps(p, a.clock.first) {
		a.totals.Unselected++
		return MarkUnselected
	}
	a.timeline.seek(p.Time)
	switch p.Kind {
	case decode.RoCE:
		return a.addRoCE(p, nil)
	case decode.Pause:
		return a.addPause(p)
	case decode.LLDP:
		a.addLLDP(p)
	case decode.Clipped:
		a.totals.Clipped++
	case decode.Malformed:
		a.totals.Malformed++
	case decode.UnknownLink:
		a.totals.UnknownLink++
	}
	return 0
}

// tableFull reports whether no further half or flow may be started.
func (a *Analyzer) tableFull() bool {
	limit := 2 * a.options.MaxConnections
	return a.table.used >= limit || len(a.table.order) >= limit
}
