package analyze

import (
	"github.com/roce-pcap/roce-pcap/decode"
	"github.com/roce-pcap/roce-pcap/decode/bth"
	"github.com/roce-pcap/roce-pcap/internal/brief"
)

// addSteady takes frames for as long as they are the commonest kind: data that comes in order,
// marked like the packet before, on a connection with nothing pending. It returns how many it took.
// It trusts that a half with a frame's 64-bit hash is the frame's.
func (a *Analyzer) addSteady(frames []brief.Frame, halves []*half) (taken int) {
	if a.totals.Frames == 0 || a.selection != nil {
		return 0
	} else if a.clock.resolution > 1 {
		frames = frames[:min(len(frames), unexamined(a.totals.Frames))]
	}
	now, binEnd := max(a.clock.previous, a.timeline.from, a.pauses.until), a.timeline.from+a.timeline.width
	halves = halves[:len(frames)]
	for ; taken < len(frames); taken++ {
		f, h := &frames[taken], halves[taken]
		if h == nil || f.Time < now || f.Time >= binEnd || h.isBusy() {
			break
		}
		s := &h.requests
		if f.Shape != h.middle || !s.inOrder(f.PSN) {
			if s = h.admit(f); s == nil {
				break
			}
		}
		now = f.Time
		s.next = f.PSN.Add(1)
		s.cursor, s.sentAt = s.next, now
		a.timeline.now.bytes += uint64(f.Size)
		h.count(f)
		h.noteID(f.IPID)
		a.history.add(h.id, f.PSN).set(h, f)
		if h.recovering && h.frames%recoveryWindow == 0 {
			h.checkRecovery(now)
		}
	}
	if taken > 0 {
		a.totals.Frames += uint64(taken)
		a.clock.previous, a.clock.latest = now, max(a.clock.latest, now)
	}
	return taken
}

// isBusy reports whether a half's next data packet has more to do than be counted.
func (h *half) isBusy() bool {
	return h.retired || h.indexed || h.doubled || h.spanUnsure || h.dataInDoubt || h.pairedBy == byGuess
}

// admit returns the sequence that f carries on, or nil if f is not steady.
// It does all that such a packet calls for beyond what every one does.
func (h *half) admit(f *brief.Frame) *sequence {
	const unusual = decode.ICRCWrong | decode.Shortened | decode.Overlay
	op := traits[f.Opcode]
	if f.Has(unusual) || h.classKey != classKey(f.Marking) || f.Marking.TOS()&decode.CE == decode.CE ||
		f.Length > h.longest || f.Payload > h.mtuFloor || op.is(full) && f.Payload != h.pathMTU {
		return nil
	}
	if op.flags == readData|reliable|full|continues {
		return h.admitReadData(f.PSN, f.Time)
	}
	s := &h.requests
	if op.flags&(request|reliable) != request|reliable || op.message >= readMessage || !s.started || !s.inOrder(f.PSN) {
		return nil
	}
	switch {
	case op.message == noMessage && !f.Has(decode.AckRequest):
		if op.is(continues) {
			h.middle = f.Shape
		}
		return s
	case f.Has(decode.AckRequest) && !h.timing:
		h.timing, h.timedPSN, h.timedAt = true, f.PSN, f.Time
	}
	h.messages[op.message]++
	return s
}

// admitReadData takes a READ response MIDDLE, if it is in order and neither end has a doubt to settle.
func (h *half) admitReadData(psn bth.PSN, at int64) *sequence {
	s, requester := h.responses, h.peer
	if s == nil || requester == nil || !s.inOrder(psn) || !s.midMessage || s.doubts != nil && !s.calm {
		return nil
	}
	asked := &requester.requests
	if asked.confirmed != psn || !asked.acknowledged || !psn.Before(asked.next) ||
		asked.doubts != nil && (!asked.calm || len(asked.doubts.holes) > 0) || requester.timing && !psn.Before(requester.timedPSN) {
		return nil
	}
	asked.confirmed, asked.answeredAt = psn.Add(1), at
	return s
}
