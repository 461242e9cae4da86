// Package analyze follows the RoCE traffic of one capture point and records
// what happened to it: sequence, congestion, markings and pause.
//
// [Run] reads a whole source. To drive an analysis frame by frame, use [New],
// [Analyzer.Add] and [Analyzer.Result].
package analyze

import (
	"github.com/roce-pcap/roce-pcap/analyze/internal/sequence"
	"github.com/roce-pcap/roce-pcap/decode"
	"github.com/roce-pcap/roce-pcap/decode/bth"
	"github.com/roce-pcap/roce-pcap/internal/stats"
)

// Analyzer holds the state of one capture point. It is not safe for concurrent use.
type Analyzer struct {
	shard
	point     sequence.Point
	untilRest int  // packets
	spent     bool // it will take no more frames, so its connections can be finished in place
	pairing   pairing
	cm        handshakes
	log       eventLog
	time      timeState
}

// New returns an Analyzer that has seen nothing.
func New(options Options) *Analyzer {
	a := &Analyzer{shard: newShard(options), pairing: newPairing()}
	a.log = newEventLog(a.options.Rows, &a.budgets.tallies)
	a.point.Paused = func(priority stats.Maybe[uint8], from, to int64) bool {
		return a.pauses.Covered(priority.Value, priority.Known, from, to)
	}
	return a
}

// Add takes the next frame, in order of capture, and keeps no reference to it.
func (a *Analyzer) Add(p *decode.Packet) Mark { return a.addFrame(p) }

func (a *Analyzer) addRoCE(p *decode.Packet, h *direction) Mark {
	op := traits[p.Opcode]
	if h == nil || h.has(retired) {
		h = a.table.find(p)
	}
	if h == nil {
		if h = a.open(p); h == nil {
			return a.addUntracked(p, op)
		}
	}
	if a.untilRest--; a.untilRest < 0 {
		a.rest(p.Time)
	}
	if a.addSteady(h, p) {
		return 0
	}
	if h.seq.Rest(p.Time); h.peer != nil {
		h.peer.seq.Rest(p.Time)
	}
	expected := h.seq.Expects(p)
	if !expected {
		if a.isCopy(h, p, op) {
			return MarkCopy
		}
		if h.seq.StartsOver(p, p.SrcPort != h.port) && !h.flow.distrusts(p) {
			h = a.reopen(h)
		}
	}

	var mark Mark
	if p.Has(decode.ICRCWrong|decode.Shortened) || op.Is(sequence.Full) && p.Payload != h.mtu() {
		mark = a.inspect(h, p, op)
	}
	h.classify(p, op, mark&MarkTrimmed != 0)
	h.count(p)
	a.timeline.now.bytes += uint64(p.Size)
	if mark == 0 || expected || !h.flow.distrusts(p) {
		mark |= a.follow(h, p, op)
	} else {
		h.seq.Remember(p)
	}
	a.timePacket(h, p, mark)
	if isMarked(p) {
		a.addMark(h, p, op.forMarks(p))
		mark |= MarkNotable
	}
	if op.role == data {
		if p.Time < a.pauses.Until {
			a.checkPause(p)
		}
		if h.isDueForRecoveryCheck() {
			h.checkRecovery(p.Time)
		}
	}
	return mark
}

// classify takes what a packet shows of its direction, before it is counted.
func (h *direction) classify(p *decode.Packet, op trait, trimmed bool) {
	if h.ttl = p.TTL; h.frames == 0 {
		h.begin(p)
	}
	if !h.connection && op.role != cnp && !p.IsManagement() {
		h.connect(p)
	}
	if key := classKeyOf(p, op, trimmed); key != h.classKey {
		h.countClass()
		h.class, h.classKey = h.flow.class(key, p), key
	}
	if p.Flags&h.news&(decode.ICRCChecked|decode.ICRCWrong) == decode.ICRCChecked {
		h.news, h.flow.goodICRC = h.news&^decode.ICRCChecked, true
	}
	if p.Length > h.longest && !p.Has(decode.Shortened) {
		h.longest, h.flow.longest = p.Length, max(h.flow.longest, p.Length)
	}
}

// count adds a packet to the sums that every packet touches.
func (h *direction) count(p *decode.Packet) {
	h.frames++
	h.bytes += uint64(p.Size)
	h.payload += uint64(p.Payload)
	h.last = p.Time
	if p.Has(decode.ICRCChecked) {
		h.checked++
	}
}

// addUntracked counts a packet for which the connection table has no room.
func (a *Analyzer) addUntracked(p *decode.Packet, op trait) Mark {
	a.omitted.UntrackedFrames++
	a.timeline.now.bytes += uint64(p.Size)
	t := &a.totals.Traffic
	t.Bytes += uint64(p.Size)
	t.Payload += uint64(p.Payload)
	t.CE += one(isMarked(p))
	t.CNP += one(p.Opcode == bth.CNP)
	t.ICRCChecked += one(p.Has(decode.ICRCChecked))
	t.ICRCErrors += one(p.Has(decode.ICRCWrong))
	if op.Is(sequence.Answer) && p.Has(decode.HasAETH) {
		t.countNAK(p.Syndrome)
	}
	return 0
}

// one counts a condition.
func one(condition bool) uint64 {
	if condition {
		return 1
	}
	return 0
}
