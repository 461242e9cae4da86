package pause

import (
	"cmp"

	"github.com/roce-pcap/roce-pcap/analyze/internal/cite"
	"github.com/roce-pcap/roce-pcap/decode"
	"github.com/roce-pcap/roce-pcap/decode/pfc"
)

// Without a link speed a pause surely lasts as long as on the fastest link,
// and may last as long as on the slowest that RoCE fabrics are built from.
const fastestLink, slowestLink = 800e9, 25e9

// Timer is one port's pause on one priority.
type Timer struct {
	First cite.Frame
	// Counts leaves out the prompt repeats, which Repeats has.
	Counts, Repeats Counts
	MaxQuanta       uint16
	Stretches       uint64
	Ignored         Ignored
	// Paused and Longest lack the running stretch until [Timer.Ended].
	Paused  int64
	Longest Stretch

	sure, possible Stretch // the same if the link speed is known
	quanta         uint16  // of the latest frame
}

// Counts sums up frames.
type Counts struct{ XOFF, XON, Quanta uint64 }

// Stretch is an unbroken pause.
type Stretch struct {
	First, Last cite.Frame
	Until       int64
	HoldsTo     uint64 // the fastest link on which it is unbroken
}

// Length returns how long the pause lasts.
func (s Stretch) Length() int64 { return s.Until - s.First.Time }

// extend applies a frame. It reports whether the frame began a new stretch.
func (s *Stretch) extend(at cite.Frame, quanta uint16, speed uint64) (began bool) {
	if began = s.First.ID == 0 || at.Time > s.Until || at.Time < s.First.Time; began {
		*s = Stretch{First: at, HoldsTo: fastestLink}
	}
	s.Until, s.Last = at.Time+int64(pfc.Duration(uint64(quanta), speed)), at
	return began
}

func (t *Timer) count(quanta uint16, repeat bool) {
	c := &t.Counts
	if repeat {
		c = &t.Repeats
	}
	if quanta > 0 {
		c.XOFF++
	} else {
		c.XON++
	}
	c.Quanta, t.MaxQuanta = c.Quanta+uint64(quanta), max(t.MaxQuanta, quanta)
}

// set replaces the running timer.
func (t *Timer) set(at cite.Frame, quanta uint16, speed uint64, paused func(from, to int64)) {
	t.runTo(at.Time, paused)
	old := t.possible
	t.sure.extend(at, quanta, cmp.Or(speed, fastestLink))
	if t.possible.extend(at, quanta, cmp.Or(speed, slowestLink)) {
		t.close(old)
		t.Stretches += uint64(min(quanta, 1))
	} else if gap := at.Time - old.Last.Time; gap > 0 {
		// A quantum at one bit per second, over the gap, is the speed at which the timer just lasts.
		t.possible.HoldsTo = min(old.HoldsTo, uint64(float64(t.quanta)*float64(pfc.Duration(1, 1))/float64(gap)))
	}
	t.quanta = quanta
}

// runTo adds the time paused from the latest frame up to a moment.
func (t *Timer) runTo(moment int64, paused func(from, to int64)) {
	if from, to := t.possible.Last.Time, min(moment, t.possible.Until); t.quanta > 0 && to > from {
		t.Paused += to - from
		paused(from, to)
	}
}

func (t *Timer) close(s Stretch) {
	if s.Length() > t.Longest.Length() {
		t.Longest = s
	}
}

// Ended returns the timer as it will be if no further frame comes, and when it then runs out.
func (t *Timer) Ended(paused func(from, to int64)) (ended Timer, at int64) {
	ended = *t
	ended.runTo(t.possible.Until, paused)
	ended.close(t.possible)
	return ended, t.possible.Until
}

// Ignored counts the data packets that were sent into a pause, and describes the earliest.
type Ignored struct {
	Packets       uint64
	Packet, Pause cite.Frame
	Src, Dst      decode.Addr
	Tunnel        uint32
	Guessed       bool // the packet had no tag, and no announcement gave its priority
}

// Merge takes other's packets.
func (i *Ignored) Merge(other Ignored) {
	packets := i.Packets + other.Packets
	if other.Packet.Before(i.Packet) {
		*i = other
	}
	i.Packets = packets
}
