// Package analyze follows the RoCE traffic of one capture point and records
// what happened to it: sequence, congestion, markings and pause.
//
// [Run] reads a whole source. To drive an analysis frame by frame, use [New],
// [Analyzer.Add] and [Analyzer.Result].
package analyze

import (
	"github.com/roce-pcap/roce-pcap/analyze/internal/dcqcn"
	"github.com/roce-pcap/roce-pcap/analyze/internal/pause"
	"github.com/roce-pcap/roce-pcap/analyze/internal/sequence"
	"github.com/roce-pcap/roce-pcap/decode"
	"github.com/roce-pcap/roce-pcap/decode/bth"
	"github.com/roce-pcap/roce-pcap/internal/stats"
)

// Analyzer holds the state of one capture point. It is not safe for concurrent use.
//
// [Run] uses several as shards, each for some pairs of hosts. The result must not
// depend on how many, so no decision may rest on another pair's packets.
type Analyzer struct {
	// clock has the present frame's time as its latest, and is the whole capture's only while a result is made.
	clock    clock
	timeline timeline
	table    table
	pauses   pause.Tracker
	dcqcn    dcqcn.Tracker

	totals    Totals // the counts that no direction holds
	omitted   Omitted
	firstCopy FrameRef

	ackLatency                     stats.Histogram
	latencyPaused, latencyUnpaused stats.Spread

	options Options
	// All the shards of a capture have these in common.
	intake  *intake
	budgets *budgets

	point     sequence.Point
	untilRest int  // packets
	spent     bool // it will take no more frames, so its connections can be finished in place
	pairing   pairing
	cm        handshakes
	log       eventLog
	time      timeState
}

// New returns an Analyzer that has seen nothing.
func New(options Options) *Analyzer { return newCommon(options).newShard() }

// Add takes the next frame, in order of capture, and keeps no reference to it.
func (a *Analyzer) Add(p *decode.Packet) Mark {
	if !a.intake.pass(p) && !a.intake.admit(p) {
		return MarkUnselected
	}
	a.clock.resolution = a.intake.clock.resolution
	return a.take(p, nil)
}

// take follows a selected frame. h is the direction that it belonged to a moment ago, or nil.
func (a *Analyzer) take(p *decode.Packet, h *direction) Mark {
	if a.clock.latest = p.Time; !a.timeline.holds(p.Time) {
		a.timeline.seek(a.intake.start, p.Time)
	}
	switch p.Kind {
	case decode.RoCE:
		return a.addRoCE(p, h)
	case decode.Pause:
		return a.addPause(p)
	case decode.LLDP:
		a.pauses.DCBX.Add(p)
	}
	return 0
}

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
	if p.Has(decode.ICRCWrong|decode.Shortened) || op.Is(sequence.Full) && p.Payload != h.seq.PathMTU() {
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
