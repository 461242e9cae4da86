package scenario

import (
	"encoding/binary"
	"math/bits"

	"github.com/roce-pcap/roce-pcap/decode/bth"
	"github.com/roce-pcap/roce-pcap/decode/pfc"
)

// Header sizes and numbers (IEEE 802.3 and 802.1Q, RFC 791, RFC 8200, RFC 768, IBA Annex A17).
const (
	ethernetSize = 14
	tagSize      = 4
	ipv4Size     = 20
	ipv6Size     = 40
	udpSize      = 8
	minFrame     = 60
	maxFrame     = 4352 // room for the largest path MTU and every header

	etherTypeIPv4    = 0x0800
	etherTypeIPv6    = 0x86dd
	etherTypeVLAN    = 0x8100
	etherTypeControl = 0x8808
	etherTypeLLDP    = 0x88cc
	protocolUDP      = 17
	dontFragment     = 0x4000
)

// length returns the bytes that the frame has on the wire, without its FCS.
func (p *packet) length() int {
	if p.trimmed {
		return trimmedLength
	}
	n := ethernetSize + ipv4Size + udpSize + p.transportSize()
	if p.from.flow.IPv6 {
		n += ipv6Size - ipv4Size
	}
	if p.from.flow.VLAN != 0 {
		n += tagSize
	}
	return n
}

// encode returns the first kept bytes of the frame. They are valid until the next call.
func (w *world) encode(p *packet, kept int) []byte {
	f, udpLength := p.from.flow, udpSize+p.transportSize()
	b := p.appendMACs(w.frame[:0])
	if f.VLAN != 0 {
		b = append16(b, etherTypeVLAN, uint16(p.pcp)<<13|f.VLAN)
	}
	ip := len(b) + 2
	if f.IPv6 {
		b = p.appendIPv6(append16(b, etherTypeIPv6), udpLength)
	} else {
		b = p.appendIPv4(append16(b, etherTypeIPv4), udpLength)
	}
	transport, icrc := len(b)+udpSize, len(b)+udpLength-bth.ICRCSize
	b = p.appendTransport(append16(b, p.srcPort(), bth.UDPPort, uint16(udpLength), 0))
	clear(w.frame[len(b):max(len(b), kept)])
	if kept > icrc {
		w.icrc.Append(w.frame[:icrc], ip, transport)
		w.frame[icrc] ^= byte(one(p.corrupt))
	}
	return w.frame[:kept]
}

func append16(b []byte, values ...uint16) []byte {
	for _, v := range values {
		b = binary.BigEndian.AppendUint16(b, v)
	}
	return b
}

// appendMACs addresses the frame from the last router on its way to the next, or from and to the hosts.
func (p *packet) appendMACs(b []byte) []byte {
	lanes := p.from.lanes[p.from.side]
	dst := p.from.peer.host.mac()
	for i := len(lanes) - 1; i >= p.step; i-- {
		if lanes[i].hop.Routed {
			dst = routerMAC(lanes[i].number, p.from.side)
		}
	}
	src := p.from.host.mac()
	if p.router != 0 {
		src = routerMAC(p.router, p.from.peer.side)
	}
	// Parallel switches lie on links of their own.
	if branch := p.from.branchOf(p, p.from.pointAt(p.from.side, p.step-1).index); branch > 0 {
		src[0], dst[0] = src[0]+byte(branch)<<2, dst[0]+byte(branch)<<2
	}
	return append(append(b, dst[:]...), src[:]...)
}

// The MAC addresses are locally administered ones.
func (h *host) mac() [6]byte {
	return [6]byte{2, 0, 0, byte(h.side) + 1, byte(h.number >> 8), byte(h.number)}
}

// routerMAC is the address of a hop's port toward one side.
func routerMAC(hop int, toward side) [6]byte {
	return [6]byte{2, 0, 0x5e, 0, byte(hop), byte(toward) + 1}
}

// appendIPv4 writes near hosts as 10.1.0.0/16, and far ones as 10.2.0.0/16.
func (p *packet) appendIPv4(b []byte, udpLength int) []byte {
	src, dst := p.from.host, p.from.peer.host
	return appendIPv4Header(b, [ipv4Size / 2]uint16{
		0x4500 | uint16(p.tos), uint16(ipv4Size + udpLength), p.ipID, dontFragment, uint16(p.ttl)<<8 | protocolUDP, 0,
		0x0a01 + uint16(src.side), src.number, 0x0a01 + uint16(dst.side), dst.number,
	})
}

// appendIPv4Header fills in the checksum.
func appendIPv4Header(b []byte, words [ipv4Size / 2]uint16) []byte {
	var sum uint32
	for _, word := range words {
		sum += uint32(word)
	}
	sum = sum>>16 + sum&0xffff
	words[5] = ^uint16(sum>>16 + sum)
	return append16(b, words[:]...)
}

// appendIPv6 writes near hosts as fd00:1::/112, and far ones as fd00:2::/112.
func (p *packet) appendIPv6(b []byte, udpLength int) []byte {
	b = append16(b, 0x6000|uint16(p.tos)<<4, 0, uint16(udpLength), protocolUDP<<8|uint16(p.ttl))
	for _, h := range []*host{p.from.host, p.from.peer.host} {
		b = append16(b, 0xfd00, 1+uint16(h.side), 0, 0, 0, 0, 0, h.number)
	}
	return b
}

// controlFrame starts a frame from the lane's first port to a bridge group address.
func (l *lane) controlFrame(group byte, etherType uint16) []byte {
	src := routerMAC(l.number, l.side)
	return append16(append([]byte{0x01, 0x80, 0xc2, 0, 0, group}, src[:]...), etherType)
}

func (l *lane) pauseFrame(f pfc.Frame) []byte {
	return f.Append(l.controlFrame(0x01, etherTypeControl))
}

// lldpFrame announces the lane's PFC priorities, and RoCE's among them (IEEE 802.1AB; 802.1Q Annex D).
func (l *lane) lldpFrame() []byte {
	const chassis, port, lifetime, organization, selectUDP = 1, 2, 3, 127, 3
	b := l.controlFrame(0x0e, etherTypeLLDP)
	tlv := func(kind uint16, body ...byte) { b = append(append16(b, kind<<9|uint16(len(body))), body...) }
	mac := routerMAC(l.number, l.side)
	tlv(chassis, append([]byte{4}, mac[:]...)...)
	tlv(port, append([]byte{5}, "swp1"...)...)
	tlv(lifetime, 0, 120)
	tlv(organization, 0x00, 0x80, 0xc2, 0x0b, pfc.Priorities, l.DCBX)
	tlv(organization, 0x00, 0x80, 0xc2, 0x0c, 0, byte(bits.TrailingZeros8(l.DCBX))<<5|selectUDP, bth.UDPPort>>8, bth.UDPPort&0xff)
	tlv(0)
	return append(b, make([]byte, minFrame-len(b))...)
}
