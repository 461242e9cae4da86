package analyze

import (
	"cmp"
	"time"

	"github.com/roce-pcap/roce-pcap/analyze/internal/dcqcn"
	"github.com/roce-pcap/roce-pcap/analyze/internal/pause"
	"github.com/roce-pcap/roce-pcap/decode"
	"github.com/roce-pcap/roce-pcap/internal/stats"
)

// shard is what an [Analyzer] knows beside its connections' sequences. [Run] uses several Analyzers, each
// for some pairs of hosts. The result must not depend on how many, so no decision may rest on another pair's packets.
type shard struct {
	// clock has the present frame's time as its latest, and is the whole capture's only while a result is made.
	clock    clock
	timeline timeline
	table    table
	pauses   pause.Tracker
	dcqcn    dcqcn.Tracker

	totals    Totals // the counts that no direction holds
	omitted   Omitted
	firstCopy FrameRef

	ackLatency                     stats.Histogram
	latencyPaused, latencyUnpaused stats.Spread

	options Options
	excerpt bool // frames were left out of the input on purpose
	// All the shards of a capture have these in common.
	intake  *intake
	budgets *budgets
}

func newShard(options Options) shard {
	options.PauseGrace = cmp.Or(options.PauseGrace, DefaultPauseGrace)
	options.Rows = cmp.Or(options.Rows, DefaultRows)
	options.MaxConnections = cmp.Or(options.MaxConnections, DefaultMaxConnections)
	budgets, unseen := newBudgets(options), clock{resolution: int64(time.Second)}
	return shard{
		options: options, clock: unseen, table: newTable(budgets), budgets: budgets,
		intake: &intake{selection: newSelection(options), clock: unseen, end: noFrame},
	}
}

// addFrame is the intake and the one shard in turn.
func (a *Analyzer) addFrame(p *decode.Packet) Mark {
	if !a.intake.pass(p) && !a.intake.admit(p) {
		return MarkUnselected
	}
	a.clock.resolution = a.intake.clock.resolution
	return a.take(p, nil)
}

// take follows a selected frame. h is the direction that it belonged to a moment ago, or nil.
func (a *Analyzer) take(p *decode.Packet, h *direction) Mark {
	if a.clock.latest = p.Time; !a.timeline.holds(p.Time) {
		a.timeline.seek(a.intake.start, p.Time)
	}
	switch p.Kind {
	case decode.RoCE:
		return a.addRoCE(p, h)
	case decode.Pause:
		return a.addPause(p)
	case decode.LLDP:
		a.pauses.DCBX.Add(p)
	}
	return 0
}

// tableFull reports whether no further direction or flow may be started.
func (a *Analyzer) tableFull() bool { return a.budgets.directions.full() || a.budgets.flows.full() }
