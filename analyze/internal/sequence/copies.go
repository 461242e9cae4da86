package sequence

import (
	"time"

	"github.com/roce-pcap/roce-pcap/decode"
)

// How far apart the two copies of one transmission may lie. The egress copy
// waits in the switch's queue, and for as long as that is paused.
const (
	provenCopyWindow = int64(time.Second)
	copyWindow       = int64(20 * time.Millisecond)
	// firstCopyWindow applies while nothing yet shows a mirror, and is below any usual ACK timeout.
	firstCopyWindow = int64(500 * time.Microsecond)
)

// Hint is what the other traffic between two hosts says of a direction's first repeated packet.
type Hint uint8

// The hints.
const (
	NoHint       Hint = iota
	LikelyCopy        // their packets come twice
	LikelyResend      // a NAK that no connection has claimed names its PSN
)

// TakeCopy reports whether p is another copy of a transmission already seen, and if so whether that one was marked CE.
//
// Equal bytes prove nothing: CNPs, repeated ACKs and IPv6 resends are equal
// too. A copy is known by an IPv4 ID that its sender varies, by having been
// taken at another place, or by its direction's packets all coming twice.
func (d *Direction) TakeCopy(p *decode.Packet, hint Hint) (isCopy, marked bool) {
	s := d.streamOf(TraitOf(p.Opcode))
	if s != nil && (!p.PSN.Before(s.next) || p.PSN == s.cursor && d.Copies() == 0) {
		return false, false
	}
	back := d.history.search(p.PSN, func(s *sighting) bool {
		return s.opcode == p.Opcode && s.ipID == p.IPID && s.syndrome == p.Syndrome
	})
	if back < 0 || !d.isTwin(p, s, back, hint) {
		return false, false
	}
	twin := d.history.back(back)
	marked = twin.flags&wasMarked != 0
	if twin.flags |= wasCopied; p.ECN() == decode.CE {
		twin.flags |= wasMarked
	}
	d.troubled().copies++
	return true, marked
}

// Copies counts the direction's mirror copies.
func (d *Direction) Copies() uint64 {
	if d.hindsight == nil {
		return 0
	}
	return d.hindsight.copies
}

// isTwin weighs a packet against an earlier one that looks the same. s is the packet's stream, if it has one.
func (d *Direction) isTwin(p *decode.Packet, s *stream, back int, hint Hint) bool {
	twin, ordinal := d.history.back(back), d.history.count-uint64(back)
	apart := max(p.Time-twin.Time, twin.Time-p.Time)
	doubled, copied, elsewhere := d.Copies() > 0, twin.flags&wasCopied != 0, p.Path() != twin.path
	switch {
	case p.IPID > 1 && d.history.count == 1: // a sender that does not vary the ID leaves it at 0 or 1
		return apart < copyWindow
	case p.IPID != 0 && d.idVaries, p.IPID != 0 && elsewhere && s != nil:
		// The ID wraps within milliseconds, so among many CNPs or resends one will match by chance.
		byChance := (s == nil || s.isAwaited()) && !doubled
		return apart < firstCopyWindow || apart < provenCopyWindow && !byChance
	case elsewhere && !copied && (doubled || !s.isAwaited()):
		return apart < copyWindow
	case copied:
		return elsewhere && apart < firstCopyWindow && !s.isAwaited()
	case doubled:
		return apart < copyWindow && ordinal <= 2*d.Copies()+2
	case apart >= firstCopyWindow || ordinal > 2 || s.isAwaited():
		return false
	case hint == LikelyCopy:
		return true
	case s == nil || s.recovery != nil && (s.round > 0 || s.undecided):
		return false // ACKs and CNPs repeat by themselves, so they follow what the data has shown
	case s.response:
		return d.peer == nil || !d.peer.HasResent()
	}
	// A copy cannot come after the answer to its original, and a resend usually does.
	return s.answeredAt < twin.Time && hint != LikelyResend
}
