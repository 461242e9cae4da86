package plots

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/decode"
	"github.com/roce-pcap/roce-pcap/decode/bth"
)

// Kind tells the packets of a plot apart.
type Kind uint8

// The kinds, in the order of the script's markers.
const (
	Data Kind = iota
	ReadRequest
	ACK
	Late
	Resend
	NAK
	CNP
	kinds
)

// Packet is one mark in a plot of PSN against time.
type Packet struct {
	Time int64
	// PSN runs on past a wrap. It is in the space of Requester, an index into the connection's hosts.
	PSN       int64
	Frame     Frame
	Kind      Kind
	Requester uint8
	Marked    bool
	ordinal   int // how many of the track's frames came before
}

// Packets are in the order captured.
type Packets []Packet

// MarshalText writes each packet as its steps from the one before, which takes a fifth of the room of an object.
func (packets Packets) MarshalText() (text []byte, _ error) {
	var last Packet
	var psn [2]int64
	for _, p := range packets {
		bits := int64(p.Kind) | int64(p.Requester)<<3
		if p.Marked {
			bits |= 1 << 4
		}
		for _, n := range []int64{p.Time - last.Time, p.PSN - psn[p.Requester], int64(p.Frame - last.Frame), bits} {
			text = append(strconv.AppendInt(text, n, 10), ' ')
		}
		last, psn[p.Requester] = p, p.PSN
	}
	return text[:max(len(text)-1, 0)], nil
}

// Track is a connection as one point saw it.
type Track struct {
	Point int `json:"point"`
	// Stride says that one packet in so many is kept, away from key frames.
	Stride  int     `json:"stride"`
	Packets Packets `json:"packets"`
	Series  Series  `json:"series"`
	Account *Band   `json:"account,omitempty"`

	row             *analyze.Connection // its first
	connection      *Connection
	from, to        int64 // its life, on the point's clock
	frames, signals int   // all its frames, and its marks and CNPs
	allSignals      bool  // those are all kept
	cells           int   // the most that its account may have

	seen   int
	byKind [kinds]int
	psn    [2]int64 // the latest in each space
	hasPSN [2]bool
	recent []Packet // the latest packets that were not kept, as a ring
	oldest int      // where the ring starts
	owed   int      // packets still to keep after the latest key frame
}

func (t *Track) count(p *decode.Packet, time int64, frame Frame) {
	s := &t.Series
	step := s.visit(time, frame)
	s.add(&s.Bytes, step, uint64(p.Size))
	if p.Opcode == bth.CNP {
		s.add(&s.CNP, step, 1)
	} else if p.ECN() == decode.CE {
		s.add(&s.CE, step, 1)
	}
}

func (s side) packetOf(p *decode.Packet, mark analyze.Mark, time int64, frame Frame) Packet {
	// A corrupted header may hold any PSN, which would flatten the plot.
	const plausible = 1 << 16
	kind, space := kindOf(p, mark), s.sender
	if p.Opcode.IsResponse() {
		space = 1 - space
	}
	switch step := p.PSN.Sub(bth.PSN(0).Add(int(s.psn[space]))); {
	case kind == CNP:
	case !s.hasPSN[space]:
		s.psn[space], s.hasPSN[space] = int64(p.PSN), true
	case !p.Has(decode.ICRCWrong) || max(step, -step) < plausible:
		s.psn[space] += int64(step)
	}
	s.seen++
	return Packet{time, s.psn[space], frame, kind, uint8(space), kind != CNP && p.ECN() == decode.CE, s.seen - 1}
}

func kindOf(p *decode.Packet, mark analyze.Mark) Kind {
	switch {
	case p.Opcode == bth.CNP:
		return CNP
	case p.Has(decode.HasAETH) && !p.Syndrome.IsACK():
		return NAK
	case p.Opcode.IsResponse() && !p.Opcode.HasPayload():
		return ACK
	case mark&analyze.MarkLate != 0:
		return Late
	case mark&analyze.MarkResend != 0:
		return Resend
	case p.Opcode.Operation() == bth.ReadRequest:
		return ReadRequest
	}
	return Data
}

// isDue counts each kind apart, so that a stride in step with the messages cannot miss every ACK.
func (t *Track) isDue(p Packet) bool {
	t.byKind[p.Kind]++
	return (t.byKind[p.Kind]-1)%t.Stride == 0 || t.allSignals && (p.Marked || p.Kind == CNP)
}

func (t *Track) remember(p Packet) {
	if len(t.recent) < maxRadius {
		t.recent = append(t.recent, p)
		return
	}
	t.recent[t.oldest], t.oldest = p, (t.oldest+1)%maxRadius
}

// catchUp keeps the packets within radius of the one just seen, and returns how many it added.
func (t *Track) catchUp(radius int) int {
	first := t.seen - 1 - radius
	from, kept := t.indexOf(first), len(t.Packets)
	for _, p := range t.recent {
		if p.ordinal >= first {
			t.Packets = append(t.Packets, p)
		}
	}
	t.recent, t.oldest = t.recent[:0], 0
	slices.SortFunc(t.Packets[from:], func(a, b Packet) int { return a.ordinal - b.ordinal })
	return len(t.Packets) - kept
}

// indexOf finds the first kept packet from an ordinal on.
func (t *Track) indexOf(ordinal int) int {
	i, _ := slices.BinarySearchFunc(t.Packets, ordinal, func(p Packet, ordinal int) int { return cmp.Compare(p.ordinal, ordinal) })
	return i
}
