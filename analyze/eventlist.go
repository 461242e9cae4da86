package analyze

import (
	"cmp"
	"slices"
	"sync"
)

// eventList keeps the earliest events of all the shards of a capture. They are ranked by their
// contents, so the list does not depend on the order in which the shards bring them.
type eventList struct {
	mutex sync.Mutex
	rows  int
	// Faults and doubts are kept apart, so that a lossy capture cannot crowd the faults out.
	faults, doubts []Event
}

func (l *eventList) add(e Event) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	list := &l.faults
	if e.isDoubt() {
		list = &l.doubts
	}
	if n := len(*list); n < l.rows || compareEvents(e, (*list)[n-1]) < 0 {
		if n == cap(*list) {
			*list = slices.Grow(*list, min(max(n, DefaultRows), l.rows-n)) // in few steps, since events are large
		}
		at, _ := slices.BinarySearchFunc(*list, e, compareEvents)
		*list = slices.Insert((*list)[:min(n, l.rows-1)], at, e)
	}
}

func (l *eventList) clone() *eventList {
	return &eventList{rows: l.rows, faults: slices.Clone(l.faults), doubts: slices.Clone(l.doubts)}
}

// take returns the faults, and as many doubts as there is room for, in order of time. It uses the list up.
func (l *eventList) take() []Event {
	events := append(l.faults, l.doubts[:min(len(l.doubts), l.rows-len(l.faults))]...)
	slices.SortFunc(events, compareEvents)
	return events
}

// isDoubt reports whether the event cost nothing, or may be only the capture's doing.
func (e *Event) isDoubt() bool { return !e.Kind.isFault() || e.Kind == Reordering && e.NAKs == 0 }

func compareEvents(x, y Event) int {
	if x.Time != y.Time {
		return cmp.Compare(x.Time, y.Time)
	}
	return cmp.Or(x.Compare(y.Route), cmp.Compare(x.DestQP, y.DestQP),
		cmp.Compare(x.PeerQP.Value, y.PeerQP.Value), cmp.Compare(x.PSN, y.PSN), cmp.Compare(y.Kind, x.Kind),
		cmp.Compare(x.Frames.Resend.Number, y.Frames.Resend.Number), cmp.Compare(x.Frames.NAK.Number, y.Frames.NAK.Number),
		cmp.Compare(x.Frames.Packet.Number, y.Frames.Packet.Number))
}
