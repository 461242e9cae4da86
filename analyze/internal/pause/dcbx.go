package pause

import (
	"math/bits"

	"github.com/roce-pcap/roce-pcap/analyze/internal/cite"
	"github.com/roce-pcap/roce-pcap/decode"
)

// maxAnnouncers bounds the LLDP senders that are kept.
const maxAnnouncers = 256

// Announcements holds what LLDP has said about lossless operation.
type Announcements struct {
	// Latest is by sender. Unkept counts the announcements of senders past the limit.
	Latest map[decode.MAC]Announcement
	Unkept uint64
	// priorities has, for each DSCP, a bit for each priority that anyone mapped it to.
	priorities [64]uint8
}

// Announcement is what one frame said.
type Announcement struct {
	decode.DCBX
	Frame cite.Frame
}

// Add takes an LLDP frame.
func (a *Announcements) Add(p *decode.Packet) {
	said := p.Control.DCBX
	switch _, known := a.Latest[p.SrcMAC]; {
	case said == decode.DCBX{}:
		return
	case !known && len(a.Latest) == maxAnnouncers:
		a.Unkept++
		return
	case a.Latest == nil:
		a.Latest = map[decode.MAC]Announcement{}
	}
	a.Latest[p.SrcMAC] = Announcement{said, cite.Of(p)}
	for dscp, set := range said.DSCPPriorities {
		a.priorities[dscp] |= set
	}
}

// priorityOf maps an untagged frame's DSCP as announced, or else by the usual default.
func (a *Announcements) priorityOf(dscp uint8) (priority uint8, guessed bool) {
	if set := a.priorities[dscp]; bits.OnesCount8(set) == 1 {
		return uint8(bits.TrailingZeros8(set)), false
	}
	return dscp / 8, true
}
