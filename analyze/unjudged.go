package analyze

import "github.com/roce-pcap/roce-pcap/decode/bth"

// Unjudged counts the RoCE frames whose delivery could not be followed, by the first reason that applies.
type Unjudged struct {
	// Headers were cut off before the AETH that tells an ACK from a NAK, or the RETH that gives a READ's length.
	Headers uint64 `json:"cut_headers"`
	// OneWay are on reliable connections between hosts of which only one was heard, and Unpaired on others that found no partner.
	OneWay   uint64 `json:"one_direction"`
	Unpaired uint64 `json:"unpaired"`
	// Unreliable are UC and UD, which nothing acknowledges.
	Unreliable uint64 `json:"unreliable"`
	// MRC and Other (DC, and manufacturers' opcodes) have acknowledgements that are not read.
	MRC   uint64 `json:"mrc"`
	Other uint64 `json:"other_transport"`
	// Events counts no frames, but events that came after the limit of tallies, and so reached no rule.
	Events uint64 `json:"events"`
	// Handshakes counts the connects and disconnects that came after the limit of those in progress.
	Handshakes uint64 `json:"handshakes"`
	// PausedStalls counts the waits of 100 ms or more that are no event, since some port's pause covered most of them.
	PausedStalls uint64 `json:"paused_stalls,omitempty"`
}

func (u *Unjudged) add(other Unjudged) {
	u.Headers += other.Headers
	u.OneWay += other.OneWay
	u.Unpaired += other.Unpaired
	u.Unreliable += other.Unreliable
	u.MRC += other.MRC
	u.Other += other.Other
	u.Events += other.Events
	u.Handshakes += other.Handshakes
	u.PausedStalls += other.PausedStalls
}

// count takes the frames of a direction that is finished.
func (u *Unjudged) count(h *direction) {
	frames, cut := h.frames, uint64(0)
	if h.trouble != nil {
		frames, cut = frames-h.trouble.CNP, h.trouble.cutHeaders
	}
	switch reliable := h.transport == bth.RC || h.transport == bth.XRC; {
	case !h.connection:
	case reliable && h.peer != nil && h.peer.frames > 0:
		u.Headers += cut
	case reliable && h.flow.reverse.reliable:
		u.Headers += cut
		u.Unpaired += frames - cut
	case reliable:
		u.OneWay += frames
	case h.transport == bth.UC || h.transport == bth.UD:
		u.Unreliable += frames
	case h.transport == bth.MRC:
		u.MRC += frames
	default:
		u.Other += frames
	}
}
