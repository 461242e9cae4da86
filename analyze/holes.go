package analyze

import (
	"slices"
	"time"

	"github.com/roce-pcap/roce-pcap/capture"
	"github.com/roce-pcap/roce-pcap/decode"
	"github.com/roce-pcap/roce-pcap/decode/bth"
)

// hole is a run of PSNs that a round passed over. It is a question: a resend
// answers "lost", a late arrival "reordered", and an ACK "the capture missed it".
type hole struct {
	from, to bth.PSN
	time     int64
	frame    capture.FrameID // the packet that came after it
	proof    capture.FrameID // the answer that covered it
	round    uint32
	// spanned counts the PSNs in it that belong to a READ, and so are no requests.
	spanned uint32
	// readLength is that of the READ before a provisional hole, which starts at that READ's PSN.
	readLength uint32
	// The IPv4 IDs of the packets on either side.
	idBefore, idAfter uint16
	kind              holeKind
	charged           bool // it has been counted as a loss
	tail              bool // it is the end of a READ, known only from the retry
}

type holeKind uint8

const (
	unseen      holeKind = iota // this point has seen no copy
	skipped                     // an earlier round brought a copy
	prior                       // it lies before the first packet of the capture
	provisional                 // a READ takes some or all of it, depending on the path MTU
)

const (
	// A sequence keeps up to maxHoles, or fewHoles once all together hold
	// manyHoles. Past that its oldest is settled on what is known by then.
	maxHoles  = 256
	fewHoles  = 8
	manyHoles = 1 << 18
	// A delivered hole stays for this many PSNs, in case the capture itself
	// delayed the packet. READ data is only presumed delivered, so it stays longer.
	lingerRequests = 128
	lingerReadData = 1 << 14
	// A hole within the last few packets and moments of a capture may have its answer just past the end.
	lastPackets = 8
	lastMoments = int64(100 * time.Millisecond)
	// idStride is the most that a sender's IPv4 ID is trusted to rise across a
	// hole. A wider window would too often hold a resend's ID after a wrap.
	idStride = 256
)

func (o *hole) holds(psn bth.PSN) bool { return !psn.Before(o.from) && psn.Before(o.to) }

func (o *hole) packets() uint64 { return uint64(max(o.to.Sub(o.from)-int(o.spanned), 1)) }

// ageOf places a packet that fills the hole by its IPv4 ID.
func (o *hole) ageOf(id uint16) age {
	stride := o.idAfter - o.idBefore
	switch {
	case stride == 0 || stride > idStride || id == o.idAfter:
		return ageUnknown
	case id-o.idBefore < stride || o.idBefore-id < idStride:
		return ageOlder
	}
	return ageNewer
}

// openHoles counts the holes of a sequence, which may be nil.
func (s *sequence) openHoles() int {
	if s == nil || s.doubts == nil {
		return 0
	}
	return len(s.doubts.holes)
}

// skip opens the holes between the cursor and a packet ahead of it.
func (t tracker) skip(at arrival, p *decode.Packet) Mark {
	o := hole{time: at.time, frame: at.frame, idBefore: t.h.lastID, idAfter: p.IPID}
	if t.cursor.Before(t.next) {
		o.kind, o.from, o.to = skipped, t.cursor, earlier(at.psn, t.next)
		t.addHole(o)
	}
	if !at.psn.After(t.next) {
		return 0
	}
	o.kind, o.from, o.to = unseen, t.next, at.psn
	switch {
	case t.response:
		if !t.skipReadData(o, traits[p.Opcode]) {
			return 0
		}
	case t.h.has(spanUnsure):
		last := t.h.reads.newest
		o.kind, o.from, o.readLength = provisional, last.psn, last.length
		t.addHole(o)
		if last.couldEndAt(at.psn, t.h.mtuFloor) {
			return 0
		}
	default:
		if t.aheadOf == o.from {
			o.spanned = t.spannedAhead
		}
		t.addHole(o)
	}
	return MarkAfterGap | MarkNotable
}

func (t tracker) addHole(o hole) *hole {
	limit, linger := maxHoles, lingerRequests
	if t.a.holes > manyHoles || t.h.transport == bth.UC {
		limit = fewHoles
	}
	if t.response {
		linger = lingerReadData
	}
	settled := 0
	for ; settled < len(t.holes); settled++ {
		old := &t.holes[settled]
		if len(t.holes)-settled < limit && (!t.isDelivered(old) || t.next.Sub(old.to) < linger) {
			break
		}
		t.settleHole(*old, false)
	}
	o.round = t.round
	if settled > 0 && len(t.holes) > fewHoles {
		t.holes = t.holes[settled:] // cheaper than moving a long list, though append must now and then copy it
	} else {
		t.holes = slices.Delete(t.holes, 0, settled)
	}
	t.holes = append(t.holes, o)
	t.a.holes += 1 - settled
	return &t.holes[len(t.holes)-1]
}

func (t tracker) dropHoles(drop func(*hole) bool) {
	kept := t.holes[:0]
	for i := range t.holes {
		if !drop(&t.holes[i]) {
			kept = append(kept, t.holes[i])
		}
	}
	t.a.holes -= len(t.holes) - len(kept)
	t.holes = kept
}

// findHole returns the newest hole that holds a PSN, or nil.
func (t tracker) findHole(psn bth.PSN) *hole {
	for i := len(t.holes) - 1; i >= 0; i-- {
		if o := &t.holes[i]; o.holds(psn) && o.kind != provisional {
			return o
		}
	}
	return nil
}

func (t tracker) currentHole(psn bth.PSN) *hole {
	if o := t.findHole(psn); o != nil && o.round == t.round {
		return o
	}
	return nil
}

// fill takes [from, to) out of the holes, and reports whether any of it was unseen.
func (t tracker) fill(from, to bth.PSN) (novel bool) {
	emptied := false
	for i := range len(t.holes) {
		o := &t.holes[i]
		if o.kind == provisional || !from.Before(o.to) || !to.After(o.from) {
			continue
		}
		novel = novel || o.kind == unseen
		rest := *o
		rest.from, rest.spanned = to, 0
		switch {
		case !from.After(o.from):
			o.from = earlier(to, o.to)
			emptied = emptied || o.from == o.to
		case to.Before(o.to) && len(t.holes) < 2*maxHoles:
			o.to = from
			t.holes = append(t.holes, rest)
			t.a.holes++
		default:
			o.to = from
		}
	}
	if emptied {
		t.dropHoles(func(o *hole) bool { return o.from == o.to })
	}
	return novel
}

func (t tracker) isDelivered(o *hole) bool { return t.acknowledged && !t.confirmed.Before(o.to) }

// settleHole records what became of a hole that nothing filled. atEnd says that the capture has just ended.
func (t tracker) settleHole(o hole, atEnd bool) {
	if o.kind == provisional {
		// Only what lies past the READ's greatest possible span is surely missing.
		o.kind, o.from = unseen, read{o.from, o.readLength}.end(t.h.mtuFloor)
	}
	if o.kind != unseen || !o.from.Before(o.to) || t.a.excerpt {
		return
	}
	if t.acknowledged && o.holds(t.confirmed) && t.confirmed != o.from {
		delivered := o
		delivered.to, o.from, o.spanned = t.confirmed, t.confirmed, 0
		t.settleHole(delivered, atEnd)
	}
	e := Event{Kind: UnexplainedGap, Time: o.time, PSN: o.from, Packets: o.packets()}
	e.Frames.Gap = refOf(o.frame)
	switch {
	case t.isDelivered(&o):
		e.Kind, e.Frames.Proof = CaptureMiss, refOf(o.proof)
	case o.charged:
		return
	case t.h.transport == bth.UC:
		e.Unreliable = true
	case t.h.flow.isAnswered(), atEnd && t.next.Sub(o.to) <= lastPackets && t.a.clock.latest-o.time < lastMoments:
		e.Kind = OpenGap
	}
	t.record(e)
}

// isAnswered reports whether the capture holds the return direction of reliable traffic.
func (f *flow) isAnswered() bool { return f.reverse.reliable }

func earlier(a, b bth.PSN) bth.PSN {
	if a.Before(b) {
		return a
	}
	return b
}

func later(a, b bth.PSN) bth.PSN {
	if a.After(b) {
		return a
	}
	return b
}
