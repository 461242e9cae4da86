package sequence

import "github.com/roce-pcap/roce-pcap/decode"

// A timer that is shorter than the round trip resends what was never lost. This file finds the proof of that.

// findEcho takes an ACK, an atomic result or the start of READ data, which may repeat an earlier one. d must be paired.
func (d *Direction) findEcho(p *decode.Packet) {
	if !d.peer.HasResent() || !p.PSN.Before(d.peer.requests.confirmed) {
		return
	}
	if earlier := d.history.find(p.PSN, func(s *sighting) bool { return s.opcode == p.Opcode && s.syndrome.IsACK() }); earlier != nil {
		d.peer.noteEcho(earlier, p.Time)
	}
}

// noteEcho takes an answer that repeats an earlier one. If the two lie as far apart as two copies of their
// request did, and nothing that it answers came between them, then both copies arrived and were answered.
func (d *Direction) noteEcho(ack *sighting, now int64) {
	apart, later := now-ack.Time, int64(0)
	for back := 0; back < d.history.len() && apart >= leastTimer; back++ {
		s := d.history.back(back)
		switch wait := later - s.Time; {
		case s.size == 0 || !TraitOf(s.opcode).Is(Request) || s.psn.After(ack.psn):
		case s.Time > ack.Time:
			return
		case s.psn != ack.psn:
		case later != 0 && 4*max(wait-apart, apart-wait) <= wait:
			h := d.troubled()
			if h.echoes++; h.echoes == 1 || wait < h.echoWait {
				h.echoWait = wait
			}
			return
		default:
			later = s.Time
		}
	}
}

// resendsEverything reports whether nearly every request has come more than once, which chance loss of ACKs does not bring about.
func (d *Direction) resendsEverything() bool {
	h := d.hindsight
	return h.answeredSteps > habit && h.lossesBefore+h.unseenLosses == 0 && 10*h.resent >= 8*uint64(max(d.requests.next.Sub(d.requests.first), 1))
}
