package decode

import (
	"encoding/binary"
	"math"

	"github.com/roce-pcap/roce-pcap/capture"
	"github.com/roce-pcap/roce-pcap/decode/bth"
)

// shortcut decodes the frame that fills most captures, without the walk's calls
// and bookkeeping: Ethernet, at most one tag, a plain IP header, UDP, and a BTH
// with nothing odd about it. For any other it returns false, and p is undefined.
// FuzzShortcut holds it to the walk's results; BenchmarkShortcut shows its worth.
func (w *walker) shortcut(r *capture.Record, p *Packet) bool {
	const least = ethernetSize + 4 + ipv4Size + udpSize + bth.Size
	data, wire := r.Data, int(r.Length)
	if r.LinkType != capture.LinkEthernet || len(data) < least || wire < len(data) || wire > math.MaxUint16 {
		return false
	}
	flags := HasMAC | directionFlag(r.Direction)
	network, etherType, tag := ethernetSize, be16(data[12:14]), uint16(0)
	if etherType == typeVLAN {
		network, etherType, tag = ethernetSize+4, be16(data[16:18]), be16(data[14:16])
		flags |= Tagged
	}
	var at, size int // of the BTH, and from the IP header to the ICRC's end
	switch ip := (*[ipv4Size]byte)(data[network:]); {
	case etherType == typeIPv4 && ip[0] == 0x45 && ip[9] == protocolUDP && be16(ip[6:])&(moreFragments|fragmentOffset) == 0:
		at, size = network+ipv4Size+udpSize, int(be16(ip[2:]))
		p.TOS, p.IPID, p.TTL = ip[1], be16(ip[4:]), ip[8]
		p.Src.setIPv4(ip[12:16])
		p.Dst.setIPv4(ip[16:20])
	case etherType == typeIPv6 && ip[0]>>4 == 6 && ip[6] == protocolUDP && len(data) >= network+ipv6Size+udpSize+bth.Size:
		at, size = network+ipv6Size+udpSize, ipv6Size+int(be16(ip[4:]))
		p.TOS, p.IPID, p.TTL = uint8(be16(ip[:])>>4), 0, ip[7]
		p.Src, p.Dst = Addr(data[network+8:]), Addr(data[network+24:])
		flags |= IPv6
	default:
		return false
	}
	udp := (*[udpSize + bth.Size]byte)(data[at-udpSize:])
	base, end, port := (*bth.Base)(udp[udpSize:]), network+size, be16(udp[2:])
	s := &shapes[base.Opcode()]
	payload := end - at - int(s.headers) - int(base.PadCount()) - bth.ICRCSize
	// Only the UDP checksum is left unchecked, and one doubt is allowed.
	if port != bth.UDPPort && port != w.port || int(be16(udp[4:])) != end-at+udpSize || !s.fits(payload) ||
		size%4 != 0 || size > math.MaxUint16 || base.Version() != 0 || base.PKey()&partition == 0 || base.DestQP() <= managementQP {
		return false
	}
	p.ICRC = 0
	if end <= len(data) {
		if p.ICRC = binary.LittleEndian.Uint32(data[end-bth.ICRCSize:]); p.ICRC != w.icrc.Sum(data[network:end-bth.ICRCSize], at-network) {
			return false
		}
		w.cuts.sawWhole(size, wire-end)
		flags |= ICRCChecked
	} else if end > wire {
		w.cuts.length = wire
		flags |= Shortened
	}
	if base.AckRequest() {
		flags |= AckRequest
	}
	p.Syndrome, p.MSN, p.DMALength = 0, 0, 0
	if aeth := at + int(s.aeth); aeth != at && aeth+4 <= len(data) {
		word := be32(data[aeth : aeth+4])
		p.Syndrome, p.MSN = bth.Syndrome(word>>24), word&0xffffff
		flags |= HasAETH
	} else if reth := at + int(s.reth); reth != at && reth+16 <= len(data) {
		p.DMALength = be32(data[reth+12 : reth+16])
		flags |= HasRETH
	}
	p.Opcode, p.DestQP, p.PSN, p.SrcPort = base.Opcode(), base.DestQP(), base.PSN(), be16(udp[:])
	p.Payload, p.Size, p.Length = uint16(payload), uint16(size), uint16(wire)
	p.Time, p.Frame, p.Interface = r.Time, r.ID, r.Interface
	p.DstMAC = MAC(data)
	p.SrcMAC = MAC(data[6:12])
	p.VLAN, p.PCP = tag&0xfff, uint8(tag>>13)
	p.Kind, p.Flags, p.Tunnel, p.OuterTOS = RoCE, flags, 0, 0
	return true
}
