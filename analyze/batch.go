package analyze

import (
	"github.com/roce-pcap/roce-pcap/decode"
)

// This file makes AddAll fast, and must not make it differ from Add. A test
// holds the two to equal results, and BenchmarkAdd shows the gain.

// lookahead is how many packets' state is fetched from memory at once.
const lookahead = 32

// AddAll is Add for a run of frames, and faster. If marks is not nil, it gets the mark of each.
func (a *Analyzer) AddAll(packets []decode.Packet, marks []Mark) {
	clear(marks[:min(len(marks), len(packets))])
	var likely [lookahead]*half
	for done := 0; done < len(packets); done += lookahead {
		group := packets[done:min(done+lookahead, len(packets))]
		if a.selection == nil {
			a.fetch(group, &likely)
		}
		for i := 0; i < len(group); i++ {
			if i += a.addSteady(group[i:], likely[i:]); i == len(group) {
				break
			}
			if mark := a.add(&group[i], likely[i]); marks != nil {
				marks[done+i] = mark
			}
		}
	}
}

// fetch finds the half whose 64-bit hash is that of each packet, and reads the
// cache lines that it will need. Taken one packet at a time, each of those reads
// would wait for the one before; in short loops of their own they overlap.
func (a *Analyzer) fetch(packets []decode.Packet, likely *[lookahead]*half) {
	slots, mask, seed := a.table.slots, uint64(len(a.table.slots)-1), a.table.seed
	for i := range packets {
		p := &packets[i]
		hash := hashName(hashAddress(&p.Src, seed[0], seed[1]), hashAddress(&p.Dst, seed[1], seed[0]), p.Tunnel, p.DestQP)
		s := &slots[hash&mask]
		for at := hash + 1; s.hash != hash && s.half != nil; at++ {
			s = &slots[at&mask]
		}
		likely[i%lookahead] = s.half
	}
	var touched uint64
	for i, h := range likely[:len(packets)] {
		if h != nil {
			touched += h.frames + uint64(h.lastID) + uint64(*a.history.bucket(h.id, packets[i].PSN))
		}
	}
	a.touched = touched
}

// addSteady takes packets for as long as they are the commonest kind: data that
// comes in order, marked like the packet before, on a connection with nothing
// pending. It returns how many it took.
func (a *Analyzer) addSteady(packets []decode.Packet, halves []*half) (taken int) {
	const unusual = decode.ICRCWrong | decode.Shortened | decode.Overlay
	if a.totals.Frames == 0 {
		return 0
	} else if a.clock.resolution > 1 {
		packets = packets[:min(len(packets), unexamined(a.totals.Frames))]
	}
	var bytes uint64
	now, binEnd := max(a.clock.previous, a.timeline.from, a.pauses.until), a.timeline.from+a.timeline.width
	halves = halves[:len(packets)]
	for ; taken < len(packets); taken++ {
		p, h := &packets[taken], halves[taken]
		if h == nil || p.Kind != decode.RoCE || p.Flags&unusual != 0 || p.Time < now || p.Time >= binEnd ||
			h.qp != p.DestQP || h.classKey != plainKey(p) || p.ECN() == decode.CE || p.Length > h.longest || h.isBusy() {
			break
		}
		op := traits[p.Opcode]
		if op.is(full) && p.Payload != h.pathMTU || p.Payload > h.mtuFloor {
			break
		}
		if s := &h.requests; op.flags&(request|reliable) == request|reliable && op.message < readMessage && s.started && s.inOrder(p.PSN) {
			s.next = p.PSN.Add(1)
			s.cursor, s.sentAt = s.next, p.Time
			h.messages[op.message]++
			if !h.timing && p.Has(decode.AckRequest) {
				h.timing, h.timedPSN, h.timedAt = true, p.PSN, p.Time
			}
		} else if op.flags != readData|reliable|full|continues || !h.continueRead(p) {
			break
		}
		h.count(p)
		a.history.add(h, p, false)
		h.noteID(p.IPID)
		if h.recovering && h.frames%recoveryWindow == 0 {
			h.checkRecovery(p.Time)
		}
		now = p.Time
		bytes += uint64(p.Size)
	}
	if taken > 0 {
		a.totals.Frames += uint64(taken)
		a.timeline.now.bytes += bytes
		a.clock.previous, a.clock.latest = now, max(a.clock.latest, now)
	}
	return taken
}

// isBusy reports whether a half's next data packet has more to do than be counted.
func (h *half) isBusy() bool {
	return h.retired || h.indexed || h.doubled || h.spanUnsure || h.dataInDoubt || h.pairedBy == byGuess
}

// continueRead takes a READ response MIDDLE, if it is in order and neither end has a doubt to settle.
func (h *half) continueRead(p *decode.Packet) bool {
	s, requester := h.responses, h.peer
	if s == nil || requester == nil || !s.inOrder(p.PSN) || !s.midMessage || s.doubts != nil && !s.calm {
		return false
	}
	asked := &requester.requests
	if asked.confirmed != p.PSN || !asked.acknowledged || !p.PSN.Before(asked.next) ||
		asked.doubts != nil && (!asked.calm || len(asked.doubts.holes) > 0) || requester.timing && !p.PSN.Before(requester.timedPSN) {
		return false
	}
	s.next = p.PSN.Add(1)
	s.cursor, s.sentAt = s.next, p.Time
	asked.confirmed, asked.answeredAt = s.next, p.Time
	return true
}
