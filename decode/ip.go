package decode

import (
	"encoding/binary"
	"fmt"

	"github.com/roce-pcap/roce-pcap/decode/bth"
)

// Header sizes in bytes.
const (
	ipv4Size = 20
	ipv6Size = 40 // also a GRH
	udpSize  = 8
)

// Parts of IPv4's flags and fragment offset field.
const (
	moreFragments  = 0x2000
	fragmentOffset = 0x1fff
)

// IP protocol numbers.
const (
	protocolHopByHop    = 0
	protocolICMP        = 1
	protocolIPv4        = 4
	protocolTCP         = 6
	protocolUDP         = 17
	protocolBTH         = 0x1b // a GRH's next header
	protocolIPv6        = 41
	protocolRouting     = 43
	protocolFragment    = 44
	protocolGRE         = 47
	protocolESP         = 50
	protocolAH          = 51
	protocolICMPv6      = 58
	protocolDestination = 60
)

// ip goes on to whichever version of IP is at offset at.
func (w *walker) ip(at int) Kind {
	h := w.header(at, 1)
	switch {
	case h == nil:
		return Clipped
	case h[0]>>4 == 4:
		return w.ipv4(at)
	case h[0]>>4 == 6:
		return w.ipv6(at)
	}
	w.headerEnd = at
	return w.other("not IP")
}

func (w *walker) ipv4(at int) Kind {
	h := w.header(at, ipv4Size)
	if h == nil {
		return Clipped
	}
	size, total := int(h[0]&0xf)*4, int(be16(h[2:]))
	if total == 0 { // left for the card to fill in, under segmentation offload
		total = w.wire - at
	}
	if h[0]>>4 != 4 || size < ipv4Size || total < size {
		return Malformed
	}
	p := w.p
	p.TOS, p.IPID, p.TTL = h[1], be16(h[4:]), h[8]
	p.Src.setIPv4(h[12:])
	p.Dst.setIPv4(h[16:])
	w.network = at
	w.mark(IPv4Header, at, at+size)
	if fragment := be16(h[6:]); fragment&fragmentOffset != 0 {
		return w.other("IP fragment")
	} else if fragment&moreFragments != 0 {
		w.firstFragment(at + total)
	}
	if h[9] == protocolUDP {
		return w.udp(at+size, at+total)
	}
	return w.ipPayload(h[9], at+size, at+total)
}

// setIPv4 writes in place: building the address first and copying it stalls the processor.
func (a *Addr) setIPv4(address []byte) {
	binary.LittleEndian.PutUint64(a[:8], 0)
	binary.LittleEndian.PutUint64(a[8:], 0xffff<<16|uint64(binary.LittleEndian.Uint32(address))<<32)
}

// firstFragment notes that the packet goes on in other frames. Its headers are
// in this one, so it is read like a packet cut by the snap length.
func (w *walker) firstFragment(end int) {
	w.fragment, w.data = true, w.data[:min(end, len(w.data))]
}

// ipv6Header reads the layout that IPv6 and the GRH share.
func (w *walker) ipv6Header(at int) (next uint8, end int, kind Kind) {
	h := w.header(at, ipv6Size)
	if h == nil {
		return 0, 0, Clipped
	}
	if h[0]>>4 != 6 {
		return 0, 0, Malformed
	}
	p := w.p
	p.TOS, p.IPID, p.TTL = uint8(be16(h)>>4), 0, h[7]
	p.Src, p.Dst = Addr(h[8:]), Addr(h[24:])
	w.network = at
	w.mark(IPv6Header, at, at+ipv6Size)
	return h[6], at + ipv6Size + int(be16(h[4:])), Other
}

func (w *walker) grh(at int) Kind {
	next, end, kind := w.ipv6Header(at)
	if kind != Other {
		return kind
	}
	if next != protocolBTH {
		return Malformed
	}
	w.p.Flags |= V1
	return w.transport(at+ipv6Size, end, 0)
}

func (w *walker) ipv6(at int) Kind {
	next, end, kind := w.ipv6Header(at)
	if kind != Other {
		return kind
	}
	w.p.Flags |= IPv6
	if at += ipv6Size; end == at { // a jumbogram, or segmentation offload
		end = w.wire
	}
	for next == protocolHopByHop || next == protocolRouting || next == protocolDestination ||
		next == protocolFragment || next == protocolAH {
		h := w.header(at, 8)
		if h == nil {
			return Clipped
		}
		start := at
		switch next {
		case protocolFragment:
			if be16(h[2:])>>3 != 0 {
				return w.other("IP fragment")
			}
			if h[3]&1 != 0 {
				w.firstFragment(end)
			}
			at += 8
		case protocolAH:
			at += 8 + 4*int(h[1])
		default:
			at += 8 + 8*int(h[1])
		}
		w.mark(extensionPart(next), start, at)
		next = h[0]
	}
	return w.ipPayload(next, at, end)
}

// ipPayload goes on to the bytes in [at, end), which need not all have been captured.
func (w *walker) ipPayload(protocol uint8, at, end int) Kind {
	if at > end {
		return Malformed
	}
	w.headerEnd = at
	switch protocol {
	case protocolUDP:
		return w.udp(at, end)
	case protocolGRE:
		w.mark(GREHeader, at, end)
		return w.gre(at, end)
	case protocolIPv4, protocolIPv6:
		w.note("IP in IP")
		w.confine(end)
		if !w.enterOverlay(at, 0) {
			return w.tooDeep()
		}
		return w.ip(at)
	case protocolTCP:
		return w.other("TCP")
	case protocolICMP, protocolICMPv6:
		return w.icmp(protocol, at, end)
	case protocolESP:
		w.hints.encrypted++
		return w.other("ESP")
	}
	if w.tracing {
		return w.other(fmt.Sprintf("IP protocol %d", protocol))
	}
	return Other
}

func (w *walker) udp(at, end int) Kind {
	if end-at < udpSize {
		return Malformed
	}
	h := w.header(at, udpSize)
	if h == nil {
		return Clipped
	}
	port, claimed := be16(h[2:]), at+int(be16(h[4:]))
	if claimed < at+udpSize {
		return Malformed
	}
	w.mark(UDPHeader, at, claimed)
	if port != bth.UDPPort && port != w.port {
		return w.udpPayload(port, at+udpSize, min(claimed, end))
	}
	if w.p.SrcPort = be16(h); w.quoting {
		return w.quotedBTH(at + udpSize)
	}
	if claimed > end && !w.fragment {
		// Whatever cut the packet has mended its IP length and not its UDP length.
		w.p.Flags |= Shortened
		w.data = w.data[:min(end, len(w.data))]
	}
	// RoCE leaves the checksum zero, and the sockets of other programs do not.
	return w.transport(at+udpSize, claimed, count(be16(h[6:]) != 0))
}

func count(condition bool) int {
	if condition {
		return 1
	}
	return 0
}
