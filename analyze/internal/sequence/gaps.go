package sequence

import (
	"slices"
	"time"

	"github.com/roce-pcap/roce-pcap/decode/bth"
)

// gap is a run of PSNs that a round passed over. It is a question: a resend
// answers "lost", a late arrival "reordered", and an ACK "the capture missed it".
type gap struct {
	from, to bth.PSN
	Frame          // the packet that came after it
	proof    Frame // the answer that covered it
	round    uint32
	// spanned counts the PSNs in it that belong to a READ, and so are no requests.
	spanned uint32
	// readLength is that of the READ before a provisional gap, which starts at that READ's PSN.
	readLength uint32
	// The IPv4 IDs of the packets on either side.
	idBefore, idAfter uint16
	kind              gapKind
	charged           bool // it has been counted as a loss
	tail              bool // it is the end of a READ, known only from the retry
}

type gapKind uint8

const (
	unseen      gapKind = iota // this point has seen no copy
	skipped                    // an earlier round brought a copy
	prior                      // it lies before the first packet of the capture, or among READs that it lacks
	provisional                // a READ takes some or all of it, depending on the path MTU
)

const (
	// A stream keeps up to maxGaps, and no more than fewGaps for longer than gapLife or on UC.
	// Past that its oldest is settled on what is known by then.
	maxGaps = 256
	fewGaps = 8
	gapLife = int64(10 * time.Second)
	// A delivered gap stays for this many PSNs, in case the capture itself
	// delayed the packet. READ data is only presumed delivered, so it stays longer.
	lingerRequests = 128
	lingerReadData = 1 << 14
	// A gap within the last few packets and moments of a capture may have its answer just past the end.
	lastPackets = 8
	lastMoments = int64(100 * time.Millisecond)
	// ethernetPathMTU is the largest path MTU that fits an IP MTU of 1,500.
	ethernetPathMTU = 1024
	// idStride is the most that a sender's IPv4 ID is trusted to rise across a
	// gap. A wider window would too often hold a resend's ID after a wrap.
	idStride = 256
)

func (g *gap) holds(psn bth.PSN) bool { return !psn.Before(g.from) && psn.Before(g.to) }

func (g *gap) packets() uint64 { return uint64(max(g.to.Sub(g.from)-int(g.spanned), 1)) }

// ageOf places a packet that fills the gap by its IPv4 ID.
func (g *gap) ageOf(id uint16) age {
	stride := g.idAfter - g.idBefore
	switch {
	case stride == 0 || stride > idStride || id == g.idAfter:
		return ageUnknown
	case id-g.idBefore < stride || g.idBefore-id < idStride:
		return ageOlder
	}
	return ageNewer
}

// skip opens the gaps between the cursor and a packet ahead of it.
func (t tracker) skip(at arrival) Mark {
	g := gap{Frame: at.Frame, idBefore: at.idBefore, idAfter: at.ipID}
	if t.cursor.Before(t.next) {
		g.kind, g.from, g.to = skipped, t.cursor, earlier(at.psn, t.next)
		t.addGap(g)
	}
	if !at.psn.After(t.next) {
		return 0
	}
	g.kind, g.from, g.to = unseen, t.next, at.psn
	switch {
	case t.response:
		if !t.skipReadData(g, at.op) {
			return 0
		}
	case t.d.spanUnsure:
		last := t.d.reads.newest
		g.kind, g.from, g.readLength = provisional, last.psn, last.length
		t.addGap(g)
		if last.couldEndAt(at.psn, t.d.mtuFloor) {
			return 0
		}
	default:
		if t.aheadOf == g.from {
			g.spanned = t.spannedAhead
		}
		t.addGap(g)
	}
	return AfterGap
}

func (t tracker) addGap(g gap) *gap {
	limit, linger := maxGaps, lingerRequests
	if t.d.unreliable || len(t.gaps) > 0 && g.Time-t.gaps[0].Time > gapLife {
		limit = fewGaps
	} else if len(t.gaps) >= maxGaps {
		limit -= maxGaps / 8 // several at once, so that the rest is seldom moved
	}
	if t.response {
		linger = lingerReadData
	}
	settled := 0
	for ; settled < len(t.gaps); settled++ {
		old := &t.gaps[settled]
		if len(t.gaps)-settled < limit && (!t.isDelivered(old) || t.next.Sub(old.to) < linger) {
			break
		}
		t.settleGap(*old, false)
	}
	g.round = t.round
	t.d.hindsight.gaps++
	t.gaps = append(slices.Delete(t.gaps, 0, settled), g)
	return &t.gaps[len(t.gaps)-1]
}

func (t tracker) dropGaps(drop func(*gap) bool) {
	kept := t.gaps[:0]
	for i := range t.gaps {
		if !drop(&t.gaps[i]) {
			kept = append(kept, t.gaps[i])
		}
	}
	t.gaps = kept
}

// findGap returns the newest gap that holds a PSN, or nil.
func (t tracker) findGap(psn bth.PSN) *gap {
	for i := len(t.gaps) - 1; i >= 0; i-- {
		if g := &t.gaps[i]; g.holds(psn) && g.kind != provisional {
			return g
		}
	}
	return nil
}

func (t tracker) currentGap(psn bth.PSN) *gap {
	if g := t.findGap(psn); g != nil && g.round == t.round {
		return g
	}
	return nil
}

// closeGaps takes [from, to) out of the gaps, and reports whether any of it was unseen.
func (t tracker) closeGaps(from, to bth.PSN) (novel bool) {
	emptied := false
	for i := range len(t.gaps) {
		g := &t.gaps[i]
		if g.kind == provisional || !from.Before(g.to) || !to.After(g.from) {
			continue
		}
		novel = novel || g.kind == unseen
		rest := *g
		rest.from, rest.spanned = to, 0
		switch {
		case !from.After(g.from):
			g.from = earlier(to, g.to)
			emptied = emptied || g.from == g.to
		case to.Before(g.to) && len(t.gaps) < 2*maxGaps:
			g.to = from
			t.gaps = append(t.gaps, rest)
		default:
			g.to = from
		}
	}
	if emptied {
		t.dropGaps(func(g *gap) bool { return g.from == g.to })
	}
	return novel
}

func (t tracker) isDelivered(g *gap) bool { return t.acknowledged && !t.confirmed.Before(g.to) }

// settleGap records what became of a gap that nothing filled. atEnd says that the capture has just ended.
func (t tracker) settleGap(g gap, atEnd bool) {
	if g.kind == provisional {
		// Only what lies past the READ's greatest possible span is surely missing.
		g.kind, g.from = unseen, read{g.from, g.readLength}.end(t.d.mtuFloor)
	}
	if g.kind != unseen || !g.from.Before(g.to) || t.point.Excerpt {
		return
	}
	if t.acknowledged && g.holds(t.confirmed) && t.confirmed != g.from {
		delivered := g
		delivered.to, g.from, g.spanned = t.confirmed, t.confirmed, 0
		t.settleGap(delivered, atEnd)
	}
	e := Event{Kind: UnexplainedGap, Time: g.Time, PSN: g.from, Packets: g.packets()}
	e.Frames.Gap = g.Frame
	switch {
	case t.isDelivered(&g):
		e.Kind, e.Frames.Proof = CaptureMiss, g.proof
		if t.d.fullSize == 0 && t.d.mtuFloor <= ethernetPathMTU && (t.response || t.longMessages) {
			e.Detail = LongFrames
		}
	case g.charged:
		return
	case t.d.unreliable:
		e.Unreliable = true
	case t.d.Answered, atEnd && t.next.Sub(g.to) <= lastPackets && t.point.End-g.Time < lastMoments:
		e.Kind = OpenGap
	}
	t.record(e)
}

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
