package counters

import (
	"cmp"
	"math"
	"slices"

	"github.com/roce-pcap/roce-pcap/internal/stats"
)

// Pausing is the flow control that one device sent or received on one priority.
type Pausing struct {
	Point  string `json:"point"`
	Device string `json:"device"`
	// Sent says that the device paused its neighbour, and was not itself paused.
	Sent     bool               `json:"sent"`
	Global   bool               `json:"global"`
	Priority stats.Maybe[uint8] `json:"priority"`
	// Peer is the other end of the link, if exactly one other party counted as many frames going the other way.
	Peer   string              `json:"peer,omitempty"`
	Frames stats.Maybe[uint64] `json:"frames"`
	Paused stats.Maybe[int64]  `json:"paused_ns"`
	// Share is Paused over the time between the dumps.
	Share stats.Maybe[float64] `json:"share"`
	// Spells counts the separate pauses.
	Spells stats.Maybe[uint64] `json:"spells"`
	// Rows are the counters that say so.
	Rows []Row `json:"-"`
	// Party is whose they are.
	Party *Party `json:"-"`
}

// Who names the device that counted.
func (p Pausing) Who() string {
	if who := words(p.Point, p.Device); who != "" || p.Party == nil {
		return who
	}
	return p.Party.Name()
}

const (
	// peerTolerance is how far the two ends' counts of pause frames may differ, the dumps not being taken at one instant.
	peerTolerance = 0.05
	// maxPeerSearch bounds the busiest rows among which the two ends of a link are looked for.
	maxPeerSearch = 1000
)

// Pauses lists the flow control that moved, most first.
func Pauses(parties []*Party) []Pausing {
	var all []Pausing
	for _, party := range parties {
		all = append(all, party.pauses()...)
	}
	slices.SortStableFunc(all, func(a, b Pausing) int {
		return cmp.Or(cmp.Compare(b.Paused.Value, a.Paused.Value), cmp.Compare(b.Frames.Value, a.Frames.Value))
	})
	busiest := all[:min(len(all), maxPeerSearch)]
	for i := range busiest {
		if j := onlyMirror(busiest, i); j >= 0 && onlyMirror(busiest, j) == i {
			busiest[i].Peer = busiest[j].Who()
		}
	}
	return all
}

// onlyMirror returns the index of the one row that can be the other end of row i's link, or -1.
func onlyMirror(all []Pausing, i int) int {
	p, found := &all[i], -1
	for j := range all {
		q := &all[j]
		samePriority := p.Priority == q.Priority || !p.Priority.Known || !q.Priority.Known
		apart := math.Abs(float64(p.Frames.Value) - float64(q.Frames.Value))
		if p.Sent == q.Sent || p.Global != q.Global || !samePriority || p.Point == q.Point || p.Frames.Value == 0 || apart > peerTolerance*float64(p.Frames.Value) {
			continue
		}
		if found >= 0 {
			return -1
		}
		found = j
	}
	return found
}

func (p *Party) pauses() []Pausing {
	type link struct {
		place        string
		sent, global bool
		priority     stats.Maybe[uint8]
	}
	var all []Pausing
	index, byPriority := map[link]int{}, map[link]bool{}
	for _, row := range p.Rows {
		isTime := row.Group == Pause && slices.Contains([]Event{PFCTimeSent, PFCTimeReceived, GlobalTimeSent, GlobalTimeReceived}, row.Event)
		isFrames := row.Group == Pause && slices.Contains([]Event{PFCSent, PFCReceived, GlobalSent, GlobalReceived}, row.Event)
		if !row.Delta.Known || !isTime && !isFrames && row.Event != PFCSpells {
			continue
		}
		l := link{place: Key{Device: row.Device, Port: row.Port, Repeat: row.Repeat}.Place(), sent: row.Role == pausing,
			global: slices.Contains([]Event{GlobalSent, GlobalReceived, GlobalTimeSent, GlobalTimeReceived}, row.Event)}
		byPriority[l] = byPriority[l] || row.Priority.Known && isFrames && row.Moved()
		l.priority = row.Priority
		if _, seen := index[l]; !seen {
			index[l] = len(all)
			all = append(all, Pausing{Party: p, Point: p.Point, Device: l.place, Sent: l.sent, Global: l.global, Priority: l.priority})
		}
		all[index[l]].add(row, isTime)
	}
	return slices.DeleteFunc(all, func(q Pausing) bool {
		isSum := !q.Priority.Known && byPriority[link{place: q.Device, sent: q.Sent, global: q.Global}]
		return isSum || q.Frames.Value == 0 && q.Paused.Value == 0
	})
}

func (p *Pausing) add(row Row, isTime bool) {
	p.Rows = append(p.Rows, row)
	switch {
	case isTime:
		p.Paused = stats.Some(int64(min(row.Delta.Value, math.MaxInt64/1000)) * 1000)
		if row.Interval.Known {
			p.Share = stats.Some(min(float64(p.Paused.Value)/float64(row.Interval.Value), 1))
		}
	case row.Event == PFCSpells:
		p.Spells = row.Delta
	default:
		p.Frames = row.Delta
	}
}
