package scenario

import (
	"cmp"

	"github.com/roce-pcap/roce-pcap/decode/bth"
)

const (
	defaultDepth   = 4
	defaultTimeout = 14
	timeoutUnit    = 4096 // ns (IBA volume 1, 9.7.6.1.3)
	retryLimit     = 7
	ackEvery       = 64 // packets between requests for an ACK inside a long message
)

// message is one posted operation. It takes the sequence numbers [first, end).
type message struct {
	op         Op
	number     int // from 1
	bytes      int
	first, end int64
}

// fetches reports whether only the message's own response, and no later ACK, completes it.
func (m *message) fetches() bool { return m.op == Read || m.op == Atomic }

// loss is where a packet was lost. The zero value is no loss.
type loss struct {
	known    bool
	response bool
	step     int // hops crossed before it, counted from the requester
}

// requester is the sending half of a queue pair. It counts sequence numbers
// from 0 without wrapping; they become PSNs only on the wire.
type requester struct {
	*endpoint
	work     *Work
	firstPSN bth.PSN
	open     fifo[message]
	posted   int
	// acked <= next <= sent <= end: complete, to send now, ever sent, and posted.
	acked, next, sent, end int64

	postAt   int64 // the earliest time for a new message
	resumeAt int64 // the end of an RNR wait
	deadline int64
	timing   bool
	onTimer  func()
	retries  int
	asked    fifo[int64] // for Flow.Selective: the packets to send again
	covered  int64       // the end of what was posted when it last went back
	retrying bool        // it went back, and has made no progress since

	calm      int64          // for Scenario.Isolated: trouble is over once acked passes this
	losses    map[int64]loss // of packets not yet acknowledged
	mends     loss           // what the next request is sent again for
	witnesses []witness      // by point
}

// readyAt returns when the next request may leave, or never.
func (r *requester) readyAt() int64 {
	switch {
	case r.next < r.end, r.asked.len() > 0:
		return r.resumeAt
	case len(r.work.Ops) == 0,
		r.open.len() >= cmp.Or(r.work.Depth, defaultDepth),
		r.work.Messages > 0 && r.posted == r.work.Messages,
		r.Duration > 0 && max(r.now, r.postAt) >= int64(r.Duration):
		return never
	}
	return max(r.postAt, r.resumeAt)
}

func (r *requester) post() {
	r.posted++
	m := message{op: r.work.Ops[r.random.IntN(len(r.work.Ops))], number: r.posted, bytes: r.work.Size, first: r.end}
	if spread := r.work.MaxSize - r.work.Size; spread > 0 {
		m.bytes += r.random.IntN(spread + 1)
	}
	if m.op == Atomic {
		m.bytes = 0
	}
	m.end = m.first + int64(max(1, (m.bytes+r.mtu-1)/r.mtu))
	r.open.push(m)
	r.end, r.postAt = m.end, r.now+int64(r.work.Gap)
}

// request returns the next request packet.
func (r *requester) request() *packet {
	seq := r.next
	if r.asked.len() > 0 {
		seq = r.asked.pop()
		r.mends = r.losses[seq]
	} else if r.next == r.end {
		r.post()
	}
	i := 0
	for r.open.at(i).end <= seq {
		i++
	}
	p := r.newPacket(Requests)
	p.space, p.message, p.seq, p.span = r, *r.open.at(i), seq, 1
	p.again, p.acked = seq < r.sent, r.acked
	p.mends, r.mends = r.mends, loss{}
	r.shape(p)
	r.next = max(r.next, seq+p.span)
	r.sent = max(r.sent, r.next)
	if r.flow.UC {
		p.opcode, p.ackRequest = p.opcode|bth.Opcode(bth.UC), false
		r.complete(r.next)
	} else {
		r.restartTimer()
	}
	return p
}

// shape gives a request its opcode and payload.
func (r *requester) shape(p *packet) {
	m := &p.message
	first, last := p.seq == m.first, p.seq == m.end-1
	p.ackRequest = last || m.fetches() || (p.seq-m.first)%ackEvery == ackEvery-1
	switch m.op {
	case Read:
		p.opcode, p.span = bth.ReadRequest, m.end-p.seq
	case Atomic:
		p.opcode = bth.FetchAdd
	case Send, Write:
		p.opcode, p.payload = m.op.Opcodes().Pick(first, last), min(r.mtu, p.remaining())
	}
}

// receive takes a response.
func (r *requester) receive(p *packet) {
	if p.seq < r.acked {
		return
	}
	r.restartTimer()
	switch {
	case p.syndrome.IsFatal():
		r.fail()
	case p.syndrome.IsRNR():
		r.acknowledge(p.seq)
		r.resumeAt = r.now + int64(p.syndrome.RNRWait())
		r.goBack()
	case p.syndrome == bth.NAKSequence && r.flow.Selective:
		r.asked.push(p.seq)
	case p.syndrome == bth.NAKSequence:
		r.acknowledge(p.seq)
		if r.now >= r.resumeAt {
			r.recover()
		}
	case p.opcode == bth.Acknowledge:
		if !r.acknowledge(p.seq+1) && !r.retrying {
			r.recover()
		}
	case r.acknowledge(p.seq):
		r.complete(p.seq + 1)
	case !r.retrying && (r.flow.Style == ConnectX || p.seq >= r.open.at(0).end):
		r.recover()
	}
}

// acknowledge completes what lies before seq. It reports false if an
// unanswered READ or atomic is in the way, which is an implied NAK.
func (r *requester) acknowledge(seq int64) bool {
	for r.acked < seq {
		m := r.open.at(0)
		if m.fetches() {
			return false
		}
		r.complete(min(seq, m.end))
	}
	return true
}

// complete moves acked on to seq, which is within the oldest message or at its end.
func (r *requester) complete(seq int64) {
	for lost := range r.losses {
		if lost < seq {
			delete(r.losses, lost)
		}
	}
	for r.asked.len() > 0 && *r.asked.at(0) < seq {
		r.asked.pop()
	}
	r.acked, r.next = seq, max(r.next, seq)
	r.retries, r.retrying, r.mends = 0, false, loss{}
	if r.open.at(0).end == seq {
		r.open.pop()
	}
}

// recover goes back for a packet that the peer's responses show to be missing.
func (r *requester) recover() {
	// A loss among the packets that the round before covered looks like the retry that a stale ACK draws.
	if r.mends = r.losses[r.acked]; r.acked < r.covered {
		r.mends = loss{}
		r.ledger.Overlaps++
	}
	r.goBack()
}

func (r *requester) goBack() {
	clear(r.losses) // the round mends them all
	r.next, r.retrying, r.covered = r.acked, true, r.end
	r.disturb()
}

// disturb puts off the next isolated fault until what is in flight, and a little more, is through.
// Selective repeat mends each on its own, so there they may overlap.
func (r *requester) disturb() {
	if !r.flow.Selective {
		r.calm = r.end + 1
	}
}

func (r *requester) restartTimer() {
	wait := int64(timeoutUnit) << cmp.Or(r.flow.Timeout, defaultTimeout)
	if r.flow.Adaptive > 0 {
		wait = min(wait, int64(r.flow.Adaptive)<<r.retries)
	}
	r.deadline = r.now + wait
	if !r.timing {
		r.timing = true
		r.at(r.deadline, r.onTimer)
	}
}

// checkTimer runs at a deadline that may since have moved.
func (r *requester) checkTimer() {
	switch {
	case r.failed || r.acked == r.next:
		r.timing = false
	case r.now < r.deadline:
		r.at(r.deadline, r.onTimer)
	default:
		r.timing = false
		r.ledger.Timeouts++
		if r.retries++; r.retries > retryLimit {
			r.fail()
			return
		}
		r.goBack()
		r.wake()
	}
}

func (r *requester) fail() {
	r.failed = true
	r.ledger.Failed++
}
