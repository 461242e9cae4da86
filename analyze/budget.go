package analyze

import "sync/atomic"

// Limits on what all the shards of a capture hold together.
const (
	// talliesLimit bounds the pairs of flow and kind of event that are summed up.
	talliesLimit = 1 << 16
	// handshakesLimit bounds the connects and disconnects in progress.
	handshakesLimit = 1 << 16
)

// budget counts something that grows, across shards, against a limit.
type budget struct {
	used  atomic.Int64
	limit int64
}

func (b *budget) full() bool { return b.used.Load() >= b.limit }
func (b *budget) add(n int)  { b.used.Add(int64(n)) }

// budgets are shared by the shards of a capture.
type budgets struct{ directions, flows, tallies, handshakes budget }

func newBudgets(options Options) *budgets {
	b := &budgets{}
	b.directions.limit, b.flows.limit = 2*int64(options.MaxConnections), 2*int64(options.MaxConnections)
	b.tallies.limit, b.handshakes.limit = talliesLimit, handshakesLimit
	return b
}

// tight reports whether that many more frames could use up a budget. Which frame gets the last
// of it depends on their order, so the shards must then take them in turn, as one would.
func (b *budgets) tight(frames int) bool {
	const mostPerFrame = 2 // one for each direction
	for _, each := range [...]*budget{&b.directions, &b.flows, &b.tallies, &b.handshakes} {
		if each.used.Load()+mostPerFrame*int64(frames) >= each.limit {
			return true
		}
	}
	return false
}

// tableFull reports whether no further direction or flow may be started.
func (a *Analyzer) tableFull() bool { return a.budgets.directions.full() || a.budgets.flows.full() }
