package analyze

import (
	"time"

	"github.com/roce-pcap/roce-pcap/capture"
	"github.com/roce-pcap/roce-pcap/decode"
	"github.com/roce-pcap/roce-pcap/decode/bth"
	"github.com/roce-pcap/roce-pcap/internal/stats"
)

const (
	// A peer is unresponsive after this many timeouts in a row. With no paired
	// answers to go by, it takes one more.
	deadRounds = 2
	// A black hole takes this many resends of one packet. Sizes must differ by
	// more than an extension header, or a FIRST and its MIDDLE would pass for large and small.
	blackHoleRounds = 3
	sizeMargin      = 32
	// Nothing acknowledges READ data, so the last copy that passed may have
	// arrived. Only a requester that uses up its seven retries shows otherwise.
	blackHoleReadRounds = 7
	// lateWindow is how long a NAKed hole may still be filled by a late packet.
	lateWindow = int64(10 * time.Millisecond)
	// maxRNRResends bounds the rounds that refusals may still bring. Each brings one for its timer,
	// and on Soft-RoCE another for the sequence NAK that follows it.
	maxRNRResends = 32
)

// episode is a fault whose cost is still being counted. An empty Kind means none.
type episode struct {
	Event
	roundAt  int64   // when its latest round began
	top      bth.PSN // the sequence's next PSN at that time
	answered bool    // an answer has passed since its latest round began
	movedOn  bool    // READ data: the latest retry named a later PSN, so this one arrived
	// What its rounds have shown: the packet at fault, one of full size, and the smallest after it.
	sawPacket, sawFull bool
	smallest, largest  int
}

// notReady is the latest RNR NAK.
type notReady struct {
	psn        bth.PSN
	time, wait int64
	standing   bool // the refused packet has not been accepted since
	resends    int  // rounds that it may still bring
	taken      bool // one round has come
}

func (n *notReady) explains(psn bth.PSN) bool { return n.standing && psn == n.psn }

func (n *notReady) takesResend(at arrival) bool {
	// The first round may wait any time. A later one comes with the timer, or it is an ACK timeout.
	if n.resends == 0 || n.taken && at.time-n.time > 2*n.wait+certainTimeout {
		n.resends = 0
		return false
	}
	n.resends--
	n.taken, n.time = true, at.time // a slow sender works through a backlog of NAKs
	return true
}

// refuse takes an RNR NAK.
func (t tracker) refuse(psn bth.PSN, wait int64, at int64, frame capture.FrameID) {
	if t.suspect.packets > 0 {
		t.settleSuspect(t.suspect.looksResent())
	}
	if t.complaint.naks > 0 {
		t.withdrawComplaint()
	}
	t.notReady = notReady{psn: psn, time: at, wait: wait, standing: true, resends: min(t.notReady.resends+1, maxRNRResends)}
	e := Event{Kind: NotReady, Time: at, PSN: psn, Packets: 1, Wait: stats.Some(wait), Cost: Cost{NAKs: 1}}
	e.Frames.NAK = refOf(frame)
	if seen := t.a.history.latest(t.h, psn, request); seen != nil {
		e.Frames.Packet = refOf(seen.frame)
	}
	t.begin(e)
}

// isSame reports whether e is more of the same fault.
func (e *episode) isSame(next Event) bool {
	if e.Kind != next.Kind || e.Kind == "" {
		return false
	}
	// READ data is only presumed to have recovered, so another retry reopens it.
	return next.Packets == 0 || e.PSN == next.PSN && (!e.ToRecover.Known || e.Response)
}

// begin makes e the episode, unless it only continues the present one.
func (t tracker) begin(e Event) {
	e.Response = t.response
	switch {
	case t.episode.isSame(e):
		t.episode.NAKs += e.NAKs
		t.episode.Paused = t.episode.Paused || e.Paused
		t.episode.ToRecover = stats.Maybe[int64]{}
	case e.Kind == Timeout && t.episode.Kind == Loss && !t.episode.ToRecover.Known:
		t.commit(&t.held)
		t.held, t.episode = t.episode, episode{Event: e}
	default:
		t.commit(&t.held)
		t.commit(&t.episode)
		t.episode.Event = e
	}
	t.episode.top = t.next
}

func (t tracker) commit(e *episode) {
	if e.Kind == Timeout && !t.h.flow.isAnswered() {
		e.Kind = UnexplainedResend // a NAK or an RNR NAK would not have been seen
	}
	if e.Kind != "" {
		t.record(e.Event)
	}
	*e = episode{}
}

func (t tracker) record(e Event) {
	e.Response = t.response
	t.a.record(t.h, e)
}

func (e *episode) addRound(at arrival) {
	if e.Rounds++; e.Frames.Resend.Number == 0 {
		e.Frames.Resend = refOf(at.frame)
	}
	e.roundAt, e.answered = at.time, false
}

// saw notes the size of a resent packet.
func (e *episode) saw(psn bth.PSN, p *decode.Packet) {
	if e.Kind != Loss {
		return
	}
	size := int(p.Size)
	switch {
	case psn == e.PSN:
		e.sawPacket, e.Size = true, size
	case psn.After(e.PSN):
		e.sawFull = e.sawFull || traits[p.Opcode].is(full)
		e.largest = max(e.largest, size)
		if e.smallest == 0 || size < e.smallest {
			e.smallest = size
		}
	}
}

// passed notes that [from, to) came by.
func (e *episode) passed(from, to bth.PSN) {
	e.sawPacket = e.sawPacket || !e.PSN.Before(from) && e.PSN.Before(to)
}

func (e *episode) recover(at int64, frame capture.FrameID) {
	if e.Kind != "" && !e.ToRecover.Known {
		e.ToRecover, e.Frames.Proof = stats.Some(max(at-e.Time, 0)), refOf(frame)
	}
}

// confirm takes the proof that everything before psn was delivered.
func (a *Analyzer) confirm(h *half, s *sequence, psn bth.PSN, p *decode.Packet) {
	s.confirm(psn, p.Time)
	if s.doubts != nil && !s.calm {
		a.track(h, s).takeAnswer(p)
	}
}

func (s *sequence) confirm(psn bth.PSN, at int64) {
	if !s.acknowledged || psn.After(s.confirmed) {
		s.confirmed, s.acknowledged = psn, true
	}
	if !s.response {
		s.answeredAt = at
	}
}

func (t tracker) takeAnswer(p *decode.Packet) {
	t.episode.answered, t.proof = true, p.Frame
	if p.Opcode.Operation() == bth.Acknowledge && p.Syndrome.IsACK() {
		t.latestACK, t.ackRound = p.PSN, t.round
	}
	waiting := t.undecided || t.round > 0 && !t.confirmed.After(t.roundTop)
	for i := range t.holes {
		if o := &t.holes[i]; o.proof == 0 && t.isDelivered(o) {
			o.proof = p.Frame
			t.a.book.sawMiss = t.a.book.sawMiss || o.kind == unseen && !o.charged && !t.response && t.suspect.packets == 0
		} else if o.proof == 0 {
			waiting = true
		}
	}
	if t.suspect.packets == 0 {
		t.reviewAnswers()
	}
	t.calm = !waiting && t.complaint.naks == 0 && !t.notReady.standing && (t.episode.Kind == "" || t.episode.ToRecover.Known)
}

// reviewAnswers draws what follows from the answers so far. It waits while a suspect is undecided.
func (t tracker) reviewAnswers() {
	if !t.acknowledged || t.response {
		return
	}
	if t.complaint.naks > 0 && t.confirmed.After(t.complaint.psn) {
		t.withdrawComplaint()
	}
	if t.confirmed.After(t.notReady.psn) {
		t.notReady.standing = false
	}
	for _, e := range []*episode{&t.held, &t.episode} {
		if t.confirmed.After(e.PSN) && t.answeredAt >= e.roundAt {
			e.recover(t.answeredAt, t.proof)
		}
	}
}

// finish settles every open question as if the capture ended at the given time.
func (t tracker) finish(end int64) {
	if t.suspect.packets > 0 {
		t.settleSuspect(t.suspect.looksResent())
	}
	if c := t.complaint; c.naks > 0 {
		o := t.findHole(c.psn)
		e := t.judgeComplaint()
		if e.Kind == Loss && e.Side == Before && end-c.time < lateWindow && t.next.Sub(o.to) <= lastPackets {
			e.Kind, e.Side = OpenGap, ""
		}
		t.begin(e)
	}
	if !t.findBlackHole() && t.isDead() {
		t.episode.Kind = NoResponse
	}
	t.commit(&t.held)
	t.commit(&t.episode)
	t.forgetCauses(len(t.causes))
	for _, o := range t.holes {
		t.settleHole(o, true)
	}
}

func (t tracker) isDead() bool {
	e := &t.episode
	if e.Kind != Timeout || e.answered || e.Answered || e.Paused || e.ToRecover.Known {
		return false
	}
	if t.h.peer == nil {
		return e.Rounds > deadRounds && t.next == e.top
	}
	return e.Rounds >= deadRounds
}

// findBlackHole turns a loss that no resend mends into a black hole, if smaller packets get through.
func (t tracker) findBlackHole() bool {
	loss := t.episode
	if t.held.Kind == Loss {
		loss = t.held
		loss.add(t.episode.Cost)
		loss.Wait = t.episode.Wait
	}
	mended := loss.movedOn || t.acknowledged && t.confirmed.After(loss.PSN)
	if loss.Kind != Loss || loss.NAKs == 0 || loss.Rounds < blackHoleRounds || mended || loss.smallest == 0 || t.episode.Paused {
		return false
	}
	switch {
	case loss.sawPacket && t.response && loss.Rounds < blackHoleReadRounds:
		return false
	case loss.sawPacket && loss.Size > loss.smallest+sizeMargin:
		loss.Side, loss.Size, loss.Passed = After, max(loss.Size, loss.largest), loss.smallest
	case !loss.sawPacket && !loss.sawFull:
		loss.Side, loss.Passed = Before, loss.largest
	default:
		return false
	}
	loss.Kind, loss.ToRecover, loss.Frames.Proof = BlackHole, stats.Maybe[int64]{}, FrameRef{}
	t.held, t.episode = episode{}, loss
	return true
}

func (c *Cost) add(other Cost) {
	c.NAKs += other.NAKs
	c.Rounds += other.Rounds
	c.Resent += other.Resent
	c.ResentBytes += other.ResentBytes
}

// finish settles a half's open questions.
func (a *Analyzer) finish(h *half, end int64) {
	for _, s := range []*sequence{&h.requests, h.responses} {
		if s != nil && s.doubts != nil {
			a.track(h, s).finish(end)
		}
	}
	if h.trouble != nil {
		a.recordStrayNAK(h)
	}
}
