package analyze

import (
	"cmp"
	"slices"

	"github.com/roce-pcap/roce-pcap/internal/stats"
)

// maxTallies bounds the pairs of flow and kind of event that are summed up. Later ones are only in the totals.
const maxTallies = 1 << 16

// book is where events are written down once they are settled.
type book struct {
	rows    int
	tallies map[tallyKey]*Tally
	// Faults and doubts are kept apart, so that a lossy capture cannot crowd the faults out.
	faults, doubts []Event
	events         uint64
	closed         connections // those that have been retired

	lossesBefore, lossesAfter, missed uint64
	sawMiss                           bool
	// tentative marks a copy, in which open questions are settled for one result only.
	tentative bool
}

type tallyKey struct {
	flow *flow
	kind EventKind
}

func newBook(rows int) book {
	return book{rows: rows, tallies: map[tallyKey]*Tally{}, closed: connections{limit: rows}}
}

func (b *book) clone() book {
	c := *b
	c.tentative = true
	c.faults, c.doubts, c.closed.rows = slices.Clone(b.faults), slices.Clone(b.doubts), slices.Clone(b.closed.rows)
	c.tallies = make(map[tallyKey]*Tally, len(b.tallies))
	for key, tally := range b.tallies {
		copied := *tally
		c.tallies[key] = &copied
	}
	return c
}

// record writes down an event that befell the half's own packets.
func (a *Analyzer) record(h *half, e Event) {
	e.DestQP = h.qp
	if h.peer != nil {
		e.PeerQP = stats.Some(h.peer.qp)
	}
	a.book.add(h.flow, e, h.countIncident(e))
}

// recordOpposite writes down an event that the half only tells of. It befell
// packets going the other way, whose queue pair is not known.
func (a *Analyzer) recordOpposite(h *half, e Event) {
	e.PeerQP = stats.Some(h.qp)
	a.book.add(h.flow.reverse, e, h.countIncident(e))
}

// countIncident reports whether it is the half's first of that kind.
func (h *half) countIncident(e Event) bool {
	t := h.troubled()
	for i := range t.incidents {
		if t.incidents[i].kind == e.Kind {
			t.incidents[i].count += one(e.Packets > 0)
			return false
		}
	}
	t.incidents = append(t.incidents, incident{e.Kind, 1})
	return true
}

func (b *book) add(f *flow, e Event, newConnection bool) {
	e.Route = f.key.route()
	switch e.Kind {
	case CaptureMiss:
		b.missed += e.Packets
		b.sawMiss = true
	case Loss, BlackHole:
		b.lossesBefore += one(e.Side == Before)
		b.lossesAfter += one(e.Side == After)
	}
	b.events++
	list := &b.faults
	if e.isDoubt() {
		list = &b.doubts
	}
	if n := len(*list); n < b.rows || compareEvents(e, (*list)[n-1]) < 0 {
		at, _ := slices.BinarySearchFunc(*list, e, compareEvents)
		*list = slices.Insert((*list)[:min(n, b.rows-1)], at, e)
	}

	key := tallyKey{f, e.Kind}
	tally := b.tallies[key]
	if tally == nil {
		if len(b.tallies) >= maxTallies {
			return
		}
		tally = &Tally{First: e, Worst: e}
		b.tallies[key] = tally
	}
	tally.Connections += one(newConnection)
	tally.add(&e)
}

// isFault tells what the network or the hosts did from what only the capture may have done.
func (k EventKind) isFault() bool { return k != CaptureMiss && k != OpenGap }

func (t *Tally) add(e *Event) {
	t.Cost.add(e.Cost)
	if e.Packets == 0 {
		return // further cost of an event that is already counted
	}
	t.Count++
	t.Packets += e.Packets
	t.Before += one(e.Side == Before)
	t.After += one(e.Side == After)
	t.Response += one(e.Response)
	t.Unreliable += one(e.Unreliable)
	t.Paused += one(e.Paused)
	t.Answered += one(e.Answered)
	addKnown(&t.ToNAK, e.ToNAK)
	addKnown(&t.ToRecover, e.ToRecover)
	addKnown(&t.Wait, e.Wait)
	if e.Time < t.First.Time {
		t.First = *e
	}
	w := &t.Worst
	if cmp.Or(cmp.Compare(e.ToRecover.Value, w.ToRecover.Value), cmp.Compare(e.Resent, w.Resent), cmp.Compare(e.Packets, w.Packets)) > 0 {
		t.Worst = *e
	}
}

func addKnown(s *stats.Spread, sample stats.Maybe[int64]) {
	if sample.Known {
		s.Add(sample.Value)
	}
}

// list returns the events that fit.
func (b *book) list() []Event { return firstEvents(slices.Concat(b.faults, b.doubts), b.rows) }

// firstEvents keeps the earliest events, faults before doubts, and puts them in order of time.
// The outcome does not depend on their order, so the lists of several analyzers can be joined with it.
func firstEvents(events []Event, rows int) []Event {
	slices.SortFunc(events, func(x, y Event) int {
		return cmp.Or(cmp.Compare(one(x.isDoubt()), one(y.isDoubt())), compareEvents(x, y))
	})
	events = append([]Event{}, events[:min(len(events), rows)]...)
	slices.SortFunc(events, compareEvents)
	return events
}

// isDoubt reports whether the event cost nothing, or may be only the capture's doing.
func (e *Event) isDoubt() bool { return !e.Kind.isFault() || e.Kind == Reordering && e.NAKs == 0 }

func compareEvents(x, y Event) int {
	if x.Time != y.Time {
		return cmp.Compare(x.Time, y.Time)
	}
	return cmp.Or(x.Src.Compare(y.Src), x.Dst.Compare(y.Dst), cmp.Compare(x.Tunnel, y.Tunnel), cmp.Compare(x.DestQP, y.DestQP),
		cmp.Compare(x.PeerQP.Value, y.PeerQP.Value), cmp.Compare(x.PSN, y.PSN), cmp.Compare(y.Kind, x.Kind),
		cmp.Compare(x.Frames.Resend.Number, y.Frames.Resend.Number), cmp.Compare(x.Frames.NAK.Number, y.Frames.NAK.Number),
		cmp.Compare(x.Frames.Packet.Number, y.Frames.Packet.Number))
}
