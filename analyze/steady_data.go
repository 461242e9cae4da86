package analyze

import (
	"github.com/roce-pcap/roce-pcap/decode"
	"github.com/roce-pcap/roce-pcap/decode/bth"
	"github.com/roce-pcap/roce-pcap/internal/brief"
)

// addData takes steady data packets from an index on, and returns that of the first which it left.
// If checkRecovery is true, it took that one too, and its half is due for the check.
//
// All that it calls is inlined. One real call would push the loop's variables out of the registers.
func (a *Analyzer) addData(frames []brief.Frame, from int) (stop int, checkRecovery bool) {
	x := &a.batching.steady
	i := uint(from)
	for ; i < uint(len(frames)); i++ {
		f, h := &frames[i], a.batching.halves.of(int(i))
		now, psn := f.Time, f.PSN
		if !x.admits(h, now) || !h.isAsBefore(f, data) {
			break
		}
		s := &h.requests
		switch op := &traits[f.Opcode]; {
		case op.flags&^continues == request|reliable|full && !f.Has(decode.AckRequest):
			if f.Payload != h.pathMTU || !s.started || !s.inOrder(psn) {
				return int(i), false
			}
		case op.flags == readData|reliable|full|continues:
			s = h.responses
			if f.Payload != h.pathMTU || !s.isMidMessageAt(psn) || !h.peer.awaitsData(psn) || h.peer.hasDoubts() || h.peer.isTimedBy(psn) {
				return int(i), false
			}
			h.peer.requests.confirmed, h.peer.requests.answeredAt = psn.Add(1), now
		default:
			if !op.isPlainRequest() || !h.suitsMTU(f, op) || !s.started || !s.inOrder(psn) {
				return int(i), false
			}
			if h.messages[op.message]++; f.Has(decode.AckRequest) && !h.timing {
				h.timing, h.timedPSN, h.timedAt = true, psn, now
			}
		}
		next := psn.Add(1)
		s.next, s.cursor, s.sentAt = next, next, now
		x.now = now
		x.bytes += uint64(f.Size)
		h.count(f)
		a.history.add(h).set(h, f)
		h.noteID(f.IPID)
		if h.isDueForRecoveryCheck() {
			return int(i), true
		}
	}
	return int(i), false
}

// isPlainRequest reports whether the packet is a reliable request that takes one PSN and is answered by an ACK.
func (t *trait) isPlainRequest() bool {
	return t.flags&(request|reliable) == request|reliable && t.message < readMessage
}

// suitsMTU reports whether f shows nothing new of the path MTU.
func (h *half) suitsMTU(f *brief.Frame, op *trait) bool {
	return f.Payload == h.pathMTU || !op.is(full) && f.Payload <= h.mtuFloor
}

// isMidMessageAt reports whether a READ response MIDDLE with that PSN simply carries on. s may be nil.
func (s *sequence) isMidMessageAt(psn bth.PSN) bool {
	return s != nil && s.inOrder(psn) && s.midMessage && s.isCalm()
}

func (s *sequence) isCalm() bool { return s.doubts == nil || s.calm }

// awaitsData reports whether that PSN is the next that the half has asked for and not had. h may be nil.
func (h *half) awaitsData(psn bth.PSN) bool {
	return h != nil && h.requests.confirmed == psn && h.requests.acknowledged && psn.Before(h.requests.next)
}

// hasDoubts reports whether READ data could settle anything about the half's requests.
func (h *half) hasDoubts() bool {
	return h.requests.doubts != nil && (!h.requests.calm || len(h.requests.doubts.holes) > 0)
}

// isTimedBy reports whether a response with that PSN covers the request that is being timed.
func (h *half) isTimedBy(psn bth.PSN) bool { return h.timing && !psn.Before(h.timedPSN) }
