// Package pause follows PFC and 802.3x flow control: which port held which priority,
// for how long, and whether its neighbour obeyed.
package pause

import (
	"time"

	"github.com/roce-pcap/roce-pcap/analyze/internal/cite"
	"github.com/roce-pcap/roce-pcap/analyze/stats"
	"github.com/roce-pcap/roce-pcap/decode"
	"github.com/roce-pcap/roce-pcap/decode/pfc"
)

const (
	// Global is where a port's 802.3x pause is kept, after its priorities.
	Global = pfc.Priorities
	// MaxPorts bounds the senders of pause frames that are followed.
	MaxPorts = 4096
	// repeatWindow is how soon a mirror's copy of a pause frame follows it.
	repeatWindow = int64(2 * time.Microsecond)
)

// Tracker holds the flow control of one capture point. The zero value is ready.
type Tracker struct {
	// Speed is the link's, in bits per second; 0 if it is not known.
	Speed uint64
	// Until is a time past which no pause runs.
	Until int64
	// Ports is in order of first sight.
	Ports []*Port
	// Frames counts them all. Repeats are those that followed an equal frame as promptly as a mirror's copy does.
	Frames, Repeats Frames
	// Unfollowed counts the frames of ports past [MaxPorts].
	Unfollowed uint64
	DCBX       Announcements

	senders map[decode.MAC]*sender
	places  map[Place]*Port
	// For each priority, the two stretches most likely to explain a stall: a long one of late, and the latest.
	recent, latest [Global + 1]Stretch
}

// Frames counts pause frames by their opcode.
type Frames struct{ PFC, Global uint64 }

func (f *Frames) add(frame *pfc.Frame) {
	if frame.Opcode == pfc.GlobalPause {
		f.Global++
	} else {
		f.PFC++
	}
}

// Place tells ports apart. Many switches send every port's pauses from one address, or from zeros.
type Place struct {
	MAC       decode.MAC
	Interface uint16
	Mirror    uint8
	Egress    bool
}

// Port is one sender of pause frames.
type Port struct {
	Place
	Timers [Global + 1]*Timer // nil for a priority that it never named
}

// sender is the ports that share an address.
type sender struct {
	ports    []*Port
	clocks   [Global + 1]clock
	last     pfc.Frame
	lastAt   int64
	repeated bool
}

// Add takes a pause frame, and reports how many priorities it paused and whether it is a repeat.
// paused is told of each span of pause that the frame ends or renews.
func (t *Tracker) Add(p *decode.Packet, paused func(from, to int64)) (xoffs uint64, repeat bool) {
	frame, port := &p.Control.Pause, t.port(p)
	if t.Frames.add(frame); port == nil {
		t.Unfollowed++
		return 0, false
	}
	s := t.senders[p.SrcMAC]
	repeat = !s.repeated && s.last == *frame && p.Time-s.lastAt < repeatWindow
	if s.last, s.lastAt, s.repeated = *frame, p.Time, repeat; repeat {
		t.Repeats.add(frame)
	}
	set := func(priority int, quanta uint16) {
		if port.Timers[priority] == nil {
			port.Timers[priority] = &Timer{First: cite.Of(p)}
		}
		timer := port.Timers[priority]
		old := timer.possible
		timer.count(quanta, repeat)
		timer.set(cite.Of(p), quanta, t.Speed, paused)
		t.note(priority, timer.possible, old)
		s.clocks[priority].add(p.Time, quanta, t.Speed)
		xoffs += uint64(min(quanta, 1))
	}
	if frame.Opcode == pfc.GlobalPause {
		set(Global, frame.Quanta[0])
		return xoffs, repeat
	}
	for priority, quanta := range frame.Quanta {
		if frame.Enabled&(1<<priority) != 0 {
			set(priority, quanta)
		}
	}
	return xoffs, repeat
}

func (t *Tracker) port(p *decode.Packet) *Port {
	place := Place{p.SrcMAC, p.Interface, p.Mirror, p.Has(decode.Egress)}
	if port := t.places[place]; port != nil || len(t.Ports) == MaxPorts {
		return port
	}
	if t.places == nil {
		t.places, t.senders = map[Place]*Port{}, map[decode.MAC]*sender{}
	}
	if t.senders[place.MAC] == nil {
		t.senders[place.MAC] = &sender{}
	}
	port, s := &Port{Place: place}, t.senders[place.MAC]
	t.places[place], t.Ports, s.ports = port, append(t.Ports, port), append(s.ports, port)
	return port
}

// HasSender reports whether pause frames came from that address.
func (t *Tracker) HasSender(mac decode.MAC) bool { return t.senders[mac] != nil }

// note takes a timer's stretch, which was old before the latest frame.
func (t *Tracker) note(priority int, now, old Stretch) {
	r := &t.recent[priority]
	if r.First == now.First || now.Length() >= r.Length() || now.First.Time-r.Until > r.Length() {
		*r = now
	}
	if l := &t.latest[priority]; l.First == now.First || now.First.Time > l.Until || now.Length() >= l.Length() {
		*l = now
	}
	if old.Until == t.Until && now.Until < old.Until {
		// An XON cut the latest pause short. Another may still be running.
		t.Until = 0
		for _, port := range t.Ports {
			for _, timer := range port.Timers {
				if timer != nil {
					t.Until = max(t.Until, timer.possible.Until)
				}
			}
		}
	}
	t.Until = max(t.Until, now.Until)
}

// Covered reports whether one pause lasted half of [from, to), on that priority or, if it is not known, on any.
func (t *Tracker) Covered(priority stats.Maybe[uint8], from, to int64) bool {
	covers := func(s Stretch) bool {
		return s.First.ID != 0 && 2*(min(to, s.Until)-max(from, s.First.Time)) >= to-from
	}
	for each := range t.recent {
		if (each == Global || !priority.Known || each == int(priority.Value)) && (covers(t.recent[each]) || covers(t.latest[each])) {
			return true
		}
	}
	return false
}

// CheckData counts a data packet that is sent to a port which paused its priority more than grace ago.
func (t *Tracker) CheckData(p *decode.Packet, grace int64) {
	s := t.senders[p.DstMAC]
	if s == nil || !p.Has(decode.HasMAC) || p.IsManagement() {
		return
	}
	port := s.ports[0]
	if len(s.ports) > 1 { // only where the packet was captured tells which of them it went to
		if port = t.places[Place{p.DstMAC, p.Interface, p.Mirror, p.Has(decode.Ingress)}]; port == nil {
			return
		}
	}
	priority, guessed := p.PCP&7, false
	if !p.Has(decode.Tagged) {
		priority, guessed = t.DCBX.priorityOf(p.DSCP())
	}
	for _, each := range [...]uint8{priority, Global} {
		if timer := port.Timers[each]; timer != nil && p.Time < timer.sure.Until && p.Time-timer.sure.First.Time > grace {
			timer.Ignored.Merge(Ignored{1, cite.Of(p), timer.sure.First, p.Src, p.Dst, p.Tunnel, guessed && each != Global})
		}
	}
}
