package live

import "github.com/roce-pcap/roce-pcap/decode/bth"

// EtherTypes, and GRE's protocol numbers, which share their space.
const (
	etherIPv4      = 0x0800
	etherIPv6      = 0x86dd
	etherVLAN      = 0x8100
	etherQinQ      = 0x88a8
	etherOldQinQ   = 0x9100
	etherVNTag     = 0x8926
	etherETag      = 0x893f
	etherLLDP      = 0x88cc
	etherArista    = 0xd28b
	etherCiscoTTag = 0x8905
	etherCiscoMeta = 0x8909
	etherMPLS      = 0x8847
	etherBridged   = 0x6558
	etherERSPAN    = 0x88be // types I and II
	etherERSPANIII = 0x22eb
	etherEverflow  = 0x8949
)

// IP protocols and UDP ports.
const (
	protocolHopByHop = 0
	protocolICMP     = 1
	protocolIPv4     = 4
	protocolTCP      = 6
	protocolUDP      = 17
	protocolIPv6     = 41
	protocolRouting  = 43
	protocolGRE      = 47
	protocolICMPv6   = 58
	protocolOptions  = 60

	portVXLAN      = 4789
	portLinuxVXLAN = 8472
	portGeneve     = 6081
)

// The ICMP messages that report an error, and quote the packet (RFC 792, RFC 4443 section 2.1).
const (
	icmpUnreachable  = 3
	icmpTimeExceeded = 11
	icmpBadParameter = 12
	icmpv6LastError  = 4
)

// Header sizes in bytes.
const (
	macsSize     = 12
	tagSize      = 4
	ipv4Size     = 20
	ipv6Size     = 40 // and a GRH's
	tcpSize      = 20
	udpSize      = 8 // and ICMP's, VXLAN's and the fixed part of Geneve's
	everflowSize = 22
	// managementSize runs from the BTH to the ICRC of a datagram to queue pair 1.
	managementSize = bth.Size + 8 + bth.MADSize + bth.ICRCSize
)

// transportSize returns the bytes to keep from the BTH on: the headers of a
// packet that can carry user data, and all of one that cannot.
// With storage, a SEND that may open with a storage command gets room for it.
func transportSize(op bth.Opcode, storage bool) uint32 {
	// vendorHeaders is kept where the layout is not public, as with NVIDIA's DC in the RD range.
	const vendorHeaders = 32
	switch {
	case !op.IsDefined() || op.Transport() == bth.RD:
		return bth.Size + vendorHeaders
	case storage && opensSend(op):
		return uint32(bth.Size + op.Extensions().Size() + storageRoom)
	case op.HasPayload():
		return uint32(bth.Size + op.Extensions().Size())
	}
	return uint32(bth.Size + op.Extensions().Size() + bth.ICRCSize)
}
