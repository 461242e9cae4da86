// Package analyze follows the RoCE traffic of one capture point and records
// what happened to it: sequence, congestion, markings and pause.
//
// [Run] reads a whole source. To drive an analysis frame by frame, use [New],
// [Analyzer.Add] and [Analyzer.Result].
package analyze

import (
	"cmp"

	"github.com/roce-pcap/roce-pcap/decode"
	"github.com/roce-pcap/roce-pcap/decode/bth"
	"github.com/roce-pcap/roce-pcap/internal/brief"
	"github.com/roce-pcap/roce-pcap/internal/stats"
)

// Analyzer holds the state of one capture point. It is not safe for concurrent use.
type Analyzer struct {
	options   Options
	selection *selection // nil if everything is selected
	totals    Totals     // the counts that no half holds
	omitted   Omitted
	firstCopy FrameRef
	excerpt   bool // frames were left out of the input on purpose

	clock    clock
	timeline timeline
	table    table
	pairing  pairing
	cm       handshakes
	pauses   pauses
	dcbx     announcements
	book     book
	holes    int // open in all sequences together
	batching batching
	time     timeState

	ackLatency, ceToCNP, cnpInterval stats.Histogram
	latencyPaused, latencyUnpaused   stats.Spread

	history history // last, so that the garbage collector need not scan it
}

// New returns an Analyzer that has seen nothing.
func New(options Options) *Analyzer {
	options.PauseGrace = cmp.Or(options.PauseGrace, DefaultPauseGrace)
	options.Rows = cmp.Or(options.Rows, DefaultRows)
	options.MaxConnections = cmp.Or(options.MaxConnections, DefaultMaxConnections)
	return &Analyzer{
		options:   options,
		selection: newSelection(options),
		table:     newTable(),
		pairing:   newPairing(),
		book:      newBook(options.Rows),
	}
}

// Add takes the next frame, in order of capture, and keeps no reference to it.
func (a *Analyzer) Add(p *decode.Packet) Mark { return a.add(p, nil) }

// add takes a frame, and the half that had its hash a moment ago, or nil. The 64 bits of that hash are trusted.
func (a *Analyzer) add(p *decode.Packet, likely *half) Mark {
	a.totals.Frames++
	a.clock.tick(p, a.totals.Frames)
	if a.selection != nil && !a.selection.keeps(p, a.clock.first) {
		a.totals.Unselected++
		return MarkUnselected
	}
	a.timeline.seek(p.Time)
	switch p.Kind {
	case decode.RoCE:
		return a.addRoCE(p, likely)
	case decode.Pause:
		return a.addPause(p)
	case decode.LLDP:
		a.addLLDP(p)
	case decode.Clipped:
		a.totals.Clipped++
	case decode.Malformed:
		a.totals.Malformed++
	case decode.UnknownLink:
		a.totals.UnknownLink++
	}
	return 0
}

func (a *Analyzer) addRoCE(p *decode.Packet, h *half) Mark {
	op := traits[p.Opcode]
	if h == nil || h.has(retired) {
		h = a.table.find(p)
	}
	if h == nil {
		if h = a.open(p); h == nil {
			return a.addUntracked(p, op)
		}
	}
	if !h.expects(p, op) {
		if a.isCopy(h, p, op) {
			return MarkCopy
		}
		if h.startsOver(p, op) && !h.flow.distrusts(p) {
			h = a.reopen(h)
		}
	}

	var mark Mark
	if p.Has(decode.ICRCWrong|decode.Shortened) || op.is(full) && p.Payload != h.pathMTU {
		mark = a.inspect(h, p, op)
	}
	var f brief.Frame
	f.Set(p)
	h.classify(p, op, mark&MarkTrimmed != 0)
	h.count(&f)
	a.timeline.now.bytes += uint64(p.Size)
	if mark == 0 || h.expects(p, op) || !h.flow.distrusts(p) {
		mark |= a.follow(h, p, op)
	}
	a.timePacket(h, p, mark)
	h.path = f.Path()
	seen := a.history.add(h)
	seen.set(h, &f)
	if seen.syndrome = p.Syndrome; isMarked(p) {
		seen.flags |= wasMarked
	}
	h.noteID(p.IPID)
	if isMarked(p) {
		a.addMark(h, p, op)
		mark |= MarkNotable
	}
	if op.role == data {
		if p.Time < a.pauses.until {
			a.checkPaused(h, p)
		}
		if h.isDueForRecoveryCheck() {
			h.checkRecovery(p.Time)
		}
	}
	return mark
}

// classify takes what a packet shows of its half, before it is counted.
func (h *half) classify(p *decode.Packet, op trait, trimmed bool) {
	if h.frames == 0 {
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
func (h *half) count(p *brief.Frame) {
	h.frames++
	h.bytes += uint64(p.Size)
	h.payload += uint64(p.Payload)
	h.last = p.Time
	if p.Has(decode.ICRCChecked) {
		h.checked++
	}
}

func (h *half) noteID(id uint16) {
	if !h.idVaries {
		h.idVaries = id != h.lastID
	}
	h.lastID = id
}

// follow hands a packet to the tracker of its transport.
func (a *Analyzer) follow(h *half, p *decode.Packet, op trait) Mark {
	switch {
	case op.is(request):
		return a.addRequest(h, p, op)
	case op.is(readData):
		return a.addReadData(h, p, op)
	case op.is(answer):
		return a.addAnswer(h, p)
	case p.Opcode == bth.CNP:
		a.addCNP(h, p)
		return MarkNotable
	case p.IsManagement():
		a.addManagement(h, p)
		return MarkNotable
	}
	h.messages[op.message]++
	h.lastPSN = p.PSN
	return 0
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
	if op.is(answer) && p.Has(decode.HasAETH) {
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
