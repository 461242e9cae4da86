package account

import (
	"math"
	"time"

	"github.com/roce-pcap/roce-pcap/analyze/internal/cite"
	"github.com/roce-pcap/roce-pcap/capture"
	"github.com/roce-pcap/roce-pcap/decode/bth"
	"github.com/roce-pcap/roce-pcap/internal/stats"
)

const (
	// A sender goes on at once if it does so within a tenth of its wait or round trip, or within promptly.
	promptly = int64(2 * time.Microsecond)
	// maxOwed bounds the wire time that is carried over where timestamps bunch frames together.
	maxOwed = int64(50 * time.Microsecond)
	// longestEntry is how much of a long message is judged at a time, if answers come during it.
	longestEntry = int64(time.Millisecond)
)

// Observer is told how an account's time is spent, stretch by stretch. Between two messages' ends the
// lengths are right and the order is fixed: sending, pause, and then the rest.
type Observer func(state State, from, to int64)

// Frame is a request, or READ data.
type Frame struct {
	Time int64
	ID   capture.FrameID
	// Paused is the clock of the pauses that hold the frame's flow.
	Paused int64
	PSN    bth.PSN
	// Size runs from the IP header to the ICRC.
	Size uint16
	// Begins and Ends say where in its message the frame lies.
	Begins, Ends bool
	// Read says that it asks for data, and WantsACK that it asks for an answer at once.
	Read, WantsACK bool
	Order          Order
}

// Order is how a frame stands to those before it.
type Order uint8

// The orders.
const (
	InOrder Order = iota
	AfterGap
	Late
	Resent
)

// end is one of the two queue pairs whose frames an account covers.
type end struct {
	sender Sender
	link   *Link // nil until it has sent
	all    int64 // its link's load when the account was last drawn up
	clock  int64 // of its pauses, when it was last read
}

// Setting is what many accounts can share.
type Setting struct {
	// NsPerByte is the wire time of a byte, or 0 if the link's speed is unknown.
	NsPerByte float64
	// Observer may be nil.
	Observer Observer
}

// Account follows one requester: its requests, their answers, and the READ data that it fetches.
// There may be a million, so its fields are laid out to fill 320 bytes.
type Account struct {
	requests, data end
	setting        *Setting

	at    int64                       // up to which the time is spent
	held  int64                       // the time paused since then
	spent [Unknown - Paused + 1]int64 // on the usual states: Sending, and those from Paused to Idle
	rare  *rare                       // nil until it is needed

	answeredAt int64
	readWait   int64 // time as Peer since the latest READ, which is Window if the next follows promptly

	// Times sums up the messages that were timed: one at a time, from the first frame to the answer.
	Times stats.Spread
	// ACK is the time from their last frames to the answers, where nothing lost or paused lay between.
	ACK   Typical
	timed timed
	// Depth is the most messages that were in flight at once.
	Depth                uint16
	stalls, promptStalls uint16 // gaps in which an answer came; those that it ended

	sent, fetched   float32 // bytes on the wire up to at, roughly
	heldSinceAnswer int32   // the time paused since answeredAt, up to 2 s

	owedOwn, owedAll  int32 // wire time that did not fit into the time before at
	roundTrip         int32 // of the latest timed message, up to 2 s
	next, confirmed   bth.PSN
	newestRead        bth.PSN
	inFlight, ceiling int32 // PSNs unanswered after the latest message, and at the stall before

	repair                            State // Recovery or RNR after a NAK, and otherwise Sending
	midMessage, resending, reading    bool
	reliable, answered                bool
	hadCredit, lacksCredit, disturbed bool
}

// rare holds what only a NAK, a gap or a grant calls for.
type rare struct {
	recovery, rnr, unknown int64
	grantedAt              int64
	refused                bth.PSN // by the latest NAK
}

func (a *Account) rarely() *rare {
	if a.rare == nil {
		a.rare = &rare{}
	}
	return a.rare
}

// timed is the message that is being timed.
type timed struct {
	began, ended int64
	frame        capture.FrameID
	psn          bth.PSN
	depth        uint16 // messages since, and with it; 0 if none is timed
	stage        stage
	read         bool
}

// stage says how far a timed message has got.
type stage uint8

const (
	unsent  stage = iota
	awaited       // its last frame has passed, and the wait for its answer will count
	spoilt        // the wait will not count: it was disturbed, or has been taken
)

func (t *timed) spoil() {
	if t.stage == awaited {
		t.stage = spoilt
	}
}

// New starts an account at a requester's first frame, which it must then be given.
func New(l *Link, f *Frame, reliable bool, setting *Setting) *Account {
	a := &Account{setting: setting, at: f.Time, reliable: reliable, next: f.PSN, confirmed: f.PSN}
	a.attach(&a.requests, l, f)
	return a
}

func (a *Account) attach(e *end, l *Link, f *Frame) {
	*e = end{sender: Sender{at: f.Time}, link: l, all: l.load(a.setting.NsPerByte), clock: f.Paused}
}

// readClock takes the reading of an end's pause clock. The READ data's pauses count only while some is due.
func (a *Account) readClock(e *end, clock int64) {
	paused := clock - e.clock
	if e.clock = clock; paused <= 0 || e == &a.data && !a.reading {
		return
	}
	a.held, a.heldSinceAnswer = a.held+paused, int32(min(int64(a.heldSinceAnswer)+paused, math.MaxInt32))
	a.timed.spoil()
}

// Request takes a frame that the requester sent, and returns the Sender that may take the next.
func (a *Account) Request(f *Frame) *Sender {
	e, wire := &a.requests, int64(f.Size)+framing
	silent := e.sender.at
	e.link.arrive(f.Time, wire, !f.Begins && f.Order == InOrder && a.midMessage && !a.resending)
	a.readClock(e, f.Paused)
	if !a.repairs(f, silent) {
		paused := *a.slot(Paused)
		left := a.drawUp(f.Time)
		switch {
		case f.Order != InOrder:
			a.spendGap(left, f.Time-silent, Unknown)
		case f.Begins:
			a.betweenMessages(left, silent, f)
		default:
			a.insideMessage(left, silent, *a.slot(Paused)-paused, f.Time)
		}
	}
	if f.Order <= AfterGap {
		a.note(f)
	}
	e.sender.at, e.sender.fresh, e.link.bytes = f.Time, e.sender.fresh+uint32(wire), e.link.bytes+wire
	e.sender.calm = a.midMessage && !a.resending
	return &e.sender
}

// note takes a request that was not sent before.
func (a *Account) note(f *Frame) {
	a.midMessage, a.next = !f.Ends, f.PSN.Add(1)
	t := &a.timed
	if f.Begins && a.reliable {
		if t.depth == 0 {
			*t = timed{began: f.Time, read: f.Read}
		}
		t.depth = min(t.depth, math.MaxUint16-1) + 1
	}
	if !f.Ends {
		return
	}
	a.inFlight = int32(a.next.Sub(a.confirmed))
	if t.depth > 0 && t.stage == unsent {
		t.stage, t.ended, t.psn, t.frame = awaited, f.Time, f.PSN, f.ID
		if !f.WantsACK && !f.Read || a.reading {
			t.spoil()
		}
	}
	if f.Read {
		a.reading, a.newestRead = true, f.PSN
	}
}

// Data takes a frame of the READ data that the requester asked for, which came over l.
// It returns the Sender that may take the next.
func (a *Account) Data(l *Link, f *Frame) *Sender {
	e, s, wire := &a.data, &a.data.sender, int64(f.Size)+framing
	silent := max(s.at, a.requests.sender.at)
	if e.link != l {
		a.attach(e, l, f)
	}
	l.arrive(f.Time, wire, !f.Begins && f.Order == InOrder && s.calm)
	a.readClock(e, f.Paused)
	a.answered = true
	if !a.repairs(f, silent) {
		left := a.drawUp(f.Time)
		if f.Order != InOrder {
			a.spendGap(left, f.Time-silent, Unknown)
		} else {
			if a.spend(Peer, left); f.Begins { // more READs in flight would not close the gaps inside one
				a.readWait += left
			}
		}
	}
	if t := &a.timed; t.read && t.stage == awaited && f.PSN == t.psn {
		a.timeACK(f.Time, f.ID)
	}
	if f.Ends {
		a.confirm(f.Time, f.PSN, f.ID)
	}
	s.at, s.fresh, l.bytes, s.calm = f.Time, s.fresh+uint32(wire), l.bytes+wire, !f.Ends && !a.resending
	return s
}

// repairs spends the time up to a frame on the repair of a loss, if that is what it went on.
// The sender had been silent since the given time.
func (a *Account) repairs(f *Frame, silent int64) bool {
	if f.Order == InOrder && a.repair == Sending {
		a.resending = false
		return false
	}
	a.timed.spoil()
	resent := f.Order == Resent || f.Order == Late && a.repair != Sending
	switch {
	case a.repair != Sending:
		a.charge(f.Time, a.repair)
	case resent && !a.resending: // no NAK asked for it, so a timer ran from the last progress
		a.spend(a.waiting(), a.drawUp(min(max(silent, a.answeredAt, a.data.sender.at), f.Time)))
		fallthrough
	case resent:
		a.charge(f.Time, Recovery)
	default:
		return false
	}
	if a.resending = resent; resent {
		a.repair = Sending
	}
	return true
}

// Answer takes an ACK or NAK of the requester's. paused is the clock of the pauses that hold the requests.
func (a *Account) Answer(at, paused int64, psn bth.PSN, syndrome bth.Syndrome, id capture.FrameID) {
	a.readClock(&a.requests, paused)
	a.answered = true
	if !syndrome.IsACK() {
		a.refuse(at, psn, syndrome)
		return
	}
	if a.repair != Sending && !psn.Before(a.rare.refused) { // the packet was only late
		a.charge(at, a.repair)
		a.repair = Sending
	}
	a.noteCredits(at, syndrome)
	if psn.Before(a.confirmed) {
		return
	}
	a.confirm(at, psn, id)
	if s := &a.requests.sender; s.calm && (at-s.at >= 2*promptly || at-a.at > longestEntry) {
		s.calm = false
	}
}

func (a *Account) refuse(at int64, psn bth.PSN, syndrome bth.Syndrome) {
	a.timed.spoil()
	if syndrome.IsFatal() || a.repair != Sending {
		return
	}
	switch state := a.waiting(); {
	case a.resending:
		a.charge(at, Recovery)
	case state == Idle && a.promptStalls > a.stalls/2: // it was waiting for an answer, as it mostly does
		a.spend(Window, a.drawUp(at))
	default:
		a.spend(state, a.drawUp(at))
	}
	if a.repair, a.rarely().refused = Recovery, psn; syndrome.IsRNR() {
		a.repair = RNR
	}
}

// noteCredits believes a count of zero only from a responder that has shown others (IBA volume 1, 9.7.7.2).
func (a *Account) noteCredits(at int64, syndrome bth.Syndrome) {
	const noCount = 31
	if syndrome == noCount {
		return
	}
	if a.lacksCredit && syndrome > 0 {
		a.Granted(at)
	}
	a.lacksCredit, a.hadCredit = syndrome == 0 && a.hadCredit, a.hadCredit || syndrome > 0
}

// Granted says that the requester had no leave to send until then.
func (a *Account) Granted(at int64) {
	if at != 0 {
		r := a.rarely()
		r.grantedAt = max(r.grantedAt, at)
	}
}

// Disturbed reports whether pause or repair took most of the time before the latest frame.
func (a *Account) Disturbed() bool { return a.disturbed }

// confirm takes an answer that covers the requests up to psn.
func (a *Account) confirm(at int64, psn bth.PSN, id capture.FrameID) {
	a.answeredAt, a.heldSinceAnswer, a.confirmed = at, 0, psn.Add(1)
	a.reading = a.reading && psn.Before(a.newestRead)
	t := &a.timed
	if t.stage == unsent || psn.Before(t.psn) {
		return
	}
	if t.stage == awaited && !t.read {
		a.timeACK(at, id)
	}
	if at >= t.began {
		a.Times.Add(at - t.began)
	}
	a.roundTrip, a.Depth, *t = int32(max(min(at-t.ended, math.MaxInt32), 0)), max(a.Depth, t.depth), timed{}
}

// dataLink returns the record of the link that a message's data takes.
func (a *Account) dataLink(read bool) *Record {
	if read && a.data.link != nil {
		return &a.data.link.kept
	}
	return &a.requests.link.kept
}

func (a *Account) timeACK(at int64, id capture.FrameID) {
	t := &a.timed
	if wait := at - t.ended; wait >= 0 {
		a.ACK.Add(float32(max(wait, 1)), 1)
		if r := a.dataLink(t.read); wait > r.SlowestAnswer.Time-r.SlowestRequest.Time {
			r.SlowestRequest, r.SlowestAnswer = cite.Frame{ID: t.frame, Time: t.ended}, cite.Frame{ID: id, Time: at}
		}
	}
	t.spoil()
}

// Moved returns the bytes on the wire of the requests, and of the READ data.
func (a *Account) Moved() (sent, fetched float32) {
	return a.sent + float32(a.requests.sender.fresh), a.fetched + float32(a.data.sender.fresh)
}
