package scenario

import "github.com/roce-pcap/roce-pcap/decode/bth"

const (
	plainACK bth.Syndrome = 0x1f      // no credit information
	notReady bth.Syndrome = 0x20 | 12 // wait 0.64 ms, the usual setting
)

// reply is a response that waits its turn: an ACK, a NAK, or the rest of a READ's data.
type reply struct {
	opcode     bth.Opcode // ReadResponseOnly stands for all READ responses
	syndrome   bth.Syndrome
	message    message
	start, seq int64 // where it began, and what it sends next
	again      bool
	notBefore  int64
}

// responder is the answering half of a queue pair.
type responder struct {
	*endpoint
	expected int64
	messages int  // completed: the MSN
	silent   bool // it has sent its one NAK for this gap
	refused  bool
	early    map[int64]bool // for Flow.OutOfOrder; true if the packet ends a message
	asked    int64          // for Flow.Selective: all that is missing before it has a NAK on its way
	replies  fifo[reply]
}

// receive takes a request.
func (r *responder) receive(p *packet) {
	switch {
	case r.flow.UC || r.refused:
	case p.seq == r.expected:
		r.silent = false
		r.execute(p)
	case p.seq < r.expected:
		r.answer(p, true)
	case (r.flow.OutOfOrder || r.flow.Selective) && p.message.op == Write:
		if r.early == nil {
			r.early = map[int64]bool{}
		}
		r.early[p.seq] = p.seq == p.message.end-1
		r.askForMissing(p.seq)
	case !r.silent:
		r.silent = true
		r.nak(bth.NAKSequence)
	}
}

// askForMissing sends a NAK for each packet before seq that does not come in time.
func (r *responder) askForMissing(seq int64) {
	from := max(r.asked, r.expected)
	if !r.flow.Selective || from > seq {
		return
	}
	r.asked = seq + 1
	r.at(r.now+int64(r.flow.NAKDelay), func() {
		for missing := max(from, r.expected); missing < seq; missing++ {
			if _, held := r.early[missing]; !held {
				r.replies.push(reply{opcode: bth.Acknowledge, syndrome: bth.NAKSequence, seq: missing})
			}
		}
		r.wake()
	})
}

func (r *responder) execute(p *packet) {
	work, m := p.space.work, &p.message
	if m.number == work.RefuseAt {
		r.refused = true
		r.nak(bth.NAKRemoteAccess)
		return
	}
	if m.op == Send && p.seq == m.first && work.NotReadyOneIn > 0 && r.random.IntN(work.NotReadyOneIn) == 0 {
		r.silent = r.flow.Style == ConnectX
		r.nak(notReady)
		return
	}
	r.expected += p.span
	if r.expected == m.end {
		r.messages++
	}
	r.answer(p, false)
	r.absorbEarly()
}

// absorbEarly accepts the packets that were waiting for a gap to fill.
func (r *responder) absorbEarly() {
	from := r.expected
	for ends, held := r.early[r.expected]; held; ends, held = r.early[r.expected] {
		delete(r.early, r.expected)
		r.expected++
		r.messages += int(one(ends))
	}
	if r.expected > from {
		r.ack()
	}
}

func (r *responder) answer(p *packet, duplicate bool) {
	switch {
	case p.message.op == Read:
		r.replies.push(reply{opcode: bth.ReadResponseOnly, syndrome: plainACK, message: p.message, start: p.seq, seq: p.seq, again: duplicate})
	case p.message.op == Atomic:
		r.replies.push(reply{opcode: bth.AtomicAcknowledge, syndrome: plainACK, seq: p.seq, again: duplicate})
	case p.ackRequest, duplicate && r.flow.Style == SoftRoCE:
		r.ack()
	}
}

// ack acknowledges the newest accepted request, in an ACK that is still waiting if there is one.
func (r *responder) ack() {
	if n := r.replies.len(); n > 0 {
		if last := r.replies.at(n - 1); last.opcode == bth.Acknowledge && last.syndrome == plainACK {
			last.seq = r.expected - 1
			return
		}
	}
	r.replies.push(reply{opcode: bth.Acknowledge, syndrome: plainACK, seq: r.expected - 1, notBefore: r.now + int64(r.flow.AckDelay)})
}

func (r *responder) nak(syndrome bth.Syndrome) {
	r.replies.push(reply{opcode: bth.Acknowledge, syndrome: syndrome, seq: r.expected})
}

// readyAt returns when the next response may leave, or never.
func (r *responder) readyAt() int64 {
	switch {
	case r.replies.len() == 0:
		return never
	case r.replies.at(0).opcode == bth.ReadResponseOnly:
		return r.pace.sendAt
	case r.replies.len() > 1:
		return 0
	}
	return r.replies.at(0).notBefore
}

// response returns the next response packet.
func (r *responder) response() *packet {
	next := r.replies.at(0)
	p := r.newPacket(ACKs)
	p.space, p.message, p.seq, p.again = &r.peer.requester, next.message, next.seq, next.again
	p.opcode, p.syndrome, p.msn = next.opcode, next.syndrome, r.messages
	if next.opcode == bth.ReadResponseOnly {
		first := p.seq == p.message.first || p.seq == next.start && r.flow.Style == ConnectX
		last := p.seq == p.message.end-1
		p.kind, p.payload = ReadResponses, min(r.mtu, p.remaining())
		p.opcode = Read.Opcodes().Pick(first, last)
		if next.seq++; !last {
			return p
		}
	}
	r.replies.pop()
	return p
}
