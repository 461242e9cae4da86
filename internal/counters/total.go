package counters

import (
	"cmp"
	"math"
	"slices"
	"strings"
)

// Total is how often some events happened, over some rows.
type Total struct {
	Count uint64
	// Rows are those that count the events and have a delta, largest first.
	Rows []Row
	// Doubtful says that another such counter has no delta.
	Doubtful bool
	// Rounded says that Count rests on a rounded value.
	Rounded bool
}

// Known reports whether the events were counted at all. Absent is not zero.
func (t Total) Known() bool { return len(t.Rows) > 0 && !t.Doubtful }

// Flat reports whether the events are known not to have happened.
func (t Total) Flat() bool { return t.Known() && t.Count == 0 }

func add(a, b uint64) uint64 { return a + min(b, math.MaxUint64-a) }

// Sum totals the events over one party's rows.
//
// A device often counts one event several times over: under two names, for the port and for
// the whole device, for the port and for the QPs bound on it. So ports, queues and priorities
// add up within each of those views, and the device's count is that of its largest view.
func Sum(rows []Row, events ...Event) Total {
	type device struct {
		name   string
		repeat int
		event  Event
	}
	type view struct {
		device
		family         string
		bound, perPort bool
	}
	var total Total
	views, largest := map[view]uint64{}, map[device]uint64{}
	for i := range rows {
		row := &rows[i]
		if !slices.Contains(events, row.Event) {
			continue
		}
		if !row.Delta.Known {
			// Sets of QPs come and go, and the port's own counters include them.
			total.Doubtful = total.Doubtful || row.Set == "" && row.State != NotCounted
			if row.Rise() == 0 {
				continue
			}
			total.Rounded = true
		}
		total.Rows = append(total.Rows, *row)
		v := view{device{row.Device, row.Repeat, row.Event}, family(row), row.Set != "", row.Port != 0}
		views[v] = add(views[v], row.Rise())
		largest[v.device] = max(largest[v.device], views[v])
	}
	for _, count := range largest {
		total.Count = add(total.Count, count)
	}
	slices.SortStableFunc(total.Rows, func(a, b Row) int { return cmp.Compare(b.Rise(), a.Rise()) })
	return total
}

// family is the same for counters that share no event, and so may be added.
func family(row *Row) string {
	if row.Event == RoCEDrop || row.Event == StormDrop || row.Event == FatalReceived || row.Event == FatalSent && strings.HasPrefix(row.As, "res_") {
		return ""
	}
	return strings.Map(func(r rune) rune {
		if r >= '0' && r <= '9' {
			return -1
		}
		return r
	}, row.As)
}

// ByDevice splits the rows that have a meaning by their device, in order of first appearance.
func ByDevice(rows []Row) [][]Row {
	var devices [][]Row
	index := map[Key]int{}
	for _, row := range rows {
		if row.Event == "" {
			continue
		}
		device := Key{Device: row.Device, Repeat: row.Repeat}
		i, seen := index[device]
		if !seen {
			i, index[device] = len(devices), len(devices)
			devices = append(devices, nil)
		}
		devices[i] = append(devices[i], row)
	}
	return devices
}
