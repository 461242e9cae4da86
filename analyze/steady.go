package analyze

import (
	"github.com/roce-pcap/roce-pcap/decode"
	"github.com/roce-pcap/roce-pcap/internal/brief"
)

// steady is a stretch of a batch that holds only the commonest frames: data and ACKs that come in order,
// marked like the packet before, on a connection with nothing pending. What they add to the capture's
// own counts waits here until the stretch ends.
type steady struct {
	start, end  int   // the index of its first frame, and of one that it cannot take
	now, binEnd int64 // the times between which its next frame must lie
	bytes       uint64
}

// startSteady starts a stretch at one index of a batch, which may last up to another.
func (a *Analyzer) startSteady(start, end int) {
	if a.totals.Frames == 0 {
		end = start
	} else if a.clock.resolution > 1 {
		end = min(end, start+unexamined(a.totals.Frames))
	}
	x := &a.batching.steady
	x.start, x.end, x.bytes = start, end, 0
	x.now, x.binEnd = max(a.clock.previous, a.timeline.from, a.pauses.until), a.timeline.from+a.timeline.width
}

// endSteady ends the stretch before the frame with that index.
func (a *Analyzer) endSteady(end int) {
	if x := &a.batching.steady; end > x.start {
		a.totals.Frames += uint64(end - x.start)
		a.timeline.now.bytes += x.bytes
		a.clock.previous, a.clock.latest = x.now, max(a.clock.latest, x.now)
	}
}

// admits reports whether a packet at that time suits the stretch, and its half has nothing pending. h may be nil.
func (x *steady) admits(h *half, at int64) bool {
	return h != nil && at >= x.now && at < x.binEnd && h.pending == 0 && h.pairedBy != byGuess
}

// addACK takes frame i, if it is a positive ACK that moves on and leaves its requester nothing to reconsider.
func (a *Analyzer) addACK(b *brief.Batch, i int) bool {
	x, f, h := &a.batching.steady, &b.Frames[i], a.batching.halves.of(i)
	if !traits[f.Opcode].is(answer) || i >= x.end || !x.admits(h, f.Time) || !h.isAsBefore(f, ack) {
		return false
	}
	syndrome, _ := b.AETH(i)
	requester := h.peer
	if !f.Has(decode.HasAETH) || !syndrome.IsACK() || !h.answersOn(f.PSN) || f.Path() != h.path ||
		requester == nil || !requester.requests.started || !requester.requests.isCalm() {
		return false
	}
	h.lastPSN = f.PSN
	a.stopTiming(requester, f.PSN, f.Time)
	requester.requests.confirm(f.PSN.Add(1), f.Time)
	x.now, x.bytes = f.Time, x.bytes+uint64(f.Size)
	h.count(f)
	h.noteID(f.IPID)
	seen := a.history.add(h)
	seen.set(h, f)
	seen.syndrome = syndrome
	return true
}

// isAsBefore reports whether f, which has that role, is sound and shows nothing new of the half's frames.
// It must be in the half's present class, and that must not be CE.
func (h *half) isAsBefore(f *brief.Frame, r role) bool {
	return f.Flags&h.news == 0 && f.Length <= h.longest &&
		h.classKey == classKey(f.Marking)|classKey(r)<<roleShift && f.Marking.TOS()&decode.CE != decode.CE
}
