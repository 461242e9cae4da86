package analyze

import (
	"github.com/roce-pcap/roce-pcap/analyze/internal/sequence"
	"github.com/roce-pcap/roce-pcap/decode"
)

// addSteady takes the commonest packets the short way: data and ACKs that come in order, sound and marked
// like the packet before, on a connection with nothing pending. It reports false, with nothing changed, for any other.
func (a *Analyzer) addSteady(h *direction, p *decode.Packet) bool {
	op := traits[p.Opcode]
	if h.pending != 0 || h.pairedBy == byGuess || p.Flags&h.news != 0 || p.Length > h.longest || p.ECN() == decode.CE ||
		p.IsManagement() || h.classKey != markingOf(p)|classKey(op.role)<<roleShift || !h.seq.AddSteady(&a.point, p, op.Trait) {
		return false
	}
	h.count(p)
	a.timeline.now.bytes += uint64(p.Size)
	const middle = sequence.Full | sequence.Continues
	if op.Message != sequence.NoMessage {
		h.messages[op.Message]++
	}
	if op.Flags&middle != middle || !h.passMiddle(p.Time, p.Size) {
		a.timePacket(h, p, 0)
	}
	if op.role != data {
		a.takeRoundTrip(h, p.Time)
		return true
	}
	if p.Time < a.pauses.Until {
		a.checkPause(p)
	}
	if h.isDueForRecoveryCheck() {
		h.checkRecovery(p.Time)
	}
	return true
}
