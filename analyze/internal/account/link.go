package account

import (
	"math/bits"
	"slices"
	"time"

	"github.com/roce-pcap/roce-pcap/analyze/internal/cite"
)

const (
	// WindowWidth is the time over which a peak rate is taken. Windows start at its multiples.
	WindowWidth = int64(100 * time.Microsecond)
	// framing is the bytes of Ethernet header, FCS, preamble and gap around an IP packet.
	framing = 14 + 4 + 8 + 12
	// A Link keeps its heaviest windows, and an even sample of the rest that halves when it is full.
	heaviestWindows, sampledWindows = 8, 128
	// tick is the unit, in nanoseconds, of times inside a window.
	tick = 2
)

// Link follows what one host sends to another, over all their connections. The zero value is ready.
type Link struct {
	last, end int64 // the time of the latest data frame; the end of the present window
	bytes     int64 // on the wire, so far
	// dense is the time in which frames have followed at once: within atOnce, which is the
	// longest frame's time at 8 Gb/s. It stands in for their time where the speed is unknown.
	dense, atOnce int64
	// inside is the time before those frames of this window that carry a message on, and insideBytes their size.
	inside, insideBytes int64

	opened    int64 // bytes when the window began
	firstData int64 // of this window
	hasData   bool
	kept      Record
}

// window is what a Link carried in one window.
type window struct {
	index       uint32 // its start over WindowWidth, cut to 32 bits, which last five days
	bytes       uint32
	inside      uint32
	first, last uint16 // its first and last data frame, in ticks
}

// Record is what a Link has kept of its past.
type Record struct {
	// First and Last are the times of its first and last data frame. They are valid if Active is not 0.
	First, Last int64
	// Active counts the windows with data.
	Active int64
	// PeakBytes is the most in any window, and PeakAt that window's start.
	PeakBytes, PeakAt int64
	// Pace is the nanoseconds that a byte took inside messages, weighted in units of 256 bytes.
	Pace Typical
	// HeldInside is the time that its connections spent as Window inside messages.
	HeldInside int64
	// The longest wait for an answer, of those that were timed, ran between these two frames.
	SlowestRequest, SlowestAnswer cite.Frame

	longest  int64 // frame
	level    int   // one window in 2^level is sampled
	sample   []window
	heaviest []window
	lightest uint32 // of heaviest, once that is full
}

// Rate turns the bytes of a window into bits per second.
func Rate(bytes int64) float64 { return float64(bytes) * 8e9 / float64(WindowWidth) }

// Answer counts a frame that carries no data.
func (l *Link) Answer(at int64, size uint16) {
	l.seek(at)
	l.bytes += int64(size) + framing
}

// load is a running total of what the link has carried: in bytes, or where the speed is unknown in nanoseconds.
func (l *Link) load(nsPerByte float64) int64 {
	if nsPerByte == 0 {
		return l.dense
	}
	return l.bytes
}

// arrive notes the time of a data frame, whose bytes are counted after its account has been drawn up.
func (l *Link) arrive(at, wire int64, inside bool) {
	l.seek(at)
	gap := max(at-l.last, 0)
	if !l.hasData {
		if l.hasData, l.firstData = true, at; l.atOnce == 0 {
			l.kept.First, inside = at, false
		}
	}
	if l.last, l.atOnce = at, max(l.atOnce, wire); gap <= l.atOnce {
		l.dense += gap
	}
	if inside {
		l.inside, l.insideBytes = l.inside+gap, l.insideBytes+wire
	}
}

// seek makes the window of a moment the present one. A frame that is slightly early stays in the present one.
func (l *Link) seek(at int64) {
	if uint64(l.end-1-at) >= uint64(2*WindowWidth) {
		l.roll(at)
	}
}

func (l *Link) roll(at int64) {
	r, start, bytes := &l.kept, l.end-WindowWidth, l.bytes-l.opened
	if bytes > r.PeakBytes {
		r.PeakBytes, r.PeakAt = bytes, start
	}
	if l.hasData {
		r.Active++
		if l.insideBytes > 0 {
			r.Pace.Add(float32(max(l.inside, 1))/float32(l.insideBytes), uint64(l.insideBytes>>8))
		}
		if index := uint32(start / WindowWidth); bytes > int64(r.lightest) || isSampled(index, r.level) {
			r.keep(window{
				index: index, bytes: uint32(min(bytes, 1<<31)), inside: uint32(min(l.inside, 1<<31)),
				first: uint16(max(l.firstData-start, 0) / tick), last: uint16(max(l.last-start, l.firstData-start, 0) / tick),
			})
		}
	}
	l.end, l.opened, l.inside, l.insideBytes, l.hasData = at-at%WindowWidth+WindowWidth, l.bytes, 0, 0, false
}

// isSampled picks one window from each run of 2^level, the same for every Link, and at each
// level from among those of the level below. The place in the run varies, so no rhythm can hide from it.
func isSampled(index uint32, level int) bool {
	for k := range level {
		if int(index>>k&1) != bits.OnesCount32((index>>k>>1+uint32(k))*0x9e3779b1)&1 {
			return false
		}
	}
	return true
}

func (r *Record) keep(w window) {
	if w.bytes > r.lightest {
		if r.heaviest == nil {
			r.heaviest = make([]window, 0, heaviestWindows)
		}
		r.heaviest = r.heaviest[:min(len(r.heaviest), heaviestWindows-1)]
		at := 0
		for at < len(r.heaviest) && r.heaviest[at].bytes >= w.bytes {
			at++
		}
		if r.heaviest = slices.Insert(r.heaviest, at, w); len(r.heaviest) == heaviestWindows {
			r.lightest = r.heaviest[heaviestWindows-1].bytes
		}
	}
	for len(r.sample) == sampledWindows && r.level < 32 && isSampled(w.index, r.level) {
		r.level++
		r.sample = slices.DeleteFunc(r.sample, func(old window) bool { return !isSampled(old.index, r.level) })
	}
	if len(r.sample) < sampledWindows && isSampled(w.index, r.level) {
		if len(r.sample) == heaviestWindows { // a flow that lasts takes its room in one step
			r.sample = slices.Grow(r.sample, sampledWindows-len(r.sample))
		}
		r.sample = append(r.sample, w)
	}
}

// Record returns what the Link has kept, with the present window, and leaves it as it was.
// The record is valid until the Link takes another frame.
func (l *Link) Record() *Record {
	c := *l
	if c.kept.heaviest = slices.Clone(l.kept.heaviest); len(l.kept.sample) == sampledWindows {
		c.kept.sample = slices.Clone(l.kept.sample) // it may be halved; otherwise it only grows past its end
	}
	c.roll(l.end)
	r := c.kept
	r.Last, r.longest = l.last, l.atOnce
	return &r
}

// start returns the time at which a window began.
func (r *Record) start(w window) int64 {
	latest := r.Last / WindowWidth
	return (latest - int64(int32(uint32(latest)-w.index))) * WindowWidth
}

// Sender follows the data frames of one queue pair. The zero value is ready.
type Sender struct {
	at    int64  // the time of its latest frame
	fresh uint32 // its bytes on the wire since its account was drawn up, which is at least once a message
	calm  bool   // it is inside a message, and its account has no need of the next frame
}

// Pass takes an in-order MIDDLE frame, unless it returns false. Its account must then take the frame.
func (s *Sender) Pass(l *Link, at int64, size uint16) bool {
	if !s.calm {
		return false
	}
	wire := int64(size) + framing
	if gap := at - l.last; at < l.end && gap >= 0 && l.hasData {
		l.last, l.inside, l.insideBytes = at, l.inside+gap, l.insideBytes+wire
		if gap <= l.atOnce {
			l.dense += gap
		}
	} else {
		l.arrive(at, wire, true)
	}
	s.at, s.fresh, l.bytes = at, s.fresh+uint32(wire), l.bytes+wire
	return true
}
