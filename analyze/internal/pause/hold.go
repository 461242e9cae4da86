package pause

import (
	"time"

	"github.com/roce-pcap/roce-pcap/decode"
)

// inFlight is how long after a pause its target may still be seen to send.
const inFlight = int64(10 * time.Microsecond)

// Hold knows whose pauses hold one flow. The zero value is ready.
//
// They are those of the address that the flow is sent to. A switch may pause from an address of its own, so
// failing that they are those of the only other sender, until the flow is seen to send through one of them.
type Hold struct {
	sender           *sender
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
func (h *Hold) Send(t *Tracker, p *decode.Packet, priority uint8) int64 {
	h.src, h.dst = p.SrcMAC, p.DstMAC
	paused := h.Clock(t, priority, p.Time)
	if h.guessed && h.sender != nil {
		if c := &h.sender.clocks[priority]; p.Time-c.began > inFlight && p.Time-c.at < c.sure {
			h.sender, h.refuted = nil, true
			return 0
		}
	}
	return paused
}

// Clock returns the time for which one priority of the flow has been paused so far.
func (h *Hold) Clock(t *Tracker, priority uint8, now int64) int64 {
	if h.among != len(t.senders) {
		h.choose(t)
	}
	if h.sender == nil {
		return 0
	}
	return h.sender.clocks[priority].read(now) + h.sender.clocks[Global].read(now)
}

func (h *Hold) choose(t *Tracker) {
	h.among, h.sender, h.guessed = len(t.senders), t.senders[h.dst], false
	others := h.among
	if t.HasSender(h.src) {
		others--
	}
	if h.sender != nil || h.refuted || others != 1 {
		return
	}
	for mac, s := range t.senders {
		if mac != h.src {
			h.sender, h.guessed = s, true
		}
	}
}
