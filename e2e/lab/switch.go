//go:build lab

package lab

import (
	"bufio"
	"encoding/binary"
	"io"
	"maps"
	"slices"
	"sync"

	"github.com/google/gopacket"
	"github.com/google/gopacket/layers"

	"github.com/roce-pcap/roce-pcap/decode/bth"
)

const (
	rocePort = 4791
	bthSize  = 12
)

// Frame is one RoCEv2 frame at the switch.
type Frame struct {
	From   string // "a" or "b"
	Number int    // among the RoCE frames from that guest, from 1
	Opcode bth.Opcode
	PSN    bth.PSN
}

// A Policy reports whether the switch drops a frame. It sees only RoCEv2; all else passes.
type Policy func(Frame) bool

// DropNumbers drops the frames of one guest that have those numbers.
func DropNumbers(from string, numbers ...int) Policy {
	return func(f Frame) bool { return f.From == from && slices.Contains(numbers, f.Number) }
}

// Ledger is what the switch did with RoCEv2 frames since its policy was set.
type Ledger struct {
	Sent    map[string]int // by sending guest, the dropped ones included
	Dropped []Frame
}

// Switch joins the guests.
type Switch struct {
	mutex  sync.Mutex
	policy Policy
	ledger Ledger
}

// SetPolicy starts a new ledger. A nil policy drops nothing.
func (s *Switch) SetPolicy(policy Policy) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.policy, s.ledger = policy, Ledger{}
}

// Ledger returns a copy of the ledger so far.
func (s *Switch) Ledger() Ledger {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return Ledger{maps.Clone(s.ledger.Sent), slices.Clone(s.ledger.Dropped)}
}

// forward carries frames one way until a guest stops. QEMU puts a 32-bit length before each.
func (s *Switch) forward(from, to *Guest) {
	wire := bufio.NewReader(from.wire)
	for {
		size, err := wire.Peek(4)
		if err != nil {
			return
		}
		message := make([]byte, 4+binary.BigEndian.Uint32(size))
		if _, err := io.ReadFull(wire, message); err != nil {
			return
		}
		if s.drops(from.Name, message[4:]) {
			continue
		}
		if _, err := to.wire.Write(message); err != nil {
			return
		}
	}
}

// drops decodes with gopacket, so that the ledger does not rest on the decoder under test.
func (s *Switch) drops(from string, data []byte) bool {
	udp, ok := gopacket.NewPacket(data, layers.LayerTypeEthernet, gopacket.DecodeOptions{Lazy: true, NoCopy: true}).TransportLayer().(*layers.UDP)
	if !ok || udp.DstPort != rocePort || len(udp.Payload) < bthSize {
		return false
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.ledger.Sent == nil {
		s.ledger.Sent = map[string]int{}
	}
	s.ledger.Sent[from]++
	header := udp.Payload
	frame := Frame{from, s.ledger.Sent[from], bth.Opcode(header[0]), bth.PSN(header[9])<<16 | bth.PSN(binary.BigEndian.Uint16(header[10:]))}
	if s.policy == nil || !s.policy(frame) {
		return false
	}
	s.ledger.Dropped = append(s.ledger.Dropped, frame)
	return true
}
