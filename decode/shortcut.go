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

// shortcut decodes the frame that fills most captures, without the walk's calls
// and bookkeeping: Ethernet, at most one tag, a plain IP header, UDP, and a BTH
// with nothing odd about it. For any other it returns false, and p is undefined.
// It reads whole words, and stores each field as soon as it has it, which keeps
// the rest in registers. FuzzShortcut holds it to the walk's results;
// BenchmarkShortcut shows its worth.
func (w *walker) shortcut(r *capture.Record, p *Packet) bool {
	const least = ethernetSize + 4 + ipv4Size + udpSize + bth.Size
	data := r.Data
	if r.LinkType != capture.LinkEthernet || len(data) < least || int(r.Length) < len(data) || r.Length > math.MaxUint16 {
		return false
	}
	head := (*[least]byte)(data)
	p.Time, p.Frame, p.Interface, p.Length = r.Time, r.ID, r.Interface, uint16(r.Length)
	p.DstMAC = MAC(head[:6])
	p.SrcMAC = MAC(head[6:12])
	p.Kind, p.Tunnel, p.OuterTOS = RoCE, 0, 0
	p.Syndrome, p.DMALength, p.MSN, p.ICRC = 0, 0, 0, 0
	flags := HasMAC
	if r.Direction != 0 {
		flags |= directionFlag(r.Direction)
	}

	network, etherType, ip := ethernetSize, be16(head[12:]), (*[least - ethernetSize - 4]byte)(head[ethernetSize:])
	if etherType == typeVLAN {
		tag := be16(head[14:])
		p.VLAN, p.PCP = tag&0xfff, uint8(tag>>13)
		network, etherType, ip = ethernetSize+4, be16(head[16:]), (*[least - ethernetSize - 4]byte)(head[ethernetSize+4:])
		flags |= Tagged
	} else {
		p.VLAN, p.PCP = 0, 0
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
	if s.aeth|s.reth == 0 && end > len(data) && end <= int(p.Length) {
		return true
	}
	return w.shortcutTail(data, p, network, at)
}

// shortcutTail reads what only some frames have: an extension header, a cut, or an ICRC.
func (w *walker) shortcutTail(data []byte, p *Packet, network, at int) bool {
	s, end, wire := &shapes[p.Opcode], network+int(p.Size), int(p.Length)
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
	if aeth := at + int(s.aeth); aeth != at && aeth+4 <= len(data) {
		word := be32(data[aeth : aeth+4])
		p.Syndrome, p.MSN = bth.Syndrome(word>>24), word&low24
		p.Flags |= HasAETH
	} else if reth := at + int(s.reth); reth != at && reth+16 <= len(data) {
		p.DMALength = be32(data[reth+12 : reth+16])
		p.Flags |= HasRETH
	}
	return true
}
