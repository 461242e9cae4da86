// Package brief reads a capture in batches, and keeps its commonest frames in a short form.
//
// The frames of a capture come in a handful of shapes: the same opcode, lengths and markings.
// A [Reader] has each shape decoded once. From further frames of it, it only copies the
// fields that differ into a [Frame], which is half the size of a [decode.Packet].
package brief

import (
	"encoding/binary"
	"math/rand/v2"

	"github.com/roce-pcap/roce-pcap/capture"
	"github.com/roce-pcap/roce-pcap/decode"
	"github.com/roce-pcap/roce-pcap/decode/bth"
	"github.com/roce-pcap/roce-pcap/internal/hashing"
)

// Frame has the fields of a [decode.Packet] that most packets' analysis needs, in one cache line.
// A short frame is a plain one, of which its [Batch] holds little else. For any other it holds the whole packet.
type Frame struct {
	Time   int64
	ID     capture.FrameID
	Route  uint64 // as from [RouteOf]
	DestQP uint32 // NotRoCE for any other kind of frame
	PSN    bth.PSN
	Shape
	IPID, SrcPort uint16
	macs          [3]uint32 // as little-endian reads give them
}

// NotRoCE is no queue pair's number.
const NotRoCE = 1 << 24

// managementQP receives management datagrams. No frame to it, or to the one below, is plain.
const managementQP = 1

// Shape is what a frame has in common with many others.
type Shape struct {
	Payload, Size, Length uint16
	Flags                 decode.Flags
	Marking               Marking
	Opcode                bth.Opcode
	ttl                   uint8
	vlan, iface           uint16 // vlan also has the bit whole
}

const (
	vlanMask = 1<<12 - 1
	whole    = 1 << 12 // the frame is not short
)

// Set copies p's fields, but for its Route, into a frame that is not short.
func (f *Frame) Set(p *decode.Packet) {
	f.Time, f.ID, f.DestQP, f.PSN, f.IPID, f.SrcPort = p.Time, p.Frame, p.DestQP, p.PSN, p.IPID, p.SrcPort
	f.Payload, f.Size, f.Length, f.Flags = p.Payload, p.Size, p.Length, p.Flags
	f.Marking, f.Opcode, f.ttl, f.vlan, f.iface = MarkingOf(p), p.Opcode, p.TTL, p.VLAN&vlanMask|whole, p.Interface
	f.macs[0], f.macs[1], f.macs[2] = le.Uint32(p.DstMAC[:]), uint32(le.Uint16(p.DstMAC[4:]))|uint32(le.Uint16(p.SrcMAC[:]))<<16, le.Uint32(p.SrcMAC[2:])
}

// Path folds together what changes as a packet crosses a switch or router.
func (f *Frame) Path() uint16 {
	return uint16(f.macs[2]>>16) + 3*uint16(f.macs[1]) + 5*(f.vlan&vlanMask) + 7*f.iface +
		uint16(f.ttl)<<5 + uint16(f.Flags&(decode.Egress|decode.Ingress))
}

// PathOf is [Frame.Path] for a packet.
func PathOf(p *decode.Packet) uint16 {
	var f Frame
	f.Set(p)
	return f.Path()
}

// IsShortIPv4 reports whether Route is all that the batch holds of the frame's addresses.
func (f *Frame) IsShortIPv4() bool { return f.vlan&whole == 0 && !f.Has(decode.IPv6) }

// IsManagement is [decode.Packet.IsManagement].
func (f *Frame) IsManagement() bool {
	return f.DestQP == managementQP && f.Opcode.Transport() == bth.UD
}

// Has reports whether any of the flags is set.
func (s *Shape) Has(flags decode.Flags) bool { return s.Flags&flags != 0 }

// Marking holds a packet's ToS byte, then three bits of priority, and then a bit that says that it is tagged.
type Marking uint16

const pcpShift, tagged = 8, 1 << 11

// MarkingOf returns p's marking.
func MarkingOf(p *decode.Packet) Marking {
	if p.Has(decode.Tagged) {
		return Marking(p.TOS) | Marking(p.PCP&7)<<pcpShift | tagged
	}
	return Marking(p.TOS)
}

// TOS returns the whole ToS or traffic class byte.
func (m Marking) TOS() uint8 { return uint8(m) }

// PCP returns the priority, or 0 and false without a tag.
func (m Marking) PCP() (uint8, bool) { return uint8(m>>pcpShift) & 7, m&tagged != 0 }

// mapped is the word that comes before an IPv4 address in a [decode.Addr], as a little-endian read gives it.
const mapped = 0xffff0000

// routeSeed is random, so that no input can aim for two routes with one hash. It is never written.
var routeSeed = [4]uint64{rand.Uint64(), rand.Uint64(), rand.Uint64(), rand.Uint64()}

// IPv4Route puts two addresses in one word, if they are IPv4.
func IPv4Route(src, dst *decode.Addr) (route uint64, ok bool) {
	from, to := le.Uint64(src[8:]), le.Uint64(dst[8:])
	return from>>32 | to>>32<<32, le.Uint64(src[:])|le.Uint64(dst[:]) == 0 && uint32(from) == mapped && uint32(to) == mapped
}

// RouteOf is IPv4Route outside any tunnel, and otherwise a hash that differs from run to run.
func RouteOf(src, dst *decode.Addr, tunnel uint32) uint64 {
	if route, ok := IPv4Route(src, dst); ok && tunnel == 0 {
		return route
	}
	return hashing.Mix(le.Uint64(src[:])^routeSeed[0], le.Uint64(src[8:])^routeSeed[1]) ^
		hashing.Mix(le.Uint64(dst[:])^routeSeed[2], le.Uint64(dst[8:])^routeSeed[3]) ^ uint64(tunnel)*(routeSeed[0]|1)
}

var le, be = binary.LittleEndian, binary.BigEndian
