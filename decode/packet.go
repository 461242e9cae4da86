// Package decode walks a captured frame, through its link header, tags and
// tunnels, down to the RoCE transport, and fills in one flat [Packet].
package decode

import (
	"encoding/binary"
	"net/netip"

	"github.com/roce-pcap/roce-pcap/capture"
	"github.com/roce-pcap/roce-pcap/decode/bth"
	"github.com/roce-pcap/roce-pcap/decode/pfc"
)

// Kind says what a frame turned out to be.
type Kind uint8

// The kinds of frame.
const (
	Other       Kind = iota // readable, and of no interest
	RoCE                    // RoCE v1 or v2 with a whole BTH
	Pause                   // PFC or 802.3x
	LLDP                    // link layer discovery, which may carry DCBX
	Clipped                 // captured too short to tell, or RoCE cut inside its BTH
	Malformed               // its own headers contradict each other
	UnknownLink             // of a link type that is not decoded
	// ICMPError quotes a RoCE packet, which Src, Dst, DestQP, PSN, Size and SrcPort then describe.
	ICMPError
)

// Flags are the yes-or-no facts about a frame.
type Flags uint16

// The flags.
const (
	IPv6       Flags = 1 << iota // RoCEv2 over IPv6
	V1                           // RoCEv1: a GRH and no UDP
	Tagged                       // VLAN and PCP are known
	HasMAC                       // SrcMAC and DstMAC are known
	Overlay                      // carried in VXLAN, Geneve or an IP tunnel; Tunnel and OuterTOS are valid
	Mirrored                     // carried in a mirror tunnel
	AckRequest                   // the BTH asks for an acknowledgement
	HasAETH                      // Syndrome and MSN were captured
	HasRETH                      // Address, RKey and DMALength were captured
	// ICRCChecked says that the whole packet was captured, so ICRC is valid.
	ICRCChecked
	ICRCWrong // implies ICRCChecked
	// Shortened says that the frame's recorded wire length, not just what was
	// captured of it, is below what its IP header claims. A mirror cut the
	// copy or a switch trimmed the packet.
	Shortened
	MirrorCut // the mirror's header says that it cut the copy
	Egress    // the mirror or link header says the frame was leaving
	Ingress   // the mirror or link header says the frame was arriving
	HasHead   // the packet starts a reliable SEND, and some of its payload was captured
)

// Addr is an IPv6 address or GID. An IPv4 address is held in its mapped form,
// so a host is the same under RoCEv1 and v2.
type Addr [16]byte

// IP returns a as an IP address, IPv4 where it is mapped.
func (a Addr) IP() netip.Addr { return netip.AddrFrom16(a).Unmap() }

// MAC is an Ethernet address.
type MAC [6]byte

// The ECN code points (RFC 3168 section 5).
const (
	NotECT = 0
	ECT1   = 1
	ECT0   = 2
	CE     = 3
)

// ECNName names the ECN field of a ToS byte.
func ECNName(tos uint8) string {
	return [...]string{NotECT: "Not-ECT", ECT1: "ECT(1)", ECT0: "ECT(0)", CE: "CE"}[tos&3]
}

// Packet is one decoded frame. It refers to none of the captured bytes, and is
// kept to two cache lines because one core fills it and another reads it.
// Everything describes the innermost frame unless it says otherwise.
type Packet struct {
	// Time is in nanoseconds since 1970, from the mirror's own clock where the
	// decoder found that better than the capture's.
	Time  int64
	Frame capture.FrameID

	// Valid if Kind is RoCE. Src and Dst are also set for other IP packets, and are otherwise zero.
	Src, Dst  Addr
	Address   uint64 // the remote virtual address
	RKey      uint32
	DMALength uint32
	Tunnel    uint32 // the overlay's VNI; 0 without one
	DestQP    uint32
	PSN       bth.PSN
	MSN       uint32
	ICRC      uint32
	Payload   uint16 // bytes of user data, from the length fields
	Size      uint16 // bytes from the IP header or GRH to the ICRC's end, from the length fields
	SrcPort   uint16 // 0 for RoCEv1
	IPID      uint16 // 0 unless IPv4
	Opcode    bth.Opcode
	Syndrome  bth.Syndrome
	TOS       uint8 // the whole ToS or traffic class byte
	TTL       uint8
	OuterTOS  uint8

	// Valid for every Kind.
	Kind           Kind
	Flags          Flags
	DstMAC, SrcMAC MAC
	VLAN           uint16
	PCP            uint8
	// Mirror is 1 more than the index in [Decoder.Mirrors] of the session that copied the frame; 0 if none did.
	Mirror    uint8
	Length    uint16 // the frame's recorded wire length, without mirror or overlay headers
	Interface uint16 // as in the record

	// Control is valid if Kind is Pause, LLDP or ICMPError, with HasHead, or if [Packet.IsManagement].
	// The next decode into this Packet overwrites it.
	Control *Control
}

// HeadSize is the most bytes that are kept of a SEND's payload: an NVMe command.
const HeadSize = 64

// Control holds the bodies of the frames that steer the others.
type Control struct {
	HeadSize uint8
	Head     [HeadSize]byte // see [Packet.Head]

	Pause pfc.Frame
	CM    bth.CM // its Kind is 0 for other management classes, or if the MAD header was cut off
	DCBX  DCBX
	ICMP  ICMP
}

// ICMP is what a router or host said about a packet that it would not take.
type ICMP struct {
	Router Addr
	Cause  ICMPCause
	Code   uint8
	MTU    uint32 // of the next hop, if the packet was too big
}

// DCBX is what an LLDP frame announces about lossless operation (IEEE 802.1Qaz).
type DCBX struct {
	HasPFC     bool
	Willing    bool
	PFCEnabled uint8 // bit p is priority p
	// RoCEPriorities has bit p set if an application entry maps RoCE's UDP
	// port or EtherType to priority p.
	RoCEPriorities uint8
	// DSCPPriorities has, for each DSCP, bit p set if an entry maps it to priority p.
	DSCPPriorities [64]uint8
}

// managementQP is the queue pair that receives management datagrams.
const managementQP = 1

// Has reports whether any of the flags is set.
func (p *Packet) Has(flags Flags) bool { return p.Flags&flags != 0 }

// DSCP returns the differentiated services code point.
func (p *Packet) DSCP() uint8 { return p.TOS >> 2 }

// ECN returns the ECN code point.
func (p *Packet) ECN() uint8 { return p.TOS & 3 }

// IsManagement reports whether a RoCE packet is a datagram to queue pair 1.
func (p *Packet) IsManagement() bool {
	return p.DestQP == managementQP && p.Opcode.Transport() == bth.UD
}

// Head returns what was captured of the first [HeadSize] bytes of a reliable SEND, where
// storage protocols keep their headers. It is nil for any other packet.
func (p *Packet) Head() []byte {
	if !p.Has(HasHead) {
		return nil
	}
	return p.Control.Head[:p.Control.HeadSize]
}

// Path folds together what changes as a packet crosses a switch or router.
func (p *Packet) Path() uint16 {
	return binary.LittleEndian.Uint16(p.SrcMAC[4:]) + 3*binary.LittleEndian.Uint16(p.DstMAC[4:]) + 5*p.VLAN + 7*p.Interface +
		uint16(p.TTL)<<5 + uint16(p.Flags&(Egress|Ingress))
}
