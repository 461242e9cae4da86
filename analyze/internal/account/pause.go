package account

import (
	"cmp"
	"time"

	"github.com/roce-pcap/roce-pcap/decode"
	"github.com/roce-pcap/roce-pcap/decode/pfc"
)

const (
	// maxPausers bounds the senders of pause frames that are followed. Later ones pause nothing here.
	maxPausers = 4096
	// Without a link speed a timer surely runs as long as on the fastest link. It is taken
	// to have run up to the next frame if it could have on the slowest.
	fastestLink, slowestLink = 800e9, 10e9
	// AllPriorities is the lane of 802.3x pause.
	AllPriorities = pfc.Priorities
	// inFlight is how long after a pause its target may still be seen to send.
	inFlight = int64(10 * time.Microsecond)
)

// Pauses keeps, for each sender of pause frames and each priority, a clock that runs while it pauses.
// The zero value is ready.
type Pauses struct {
	senders map[decode.MAC]*pauser
	first   [2]*pauser
	count   int
}

type pauser struct {
	mac   decode.MAC
	lanes [AllPriorities + 1]lane
}

type lane struct {
	total          int64 // before the latest frame
	began, at      int64 // the time of the first frame of this pause, and of the latest
	sure, possible int64 // how long its timer runs
	pairs          Pairs
}

// Pairs sums up the pauses that ran from an XOFF to an XON, whose length needs no link speed.
type Pairs struct {
	Count          uint64
	Total, Longest int64
}

// Add takes a pause frame. speed is in bits per second, or 0 if unknown.
func (x *Pauses) Add(source decode.MAC, frame *pfc.Frame, at int64, speed uint64) {
	s := x.senders[source]
	if s == nil {
		if len(x.senders) == maxPausers {
			return
		} else if x.senders == nil {
			x.senders = map[decode.MAC]*pauser{}
		}
		if s = (&pauser{mac: source}); len(x.senders) < len(x.first) {
			x.first[len(x.senders)] = s
		}
		x.senders[source], x.count = s, x.count+1
	}
	if frame.Opcode == pfc.GlobalPause {
		s.lanes[AllPriorities].add(at, frame.Quanta[0], speed)
		return
	}
	for priority, quanta := range frame.Quanta {
		if frame.Enabled&(1<<priority) != 0 {
			s.lanes[priority].add(at, quanta, speed)
		}
	}
}

func (l *lane) add(at int64, quanta uint16, speed uint64) {
	if gap := at - l.at; gap < 0 || gap > l.possible || l.possible == 0 {
		l.total, l.began = l.total+l.sure, at
	} else if l.total += gap; quanta == 0 {
		l.pairs = Pairs{l.pairs.Count + 1, l.pairs.Total + at - l.began, max(l.pairs.Longest, at-l.began)}
	}
	l.at = at
	l.sure = int64(pfc.Duration(uint64(quanta), cmp.Or(speed, fastestLink)))
	l.possible = int64(pfc.Duration(uint64(quanta), cmp.Or(speed, slowestLink)))
}

func (l *lane) clock(now int64) int64 { return l.total + max(min(now-l.at, l.sure), 0) }

// Pairs returns those of a sender and priority.
func (x *Pauses) Pairs(source decode.MAC, priority int) Pairs {
	if s := x.senders[source]; s != nil {
		return s.lanes[priority].pairs
	}
	return Pairs{}
}

// Hold knows whose pauses hold one flow. The zero value is ready.
//
// They are those of the address that the flow is sent to. A switch may pause from an address of its own, so
// failing that they are those of the only other sender, until the flow is seen to send through one of them.
type Hold struct {
	pauser           *pauser
	among            int // how many senders there were to choose from
	src, dst         decode.MAC
	guessed, refuted bool
}

// PriorityOf returns a frame's priority. An untagged one is taken to have DSCP / 8.
func PriorityOf(p *decode.Packet) uint8 {
	if p.Has(decode.Tagged) {
		return p.PCP & 7
	}
	return p.DSCP() / 8
}

// Send takes a data frame of the flow, and returns its [Hold.Clock].
func (h *Hold) Send(x *Pauses, p *decode.Packet, priority uint8) int64 {
	h.src, h.dst = p.SrcMAC, p.DstMAC
	clock := h.Clock(x, priority, p.Time)
	if h.guessed && h.pauser != nil {
		if l := &h.pauser.lanes[priority]; p.Time-l.began > inFlight && p.Time-l.at < l.sure {
			h.pauser, h.refuted = nil, true
			return 0
		}
	}
	return clock
}

// Clock returns the time for which one priority of the flow has been paused so far.
func (h *Hold) Clock(x *Pauses, priority uint8, now int64) int64 {
	if h.among != x.count {
		h.choose(x)
	}
	if h.pauser == nil {
		return 0
	}
	return h.pauser.lanes[priority].clock(now) + h.pauser.lanes[AllPriorities].clock(now)
}

func (h *Hold) choose(x *Pauses) {
	h.among, h.pauser, h.guessed = x.count, x.senders[h.dst], false
	if h.pauser != nil || h.refuted || h.among > len(x.first) {
		return
	}
	switch a, b := x.first[0], x.first[1]; {
	case a.mac == h.src:
		h.pauser = b
	case b == nil || b.mac == h.src:
		h.pauser = a
	}
	h.guessed = true
}
