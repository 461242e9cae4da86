// Package script turns a line of text into decoded packets, so that a test can
// spell out the few packets that a rule turns on.
//
// Words are apart by spaces, and each packet takes a microsecond. N is a PSN,
// or a range such as 3-7. The requester is 10.0.0.1 and the responder 10.0.0.2.
//
//	wN  fN mN lN    WRITE ONLY; WRITE FIRST, MIDDLE and LAST
//	sN  vN          SEND ONLY; MRC WRITE ONLY
//	rN  tN  uN      READ request; atomic; UC WRITE ONLY
//	ON  FN MN LN    READ response ONLY; FIRST, MIDDLE and LAST
//	aN  TN          ACK; atomic result
//	nN  xN  zN      sequence NAK; RNR NAK; remote access NAK
//	c0              CNP
//	q0  y0  j0      CM request, reply and reject
//	k0  K0          CM disconnect request, and its reply
//	pN  gN          the responder pauses priority 3, or the link, for N quanta
//	dN              it announces PFC on the priorities in the bit set N
//	+5ms            a silence
//
// Settings follow a word, as in w3:ce:dscp=0. A word of settings alone, such
// as :conn=1, holds for the rest of the line. The function defaults lists them.
package script

import (
	"fmt"
	"maps"
	"net/netip"
	"strconv"
	"strings"
	"time"

	"github.com/roce-pcap/roce-pcap/capture"
	"github.com/roce-pcap/roce-pcap/decode"
	"github.com/roce-pcap/roce-pcap/decode/bth"
	"github.com/roce-pcap/roce-pcap/decode/pfc"
)

// The queue pairs of connection 0. Those of connection n are n higher.
const (
	RequesterQP = 0x100
	ResponderQP = 0x200
)

const (
	start       = int64(1_700_000_000e9)
	headerSize  = 44 // IPv4, UDP, BTH and ICRC
	lastPayload = 100
	rnrWait     = 14 // 1.28 ms
)

// settings are numbers by name. One given with no value is 1.
type settings map[string]int

func defaults() settings {
	return settings{
		"conn":  0,     // which connection
		"host":  0,     // added to the requester's address
		"peer":  2,     // the responder's address
		"back":  0,     // swaps the two hosts
		"port":  50000, // UDP source port
		"mtu":   1024,  // payload of a full packet
		"len":   4096,  // of a READ
		"dscp":  26,
		"ecn":   decode.ECT0,
		"ce":    0,
		"pcp":   3, // untagged if negative
		"prio":  3, // that a pause is for
		"ttl":   64,
		"id":    0,  // IPv4 ID
		"icrc":  0,  // 1 right, 2 wrong, 0 not captured
		"cut":   0,  // wire length after a mirror or switch cut it
		"msn":   0,  // of an ACK
		"bth":   0,  // the capture kept nothing after the BTH
		"quiet": 0,  // it asks for no ACK
		"tos":   -1, // outer ToS of an overlay
	}
}

func (s settings) with(words []string) settings {
	if len(words) == 0 {
		return s
	}
	out := maps.Clone(s)
	for _, word := range words {
		name, value, hasValue := strings.Cut(word, "=")
		if _, known := s[name]; !known {
			panic("script: unknown setting " + name)
		}
		out[name] = 1
		if hasValue {
			out[name] = number(value)
		}
	}
	return out
}

func number(text string) int {
	n, err := strconv.Atoi(text)
	if err != nil {
		panic(fmt.Sprintf("script: %v", err))
	}
	return n
}

// Packets plays a script. It panics on one that is miswritten.
func Packets(text string) []decode.Packet {
	var packets []decode.Packet
	now, sticky := start, defaults()
	for word := range strings.FieldsSeq(text) {
		parts := strings.Split(word, ":")
		if wait, err := time.ParseDuration(parts[0]); err == nil {
			now += int64(wait)
			continue
		}
		if parts[0] == "" {
			sticky = sticky.with(parts[1:])
			continue
		}
		first, last, isRange := strings.Cut(parts[0][1:], "-")
		if !isRange {
			last = first
		}
		for n := number(first); n <= number(last); n++ {
			p := packet(parts[0][0], n, sticky.with(parts[1:]))
			now += int64(time.Microsecond)
			p.Time, p.Frame = now, capture.NewFrameID(0, uint64(len(packets)+1))
			packets = append(packets, p)
		}
	}
	return packets
}

// kind is what a letter stands for.
type kind struct {
	opcode   bth.Opcode
	answer   bool // it comes from the responder
	syndrome bth.Syndrome
	cm       bth.CMKind
}

const datagram = bth.Opcode(bth.UD) | bth.SendOnly

// kinds is never written.
var kinds = map[byte]kind{
	'w': {opcode: bth.WriteOnly},
	'f': {opcode: bth.WriteFirst},
	'm': {opcode: bth.WriteMiddle},
	'l': {opcode: bth.WriteLast},
	's': {opcode: bth.SendOnly},
	'v': {opcode: bth.Opcode(bth.MRC) | bth.WriteOnly},
	'k': {opcode: datagram, cm: bth.CMDisconnectRequest},
	'K': {opcode: datagram, answer: true, cm: bth.CMDisconnectReply},
	'r': {opcode: bth.ReadRequest},
	't': {opcode: bth.FetchAdd},
	'u': {opcode: bth.Opcode(bth.UC) | bth.WriteOnly},
	'O': {opcode: bth.ReadResponseOnly, answer: true},
	'F': {opcode: bth.ReadResponseFirst, answer: true},
	'M': {opcode: bth.ReadResponseMiddle, answer: true},
	'L': {opcode: bth.ReadResponseLast, answer: true},
	'a': {opcode: bth.Acknowledge, answer: true},
	'T': {opcode: bth.AtomicAcknowledge, answer: true},
	'n': {opcode: bth.Acknowledge, answer: true, syndrome: bth.NAKSequence},
	'x': {opcode: bth.Acknowledge, answer: true, syndrome: 0x20 | rnrWait},
	'z': {opcode: bth.Acknowledge, answer: true, syndrome: bth.NAKRemoteAccess},
	'c': {opcode: bth.CNP, answer: true},
	'q': {opcode: datagram, cm: bth.CMRequest},
	'y': {opcode: datagram, answer: true, cm: bth.CMReply},
	'j': {opcode: datagram, answer: true, cm: bth.CMReject},
}

func (k kind) payload(s settings) int {
	switch {
	case k.opcode == bth.WriteLast:
		return lastPayload
	case k.opcode == bth.ReadResponseOnly:
		return min(s["len"], s["mtu"])
	case k.opcode.HasPayload() && k.cm == 0 && k.opcode != bth.CNP:
		return s["mtu"]
	}
	return 0
}

func packet(letter byte, n int, s settings) decode.Packet {
	k, known := kinds[letter]
	if !known {
		return control(letter, n, s)
	}
	payload := k.payload(s)
	p := decode.Packet{
		Kind: decode.RoCE, Flags: decode.HasMAC | decode.HasAETH | decode.HasRETH | decode.AckRequest,
		Src: address(1 + 2*s["host"]), Dst: address(s["peer"]), DestQP: uint32(ResponderQP + s["conn"]),
		Opcode: k.opcode, Syndrome: k.syndrome, PSN: bth.PSN(0).Add(n), DMALength: uint32(s["len"]), MSN: uint32(s["msn"]),
		Payload: uint16(payload), Size: uint16(payload + headerSize), Length: uint16(payload + headerSize + 14),
		SrcPort: uint16(s["port"]), IPID: uint16(s["id"]), TTL: uint8(s["ttl"]), TOS: uint8(s["dscp"]<<2 | s["ecn"] | s["ce"]*decode.CE),
	}
	if k.answer {
		p.DestQP = uint32(RequesterQP + s["conn"])
	}
	if k.answer != (s["back"] == 1) {
		p.Src, p.Dst = p.Dst, p.Src
	}
	if s["back"] == 1 {
		p.DestQP = RequesterQP + ResponderQP + 2*uint32(s["conn"]) - p.DestQP
	}
	p.SrcMAC, p.DstMAC = macOf(p.Src), macOf(p.Dst)
	if k.cm != 0 {
		id := uint32(1 + s["conn"])
		p.Control = &decode.Control{CM: bth.CM{Kind: k.cm, LocalID: id, RemoteID: id, PathMTU: s["mtu"], RejectReason: 8}}
		p.Control.CM.QP, p.DestQP = RequesterQP+ResponderQP+2*uint32(s["conn"])-p.DestQP, 1
	}
	if k.cm == bth.CMDisconnectRequest {
		p.Control.CM.QP = uint32(ResponderQP + s["conn"])
	}
	s.mark(&p)
	return p
}

func (s settings) mark(p *decode.Packet) {
	p.Flags |= []decode.Flags{0, decode.ICRCChecked, decode.ICRCChecked | decode.ICRCWrong}[s["icrc"]]
	if s["bth"] == 1 {
		p.Flags, p.Syndrome = p.Flags&^(decode.HasAETH|decode.HasRETH), 0
	}
	if s["quiet"] == 1 {
		p.Flags &^= decode.AckRequest
	}
	if s["pcp"] >= 0 {
		p.Flags, p.PCP = p.Flags|decode.Tagged, uint8(s["pcp"])
	}
	if s["cut"] > 0 && s["cut"] < int(p.Length) {
		p.Flags, p.Length = p.Flags|decode.Shortened, uint16(s["cut"])
	}
	if s["tos"] >= 0 {
		p.Flags, p.OuterTOS = p.Flags|decode.Overlay, uint8(s["tos"])
	}
}

func control(letter byte, n int, s settings) decode.Packet {
	p := decode.Packet{Kind: decode.Pause, Flags: decode.HasMAC, SrcMAC: macOf(address(2 - s["back"])), Control: &decode.Control{}}
	switch pause := &p.Control.Pause; letter {
	case 'p':
		pause.Opcode, pause.Enabled, pause.Quanta[s["prio"]] = pfc.PriorityPause, 1<<s["prio"], uint16(n)
	case 'g':
		pause.Opcode, pause.Enabled, pause.Quanta[0] = pfc.GlobalPause, 0xff, uint16(n)
	case 'd':
		p.Kind, p.Control.DCBX = decode.LLDP, decode.DCBX{HasPFC: true, PFCEnabled: uint8(n)}
	default:
		panic(fmt.Sprintf("script: unknown packet %q", letter))
	}
	return p
}

func address(host int) decode.Addr {
	return netip.AddrFrom4([4]byte{10, byte(host >> 16), byte(host >> 8), byte(host)}).As16()
}

func macOf(a decode.Addr) decode.MAC { return decode.MAC{2, 0, 0, a[13], a[14], a[15]} }
