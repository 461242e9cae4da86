package decode

import (
	"encoding/binary"
	"math"

	"github.com/roce-pcap/roce-pcap/capture"
	"github.com/roce-pcap/roce-pcap/decode/bth"
)

// Masks on the first eight bytes of an IPv4 header, and of a BTH.
const (
	ipv4Shape, plainIPv4 = 0xff<<56 | moreFragments | fragmentOffset, 0x45 << 56
	bthVersion           = 0xf << 48
	bthPartition         = partition << 32
	low24                = 1<<24 - 1
)

// leastPlain is the fewest bytes of a frame that the shortcut takes: room for a tag, IPv4, UDP and a BTH.
const leastPlain = ethernetSize + 4 + ipv4Size + udpSize + bth.Size

// shortcut decodes the frame that fills most captures, without the walk's calls and
// bookkeeping: Ethernet, at most one tag, a plain IP header, UDP, and a BTH with nothing odd
// about it, bare or in ERSPAN. For any other it returns false, and p is undefined.
// FuzzShortcut holds it to the walk's results; BenchmarkShortcut shows its worth.
func (w *walker) shortcut(r *capture.Record, p *Packet) bool {
	data := r.Data
	if r.LinkType != capture.LinkEthernet || len(data) < leastPlain || int(r.Length) < len(data) || r.Length > math.MaxUint16 {
		return false
	}
	p.Time, p.Frame, p.Interface, p.Length = r.Time, r.ID, r.Interface, uint16(r.Length)
	p.Flags, p.VLAN, p.PCP, p.Mirror = HasMAC, 0, 0, 0
	if be16(data[12:]) == typeIPv4 && data[ethernetSize+9] == protocolGRE {
		return w.shortcutERSPAN(data, p)
	}
	if r.Direction != 0 {
		p.Flags |= directionFlag(r.Direction)
	}
	return w.plain(data, p)
}

// shortcutERSPAN takes off an untagged IPv4 tunnel of ERSPAN II or III.
func (w *walker) shortcutERSPAN(data []byte, p *Packet) bool {
	const greAt, erspanAt = ethernetSize + ipv4Size, ethernetSize + ipv4Size + 8
	head := (*[erspanAt + erspan3Size]byte)(data)
	first, gre := binary.BigEndian.Uint64(head[ethernetSize:]), be32(head[greAt:])
	if first&ipv4Shape != plainIPv4 || gre != greSequence<<16|typeERSPAN && gre != greSequence<<16|typeERSPAN3 {
		return false
	}
	w.copies = append(w.copies, mirrorCopy{})
	c := &w.copies[len(w.copies)-1]
	c.sequence, c.hasSequence, c.packet = be32(head[greAt+4:]), true, w.index
	c.source.setIPv4(head[ethernetSize+12:])
	c.destination.setIPv4(head[ethernetSize+16:])
	h := readERSPAN(head[erspanAt:], c)
	inner, end := erspanAt+h.size, min(int(p.Length), ethernetSize+int(uint16(first>>32)))
	if data = data[:min(len(data), end)]; h.size > 0 && h.frameType == erspanEthernet && len(data) >= inner+leastPlain {
		p.Length, p.Flags, p.VLAN, p.PCP = uint16(end-inner), HasMAC|Mirrored|h.flags, h.vlan, h.pcp
		if w.plain(data[inner:], p) {
			return true
		}
	}
	w.copies = w.copies[:len(w.copies)-1]
	return false
}

// plain reads a frame of at least leastPlain bytes, and adds to what p says of its record and mirror.
// It reads whole words, and stores each field as soon as it has it, which keeps the rest in registers.
func (w *walker) plain(data []byte, p *Packet) bool {
	head := (*[leastPlain]byte)(data)
	p.DstMAC = MAC(head[:6])
	p.SrcMAC = MAC(head[6:12])
	p.Address, p.RKey, p.DMALength, p.Tunnel, p.MSN, p.ICRC = 0, 0, 0, 0, 0, 0
	p.Kind, p.OuterTOS, p.Syndrome = RoCE, 0, 0
	flags := p.Flags

	network, etherType, ip := ethernetSize, be16(head[12:]), (*[leastPlain - ethernetSize - 4]byte)(head[ethernetSize:])
	if etherType == typeVLAN {
		tag := be16(head[14:])
		p.VLAN, p.PCP = tag&0xfff, uint8(tag>>13)
		network, etherType, ip = ethernetSize+4, be16(head[16:]), (*[leastPlain - ethernetSize - 4]byte)(head[ethernetSize+4:])
		flags |= Tagged
	}

	var at, size int // of the BTH, and from the IP header to the ICRC's end
	var udp *[udpSize + bth.Size]byte
	switch first := binary.BigEndian.Uint64(ip[:]); {
	case etherType == typeIPv4 && first&ipv4Shape == plainIPv4 && ip[9] == protocolUDP:
		at, size, udp = network+ipv4Size+udpSize, int(uint16(first>>32)), (*[udpSize + bth.Size]byte)(ip[ipv4Size:])
		p.TOS, p.IPID, p.TTL = ip[1], uint16(first>>16), ip[8]
		p.Src.setIPv4(ip[12:16])
		p.Dst.setIPv4(ip[16:20])
	case etherType == typeIPv6 && ip[0]>>4 == 6 && ip[6] == protocolUDP && len(data) >= network+ipv6Size+udpSize+bth.Size:
		at, size, udp = network+ipv6Size+udpSize, ipv6Size+int(be16(ip[4:])), (*[udpSize + bth.Size]byte)(data[network+ipv6Size:])
		p.TOS, p.IPID, p.TTL = uint8(first>>52), 0, ip[7]
		p.Src = Addr(ip[8:])
		p.Dst = Addr(ip[24:])
		flags |= IPv6
	default:
		return false
	}

	// Only the UDP checksum is left unchecked, and one doubt is allowed.
	end := network + size
	if port := be16(udp[2:]); port != bth.UDPPort && port != w.port || int(be16(udp[4:])) != end-at+udpSize || size&^(math.MaxUint16&^3) != 0 {
		return false
	}
	p.SrcPort, p.Size = be16(udp[:]), uint16(size)
	base, last := binary.BigEndian.Uint64(udp[udpSize:]), be32(udp[udpSize+8:])
	p.Opcode, p.DestQP, p.PSN = bth.Opcode(base>>56), uint32(base&low24), bth.PSN(last&low24)
	p.Flags = flags | Flags(last>>31)*AckRequest
	s := &shapes[base>>56]
	payload := end - at - int(s.headers) - int(base>>52&3) - bth.ICRCSize
	if !s.fits(payload) || base&bthVersion != 0 || base&bthPartition == 0 || base&low24 <= managementQP {
		return false
	}
	p.Payload = uint16(payload)
	if s.aeth|s.reth == 0 && !startsSend[base>>56] && end > len(data) && end <= int(p.Length) {
		return true
	}
	return w.plainTail(data, p, network, at)
}

// plainTail reads what only some frames have: an extension header, a cut, or an ICRC.
func (w *walker) plainTail(data []byte, p *Packet, network, at int) bool {
	end, wire := network+int(p.Size), int(p.Length)
	if end <= len(data) {
		if p.ICRC = binary.LittleEndian.Uint32(data[end-bth.ICRCSize:]); p.ICRC != w.icrc.Sum(data[network:end-bth.ICRCSize], at-network) {
			return false
		}
		w.cuts.sawWhole(int(p.Size), wire-end)
		p.Flags |= ICRCChecked
	} else if end > wire {
		w.cuts.length = wire
		p.Flags |= Shortened
	}
	w.p = p
	w.readExtensions(data[at:min(end-bth.ICRCSize, len(data))])
	return true
}

// startsSend is indexed by opcode, and never written.
var startsSend = func() (table [256]bool) {
	for _, transport := range []bth.Transport{bth.RC, bth.XRC} {
		for _, operation := range []bth.Opcode{bth.SendFirst, bth.SendOnly, bth.SendOnlyImmediate, bth.SendOnlyInvalidate} {
			table[bth.Opcode(transport)|operation] = true
		}
	}
	return table
}()

// readExtensions takes what follows the BTH from held, which runs from the BTH to at most the ICRC.
// The packet's Opcode and Payload must be set.
func (w *walker) readExtensions(held []byte) {
	p := w.p
	s := &shapes[p.Opcode]
	switch aeth, reth, payload := int(s.aeth), int(s.reth), int(s.headers); {
	case aeth != 0 && aeth+4 <= len(held):
		word := be32(held[aeth:])
		p.Syndrome, p.MSN = bth.Syndrome(word>>24), word&low24
		p.Flags |= HasAETH
	case reth != 0 && reth+16 <= len(held):
		h := (*[16]byte)(held[reth:])
		p.Address, p.RKey, p.DMALength = binary.BigEndian.Uint64(h[:]), be32(h[8:]), be32(h[12:])
		p.Flags |= HasRETH
	case startsSend[p.Opcode] && payload < len(held) && p.Payload > 0:
		c := w.control()
		c.HeadSize = uint8(copy(c.Head[:min(p.Payload, HeadSize)], held[payload:]))
		p.Flags |= HasHead
	}
}
