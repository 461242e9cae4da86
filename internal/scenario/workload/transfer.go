package workload

import (
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/roce-pcap/roce-pcap/decode/bth"
	"github.com/roce-pcap/roce-pcap/decode/pfc"
	"github.com/roce-pcap/roce-pcap/internal/scenario"
)

const never = time.Duration(math.MaxInt64)

// Transfer is one connection from host 1 to host 2, captured at host 1.
type Transfer struct {
	Seed           uint64
	Messages, Size int
	// Read fetches the data, one message at a time. Of the rest only RoundTrip, Reaction, Think and Gap then apply.
	Read bool
	// Depth is the most messages in flight, and Reaction how soon an answer releases the next.
	Depth               int
	RoundTrip, Reaction time.Duration
	// The application posts Batch messages, and the next batch up to twice Think after all are answered.
	Batch int
	Think time.Duration
	// Gap is what the card leaves between a message's packets.
	Gap time.Duration
	// Rivals is how many other connections of host 1 send a packet after each of this one's.
	// If Elsewhere is set, they go to other hosts.
	Rivals    int
	Elsewhere bool
	// Host 2 pauses the link for PauseFor in every PauseEvery.
	PauseFor, PauseEvery time.Duration
	// One packet in LoseOneIn is lost past the capture, and one message in RefuseOneIn draws an RNR NAK.
	LoseOneIn, RefuseOneIn int
}

// Ledger is the time that the sender truly spent in each state, by the states' names in reports.
type Ledger map[string]time.Duration

// sender plays a Transfer.
type sender struct {
	Transfer
	*queuePair
	random *rand.Rand
	ledger Ledger
	now    time.Duration
	rivals []*queuePair

	packets      int             // of a message
	next, top    int             // the packet to send; one past the highest sent
	answered     []time.Duration // for each message, or never
	nak, resumed time.Duration   // when a NAK will come, or never; when the resends may start
	failed       int             // the packet that the NAK names, or -1
	cause        string
}

// Play returns the traffic, and the truth about its first connection.
func (t Transfer) Play() (*Traffic, Ledger) {
	traffic := &Traffic{}
	s := &sender{Transfer: t, queuePair: traffic.connect(1, 2), random: rand.New(rand.NewPCG(t.Seed, 1)), ledger: Ledger{}, nak: never, failed: -1}
	if t.Read {
		s.fetch()
		return traffic, s.ledger
	}
	for i := range t.Rivals {
		host := 2
		if t.Elsewhere {
			host = 3 + i
		}
		s.rivals = append(s.rivals, traffic.connect(1, host))
		s.rivals[i].psn = bth.PSN((1 + i) << 20) // far apart, so that each ACK can be told from the others'
	}
	s.push()
	for at := t.PauseEvery; t.PauseFor > 0 && at < s.now; at += t.PauseEvery {
		for i, quanta := range []uint16{math.MaxUint16, 0} {
			f := &pfc.Frame{Opcode: pfc.PriorityPause, Enabled: 1 << (dscp / 8)}
			f.Quanta[dscp/8] = quanta
			traffic.frames = append(traffic.frames, frame{at: at + time.Duration(i)*t.PauseFor, src: 2, dst: 1, pause: f})
		}
	}
	return traffic, s.ledger
}

func (s *sender) think() time.Duration {
	return s.Think + time.Duration(s.random.Int64N(int64(s.Think)+1))
}

func (s *sender) spend(state string, until time.Duration) {
	if until > s.now {
		s.ledger[state] += until - s.now
		s.now = until
	}
}

func (s *sender) fetch() {
	waiting := "window"
	if s.Think > 0 {
		waiting = "peer"
	}
	for i := range s.Messages {
		if i > 0 && s.Think > 0 {
			s.spend("idle", s.now+s.think())
		} else if i > 0 {
			s.spend("window", s.now+s.Reaction)
		}
		end := s.read(s.now, s.now+s.RoundTrip, s.Size, s.Gap)
		s.spend(waiting, s.now+s.RoundTrip)
		s.spend("peer", s.now+s.Gap*time.Duration(packetsOf(s.Size)-1))
		s.spend("link", end)
	}
}

// pauseFrom returns when the pause begins that runs at a moment or follows it, or never.
func (s *sender) pauseFrom(at time.Duration) time.Duration {
	if s.PauseFor == 0 {
		return never
	}
	start := max(at.Truncate(s.PauseEvery), s.PauseEvery)
	if at >= start+s.PauseFor {
		start += s.PauseEvery
	}
	return start
}

// unpaused returns the first moment from the given one at which no pause runs.
func (s *sender) unpaused(at time.Duration) time.Duration {
	if start := s.pauseFrom(at); start <= at {
		return start + s.PauseFor
	}
	return at
}

// wait spends the time up to a moment on a state, or on pause where that ranks higher.
func (s *sender) wait(state string, until time.Duration) {
	for start := s.pauseFrom(s.now); start < until && s.now < until && state != "recovery" && state != "rnr"; start = s.pauseFrom(s.now) {
		s.spend(state, start)
		s.spend("pause", min(start+s.PauseFor, until))
	}
	s.spend(state, until)
}

// held says why the next packet cannot go yet, and until when.
func (s *sender) held() (state string, until time.Duration) {
	message, packet := s.next/s.packets, s.next%s.packets
	switch {
	case s.next < s.top:
		return "recovery", s.now
	case message == s.Messages:
		return "idle", s.answered[message-1]
	case packet > 0:
		return "paced", s.now + s.Gap
	case message > 0 && s.Think > 0 && message%s.Batch == 0:
		if s.answered[message-1] == never {
			return "idle", never
		}
		return "idle", s.answered[message-1] + s.think()
	case message >= s.Depth && s.answered[message-s.Depth] == never:
		return "window", never
	case message >= s.Depth:
		return "window", s.answered[message-s.Depth] + s.Reaction
	}
	return "idle", s.now
}

func (s *sender) push() {
	s.packets, s.answered = packetsOf(s.Size), slices.Repeat([]time.Duration{never}, s.Messages)
	for {
		state, until := s.held()
		if until = max(until, s.now); until != never && s.next < s.Messages*s.packets {
			until = s.unpaused(until)
		}
		if s.nak <= until {
			s.wait(state, s.nak)
			s.wait(s.cause, s.unpaused(max(s.resumed, s.now)))
			s.next, s.failed, s.nak = s.failed, -1, never
			continue
		}
		if s.wait(state, until); s.next == s.Messages*s.packets {
			return
		}
		s.sendNext()
	}
}

func (s *sender) oneIn(n int) bool { return n > 0 && s.random.IntN(n) == 0 }

func (s *sender) sendNext() {
	const rnrCode = 0x20 | 8 // an RNR NAK that asks for 160 us
	message, packet, psn := s.next/s.packets, s.next%s.packets, bth.PSN(s.next)
	last, state := packet == s.packets-1, "link"
	if s.next < s.top {
		state = "recovery"
	}
	answer := func(syndrome bth.Syndrome, cause string, wait time.Duration) {
		s.nak, s.resumed, s.cause = s.now+s.RoundTrip, s.now+s.RoundTrip+wait, cause
		s.peer.emit(s.nak, bth.Header{Opcode: bth.Acknowledge, PSN: bth.PSN(s.failed), Syndrome: syndrome, MSN: s.peer.msn}, 0, nil)
	}
	switch fresh := s.next == s.top; {
	case s.failed >= 0 && s.nak == never:
		answer(bth.NAKSequence, "recovery", s.Reaction)
	case s.failed >= 0:
	case fresh && !last && s.oneIn(s.LoseOneIn):
		s.failed = s.next
	case fresh && packet == 0 && s.oneIn(s.RefuseOneIn):
		s.failed = s.next
		answer(rnrCode, "rnr", bth.Syndrome(rnrCode).RNRWait())
	case last:
		s.answered[message] = s.now + s.RoundTrip
		s.peer.acknowledge(s.answered[message], psn)
	}
	h := bth.Header{Opcode: scenario.Send.Opcodes().Pick(packet == 0, last), PSN: psn, AckRequest: last}
	s.spend(state, s.emit(s.now, h, min(s.Size-packet*mtu, mtu), nil))
	for _, rival := range s.rivals {
		s.spend(state, rival.post(s.now, message4K(s.RoundTrip)))
	}
	s.next++
	s.top = max(s.top, s.next)
}

func message4K(answer time.Duration) message {
	return message{opcodes: scenario.Write.Opcodes(), size: mtu, answer: answer}
}
