package analyze

import (
	"cmp"
	"time"

	"github.com/roce-pcap/roce-pcap/capture"
	"github.com/roce-pcap/roce-pcap/decode"
	"github.com/roce-pcap/roce-pcap/decode/pfc"
)

const (
	// maxPausers bounds the senders of pause frames that are followed.
	maxPausers = 4096
	// Without a link speed a pause surely lasts as long as on the fastest link,
	// and may last as long as on the slowest that RoCE fabrics are built from.
	fastestLink, slowestLink = 800e9, 25e9
	// pauseCopyWindow is how soon a mirror's copy of a pause frame follows it.
	pauseCopyWindow = int64(2 * time.Microsecond)
	// globalLane is where a sender's 802.3x pause is kept, after its priorities.
	globalLane = pfc.Priorities
)

// pauses follows flow control.
type pauses struct {
	until   int64 // no pause runs past this
	senders map[decode.MAC]*pauser
	order   []*pauser
	// For each lane, the two stretches of pause most likely to explain a stall: a long one of late, and the latest.
	recent, latest [globalLane + 1]stretch
}

type pauser struct {
	mac    decode.MAC
	lanes  [globalLane + 1]*lane
	last   pfc.Frame
	lastAt int64
	copied bool
}

// stretch is an unbroken pause.
type stretch struct {
	start, until int64
	first, last  capture.FrameID
}

// extend applies a frame. It reports whether the frame began a new stretch.
func (s *stretch) extend(p *decode.Packet, length int64) (began bool) {
	if began = s.first == 0 || p.Time > s.until || p.Time < s.start; began {
		*s = stretch{start: p.Time, first: p.Frame}
	}
	s.until, s.last = p.Time+length, p.Frame
	return began
}

func (s stretch) length() int64 { return s.until - s.start }

// lane is one sender's pause on one priority.
type lane struct {
	Pause
	// sure and possible are the same if the link speed is known.
	sure, possible, longest stretch
	holdsTo, longestHoldsTo uint64 // the fastest link on which the stretch is unbroken
	at                      int64  // of the latest frame
	quanta                  uint16 // of the latest frame
	paused                  int64  // up to the latest frame
	stretches, ignored      uint64
}

func (a *Analyzer) addPause(p *decode.Packet) Mark {
	frame, sender := &p.Control.Pause, a.pauses.sender(p.SrcMAC)
	if sender != nil && a.isPauseCopy(sender, p) {
		a.countCopy(p)
		return MarkCopy
	}
	global := frame.Opcode == pfc.GlobalPause
	a.totals.PauseFrames += one(global)
	a.totals.PFCFrames += one(!global)
	switch {
	case sender == nil:
		a.omitted.PauseFrames++
	case global:
		a.pauseLane(sender, globalLane, frame.Quanta[0], p)
	default:
		for priority, quanta := range frame.Quanta {
			if frame.Enabled&(1<<priority) != 0 {
				a.pauseLane(sender, priority, quanta, p)
			}
		}
	}
	return MarkNotable
}

func (x *pauses) sender(mac decode.MAC) *pauser {
	s := x.senders[mac]
	if s == nil && len(x.order) < maxPausers {
		if x.senders == nil {
			x.senders = map[decode.MAC]*pauser{}
		}
		s = &pauser{mac: mac}
		x.senders[mac], x.order = s, append(x.order, s)
	}
	return s
}

// isPauseCopy takes a prompt repeat for a copy only in a capture where most frames come twice.
func (a *Analyzer) isPauseCopy(s *pauser, p *decode.Packet) bool {
	s.copied = !s.copied && s.last == p.Control.Pause && p.Time-s.lastAt < pauseCopyWindow && a.isMostlyDoubled()
	s.last, s.lastAt = p.Control.Pause, p.Time
	return s.copied
}

func (a *Analyzer) pauseLane(sender *pauser, index int, quanta uint16, p *decode.Packet) {
	l := sender.lanes[index]
	if l == nil {
		l = &lane{Pause: Pause{First: refOf(p.Frame)}}
		sender.lanes[index] = l
	}
	l.XOFF += one(quanta > 0)
	l.XON += one(quanta == 0)
	l.Quanta += uint64(quanta)
	l.MaxQuanta = max(l.MaxQuanta, quanta)
	a.timeline.now.xoff += one(quanta > 0)

	// The new frame replaces the running timer.
	l.account(min(p.Time, l.possible.until), &a.timeline)
	speed, ended := a.options.LinkSpeed, l.possible
	l.sure.extend(p, int64(pfc.Duration(uint64(quanta), cmp.Or(speed, fastestLink))))
	if l.possible.extend(p, int64(pfc.Duration(uint64(quanta), cmp.Or(speed, slowestLink)))) {
		l.closeStretch(ended)
		l.holdsTo = fastestLink
		l.stretches += one(quanta > 0)
	} else if gap := p.Time - l.at; gap > 0 {
		// A quantum at one bit per second, over the gap, is the speed at which the timer just lasts.
		l.holdsTo = min(l.holdsTo, uint64(float64(l.quanta)*float64(pfc.Duration(1, 1))/float64(gap)))
	}
	l.at, l.quanta = p.Time, quanta
	a.pauses.note(index, l.possible, ended)
}

// account adds the time paused from the latest frame up to a moment.
func (l *lane) account(to int64, t *timeline) {
	if l.quanta > 0 && to > l.at {
		l.paused += to - l.at
		t.addPaused(l.at, to)
	}
}

func (l *lane) closeStretch(s stretch) {
	if s.length() > l.longest.length() {
		l.longest, l.longestHoldsTo = s, l.holdsTo
	}
}

// note takes a lane's stretch, which was old before the latest frame.
func (x *pauses) note(index int, now, old stretch) {
	r := &x.recent[index]
	if r.first == now.first || now.length() >= r.length() || now.start-r.until > r.length() {
		*r = now
	}
	if l := &x.latest[index]; l.first == now.first || now.start > l.until || now.length() >= l.length() {
		*l = now
	}
	if old.until == x.until && now.until < old.until {
		// An XON cut the latest pause short. Another may still be running.
		x.until = 0
		for _, s := range x.order {
			for _, l := range s.lanes {
				if l != nil {
					x.until = max(x.until, l.possible.until)
				}
			}
		}
	}
	x.until = max(x.until, now.until)
}

// covered reports whether one pause that could hold the half's packets lasted half of [from, to).
func (x *pauses) covered(h *half, from, to int64) bool {
	pcp := h.classKey.pcp()
	covers := func(s stretch) bool { return s.first != 0 && 2*(min(to, s.until)-max(from, s.start)) >= to-from }
	for index := range x.recent {
		applies := index == globalLane || !pcp.Known || index == int(pcp.Value)
		if applies && (covers(x.recent[index]) || covers(x.latest[index])) {
			return true
		}
	}
	return false
}

// checkPaused counts a data packet that is sent to a port which has paused its priority.
func (a *Analyzer) checkPaused(h *half, p *decode.Packet) {
	sender := a.pauses.senders[p.DstMAC]
	if sender == nil || !p.Has(decode.HasMAC) || p.IsManagement() {
		return
	}
	priority, guessed := p.PCP&7, false
	if !p.Has(decode.Tagged) {
		priority, guessed = a.priorityOf(p.DSCP())
	}
	grace := int64(a.options.PauseGrace) + a.clock.resolution - 1
	for _, index := range [...]uint8{priority, globalLane} {
		l := sender.lanes[index]
		if l == nil || p.Time >= l.sure.until || p.Time-l.sure.start <= grace {
			continue
		}
		if l.ignored++; l.ignored == 1 {
			l.Offender, l.IgnoredPause, l.FirstIgnored = h.flow.key.route(), refOf(l.sure.first), refOf(p.Frame)
			l.Guessed = guessed && index != globalLane
		}
	}
}
