package anonymize

import (
	"cmp"
	"encoding/binary"

	"github.com/roce-pcap/roce-pcap/decode"
)

// checksum is an Internet checksum (RFC 1071), and whether it was right as captured.
type checksum struct {
	at, start, end int // the field, and the bytes that it covers
	// network is the header that gives its pseudo-header, for a protocol that has one.
	network  *decode.Part
	protocol uint32
	right    bool
}

// checksums lists those in use in a frame, outermost first.
func (f *frame) checksums() (sums []checksum) {
	const udp, icmpv6, greHasChecksum = 17, 58, 0x80
	var network *decode.Part
	for _, part := range f.layout.Parts {
		c := checksum{start: part.Start, end: part.End}
		switch {
		case part.Kind == decode.IPv6Header:
			network = &part
			continue
		case part.Kind == decode.IPv4Header:
			network, c.at = &part, part.Start+10
		case part.Kind == decode.UDPHeader && binary.BigEndian.Uint16(f.data[part.Start+6:]) != 0:
			c.at, c.network, c.protocol = part.Start+6, network, udp
		case part.Kind == decode.ICMPHeader && network.Kind == decode.IPv6Header:
			c.at, c.network, c.protocol = part.Start+2, network, icmpv6
		case part.Kind == decode.ICMPHeader:
			c.at = part.Start + 2
		case part.Kind == decode.GREHeader && part.Start < len(f.data) && f.data[part.Start]&greHasChecksum != 0:
			c.at = part.Start + 4
		default:
			continue
		}
		c.right = c.isHeld(f.data) && c.sum(f.data) == 0xffff
		sums = append(sums, c)
	}
	return sums
}

func (c checksum) isHeld(data []byte) bool { return c.at+2 <= c.end && c.end <= len(data) }

// sum adds up the covered bytes, the field among them.
func (c checksum) sum(data []byte) uint16 {
	var total uint64
	add := func(b []byte) {
		for i, octet := range b {
			total += uint64(octet) << (8 * (1 - i%2))
		}
	}
	add(data[c.start:c.end])
	if c.network != nil {
		total += uint64(c.protocol) + uint64(c.end-c.start)
		if h := data[c.network.Start:]; c.network.Kind == decode.IPv4Header {
			add(h[12:ipv4Size])
		} else {
			add(h[8:ipv6Size])
		}
	}
	for total > 0xffff {
		total = total>>16 + total&0xffff
	}
	return uint16(total)
}

// restore makes the field as right or wrong as it was. One that can no longer be checked is
// cleared, since it would tell sixteen bits of what was replaced.
func (c checksum) restore(data []byte) {
	clear(data[min(c.at, len(data)):min(c.at+2, len(data))])
	if c.isHeld(data) {
		value := cmp.Or(^c.sum(data), 0xffff)
		if !c.right {
			value = cmp.Or(value^0x0100, 1)
		}
		binary.BigEndian.PutUint16(data[c.at:], value)
	}
}
