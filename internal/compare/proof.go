package compare

import "github.com/roce-pcap/roce-pcap/decode/bth"

// What the endpoints say about a packet tells a drop from a packet that a capture missed.

// sequence unwraps the PSNs of one space into numbers that only grow. They start far above 0.
type sequence struct {
	top int64
	psn bth.PSN
}

const (
	// maxRewind is further back than any sender goes: beyond it the queue pair has been used anew.
	maxRewind = 1 << 20
	epoch     = 1 << 26
)

func (s *sequence) peek(psn bth.PSN) int64 { return s.top + int64(psn.Sub(s.psn)) }

func (s *sequence) unwrap(psn bth.PSN) int64 {
	n := s.peek(psn)
	if s.top == 0 || n < s.top-maxRewind {
		n = s.top + epoch
	}
	if n > s.top {
		s.top, s.psn = n, psn
	}
	return n
}

func (h *half) space(c class) *sequence {
	if c == readData {
		return &h.responses
	}
	return &h.requests
}

// follow places a request or READ data in its sequence, and tells the copy before it that it was resent.
func (j *join) follow(h *half, l *leg, s *sighting) (number int64, state state) {
	number = h.space(s.class).unwrap(s.psn)
	sent := &l.sent[s.class]
	// A READ takes many PSNs, so its retry may lie above the highest request.
	again := number <= sent.top || s.is(readRequest) && number <= h.acked && !h.guessed
	rewound := number <= sent.last
	sent.top, sent.last = max(sent.top, number), number
	if !again {
		if s.class == request {
			h.movedOn = s.time
		}
		return number, 0
	}
	l.owed = l.owed && s.class != request
	if s.is(readRequest) {
		h.retried, h.retriedPSN = s.time, s.psn
		if len(h.answers) == 1 {
			j.stamp(h.answers[0], readData, s.psn, prompted)
		}
	}
	if w := j.latestCopy(h, s.class, s.psn, l.lane.up); w != nil {
		if l.acknowledged(w) && !h.guessed {
			w.state |= proven
		} else if rewound && number != h.notReady {
			w.state |= prompted
		}
		w.state |= resent
	}
	return number, repeat
}

// latestCopy returns the last unmatched packet that left a point with that PSN, unless a later copy has left since.
func (j *join) latestCopy(h *half, c class, psn bth.PSN, point int) *unmatched {
	number := h.space(c).peek(psn)
	at := j.backlog.bucket(slotOfPSN(h.index, psn, point)).last
	for steps := 0; at != 0 && steps < maxSearch; steps++ {
		w := &j.backlog.slots[at]
		if w.half == h.index && int(w.point) == point && w.class == c && w.number == number && !w.has(onlyDownstream) {
			if w.has(resent) {
				break
			}
			return w
		}
		at = w.prev
	}
	return nil
}

// stamp marks a packet on whichever legs it still waits.
func (j *join) stamp(h *half, c class, psn bth.PSN, mark state) {
	for _, stop := range h.stops {
		if stop.out == nil {
			continue
		}
		if w := j.latestCopy(h, c, psn, int(stop.point)); w != nil {
			w.state |= mark
		}
	}
}

// answered takes a response, seen at any point, as proof of the requests before it.
func (j *join) answered(h *half, s *sighting) {
	number := h.requests.peek(s.psn)
	if h.requests.top == 0 || abs(number-h.requests.top) > maxRewind {
		return // another connection's
	}
	asked := false
	if s.class == acknowledgement && (!s.is(hasAETH) || !s.syndrome.IsACK()) {
		switch {
		case h.guessed || !s.is(hasAETH):
		case s.syndrome != bth.NAKSequence: // refusing a packet takes receiving it
			h.notReady, asked = number, true
			j.stamp(h, request, s.psn, proven)
		case number != h.notReady:
			asked = true
			j.stamp(h, request, s.psn, prompted)
		}
		number--
	}
	h.acked = max(h.acked, number)
	for _, stop := range h.stops {
		l := stop.out
		if l == nil {
			continue
		}
		// Once the upstream capture has ended, it may be an unseen resend that is acknowledged.
		if resending := l.owed || l.sent[request].last < l.sent[request].top; !resending || s.time <= l.lane.upSpan.to {
			l.acked = max(l.acked, number)
		}
		l.owed = l.owed || asked
	}
}

// acknowledged reports whether a response has covered a request of which no other copy was sent.
func (l *leg) acknowledged(w *unmatched) bool {
	return w.class == request && !w.has(repeat|resent|prompted) && w.number <= l.acked
}

// readPast reports whether the requester moved on from READ data without asking for it again.
func (h *half) readPast(w *unmatched, n *lane) bool {
	if w.class != readData || w.has(repeat|resent|prompted) {
		return false
	}
	for _, requester := range h.answers {
		behind := w.psn.Sub(requester.retriedPSN)
		retried := requester.retried > w.time && behind >= 0 && behind < maxRewind
		if !retried && requester.movedOn > w.time+n.late {
			return true
		}
	}
	return false
}
