package analyze

import (
	"github.com/roce-pcap/roce-pcap/decode"
	"github.com/roce-pcap/roce-pcap/decode/bth"
	"github.com/roce-pcap/roce-pcap/internal/brief"
)

// addSteady takes frames for as long as they are the commonest kinds: data and ACKs that come in order,
// marked like the packet before, on a connection with nothing pending. It returns how many it took.
// first is the index of frames[0] in b.
func (a *Analyzer) addSteady(b *brief.Batch, first int, frames []brief.Frame, halves []*half) (taken int) {
	if a.totals.Frames == 0 || a.selection != nil {
		return 0
	} else if a.clock.resolution > 1 {
		frames = frames[:min(len(frames), unexamined(a.totals.Frames))]
	}
	now, binEnd := max(a.clock.previous, a.timeline.from, a.pauses.until), a.timeline.from+a.timeline.width
	halves = halves[:len(frames)]
	for ; taken < len(frames); taken++ {
		f, h := &frames[taken], halves[taken]
		if h == nil || f.Time < now || f.Time >= binEnd || h.isBusy() || !h.isAsBefore(f) {
			break
		}
		var syndrome bth.Syndrome
		s, op := &h.requests, traits[f.Opcode]
		// admit has nothing to do for the FIRST and MIDDLE packets of requests, so they are spared the call.
		if op.flags&^continues != request|reliable|full || f.Has(decode.AckRequest) || f.Payload != h.pathMTU ||
			!h.staysInClass(f, data) || !s.started || !s.inOrder(f.PSN) {
			if op.is(answer) {
				if syndrome, _ = b.AETH(first + taken); !a.admitACK(h, f, syndrome) {
					break
				}
				s = &a.batching.unused
			} else if s = h.admit(f, op); s == nil {
				break
			}
		}
		now = f.Time
		next := f.PSN.Add(1)
		s.next, s.cursor, s.sentAt = next, next, now
		a.timeline.now.bytes += uint64(f.Size)
		h.count(f)
		h.noteID(f.IPID)
		seen := a.history.add(h.id, f.PSN)
		seen.set(h, f)
		seen.syndrome = syndrome
		if h.isDueForRecoveryCheck() && op.role == data {
			h.checkRecovery(now)
		}
	}
	if taken > 0 {
		a.totals.Frames += uint64(taken)
		a.clock.previous, a.clock.latest = now, max(a.clock.latest, now)
	}
	return taken
}

// admitACK does what f calls for, if it is a positive ACK that moves on and leaves its requester nothing to reconsider.
func (a *Analyzer) admitACK(h *half, f *brief.Frame, syndrome bth.Syndrome) bool {
	requester := h.peer
	if !f.Has(decode.HasAETH) || !syndrome.IsACK() || !h.staysInClass(f, ack) || !h.answersOn(f.PSN) || f.Path() != h.path ||
		requester == nil || !requester.requests.started || requester.requests.doubts != nil && !requester.requests.calm {
		return false
	}
	h.lastPSN = f.PSN
	a.stopTiming(requester, f.PSN, f.Time)
	requester.requests.confirm(f.PSN.Add(1), f.Time)
	return true
}

// isAsBefore reports whether f is sound, and shows nothing new of the half's frames.
func (h *half) isAsBefore(f *brief.Frame) bool {
	return f.Flags&h.news == 0 && f.Length <= h.longest
}

// staysInClass reports whether f, which has that role, is in the half's present class, and that is not CE.
func (h *half) staysInClass(f *brief.Frame, r role) bool {
	return h.classKey == classKey(f.Marking)|classKey(r)<<roleShift && f.Marking.TOS()&decode.CE != decode.CE
}

// isBusy reports whether a half's next packet has more to do than be counted.
func (h *half) isBusy() bool {
	return h.pending != 0 || h.pairedBy == byGuess
}

// admit returns the sequence that f carries on, or nil if f is not steady.
// It does all that such a packet calls for beyond what every one does.
func (h *half) admit(f *brief.Frame, op trait) *sequence {
	if !h.staysInClass(f, data) || f.Payload != h.pathMTU && (op.is(full) || f.Payload > h.mtuFloor) {
		return nil
	}
	if op.flags == readData|reliable|full|continues {
		return h.admitReadData(f.PSN, f.Time)
	}
	s := &h.requests
	if op.flags&(request|reliable) != request|reliable || op.message >= readMessage || !s.started || !s.inOrder(f.PSN) {
		return nil
	}
	if f.Has(decode.AckRequest) && !h.timing {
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
