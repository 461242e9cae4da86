// Package sample builds the traffic for the tests of live capture: one frame of
// each kind that the filter must take or leave, and a transfer that loses packets.
package sample

import (
	"bytes"
	"encoding/binary"
	"slices"
)

// Frame is a frame and what the built-in filter should make of it.
type Frame struct {
	Name string
	Data []byte
	// Keep is how many bytes to capture by default; 0 if the frame is not wanted.
	Keep int
}

// Payload stands for users' data, none of which belongs in a default capture.
const Payload = "\xee"

// layer is an EtherType and what follows it. Its last spare bytes are payload and ICRC.
type layer struct {
	data  []byte
	spare int
}

func (l layer) behind(header ...[]byte) layer {
	return layer{append(slices.Concat(header...), l.data...), l.spare}
}

func words(values ...uint16) []byte {
	var b []byte
	for _, v := range values {
		b = binary.BigEndian.AppendUint16(b, v)
	}
	return b
}

func zeros(n int) []byte { return make([]byte, n) }

func payload(n int) layer { return layer{bytes.Repeat([]byte(Payload), n), n} }

// bth puts a BTH and extension bytes of further headers before data. With no data, the ICRC counts as a header.
func bth(opcode byte, qp, psn uint32, extension, data int) layer {
	rest := payload(data + 4)
	if data == 0 {
		rest = layer{data: zeros(4)}
	}
	header := binary.BigEndian.AppendUint32([]byte{opcode, 0, 0xff, 0xff}, qp)
	return rest.behind(binary.BigEndian.AppendUint32(header, psn), zeros(extension))
}

func udp(port uint16, l layer) layer { return l.behind(words(49152, port, uint16(8+len(l.data)), 0)) }

func ipv4(protocol byte, l layer) layer {
	return l.behind(words(0x0800, 0x456a, uint16(20+len(l.data)), 1, 0x4000), []byte{64, protocol, 0, 0, 192, 0, 2, 1, 192, 0, 2, 2})
}

func ipv6(protocol byte, l layer) layer { return grh(0x86dd, protocol, l) }

func grh(etherType uint16, protocol byte, l layer) layer {
	return l.behind(words(etherType, 0x66a0, 0, uint16(len(l.data))), []byte{protocol, 64},
		words(0x2001, 0xdb8, 0, 0, 0, 0, 0, 1), words(0x2001, 0xdb8, 0, 0, 0, 0, 0, 2))
}

func tag(protocol, control uint16, l layer) layer { return l.behind(words(protocol, control)) }

func ethernet(l layer) layer { return l.behind([]byte{2, 0, 0, 0, 0, 0xb, 2, 0, 0, 0, 0, 0xa}) }

func gre(flags, protocol uint16, header []byte, l layer) layer {
	return l.behind(words(flags, protocol), header)
}

// Write returns an RC WRITE ONLY over IPv4 with that PSN and size bytes of payload.
func Write(psn uint32, size int) []byte {
	return ethernet(ipv4(17, udp(4791, bth(0x0a, 0x11, psn, 16, size)))).data
}

// Frames returns the samples.
func Frames() []Frame {
	write := bth(0x0a, 0x11, 1, 16, 512)
	v4, v6 := ipv4(17, udp(4791, write)), ipv6(17, udp(4791, write))
	inner, tcp := ethernet(v4), ipv4(6, payload(200).behind(zeros(20)))
	vxlan := func(l layer) layer { return ipv4(17, udp(4789, ethernet(l).behind(words(0x0800, 0, 0, 0x700)))) }
	erspan2 := func(l layer) layer { return gre(0x1000, 0x88be, words(0, 1, 0x1000, 1, 0, 0), ethernet(l)) }
	bare := func(l layer) layer { return layer{l.data[2:], l.spare} }
	quoted := func(l layer) layer { return layer{l.data[2:], l.spare + 16} } // as far as the BTH
	srv6 := ipv6(43, bare(v6).behind([]byte{41, 4, 4, 1}, zeros(36)))
	options := v4.behind(nil)
	options.data = slices.Insert(options.data, 22, 1, 1, 1, 1)
	options.data[2], options.data[5] = 0x46, options.data[5]+4
	fragment := v4.behind(nil)
	fragment.data[9] = 8

	var frames []Frame
	take := func(name string, l layer) {
		l = ethernet(l)
		frames = append(frames, Frame{name, l.data, len(l.data) - l.spare})
	}
	leave := func(name string, l layer) { frames = append(frames, Frame{name, ethernet(l).data, 0}) }

	take("IPv4", v4)
	take("IPv4 with options", options)
	take("IPv6", v6)
	take("RoCEv1", grh(0x8915, 0x1b, write))
	take("tagged IPv4", tag(0x8100, 3<<13|100, v4))
	take("tagged IPv6", tag(0x8100, 5<<13|100, v6))
	take("tagged RoCEv1", tag(0x8100, 3<<13|100, grh(0x8915, 0x1b, write)))
	take("priority tag of zero", tag(0x8100, 0, v4))
	take("Q-in-Q", tag(0x88a8, 1<<13|7, tag(0x8100, 3<<13|100, v4)))
	take("three tags", tag(0x8100, 9, tag(0x88a8, 7, tag(0x8100, 100, v6))))
	take("WRITE MIDDLE", ipv4(17, udp(4791, bth(0x07, 0x11, 2, 0, 1024))))
	take("READ response", ipv4(17, udp(4791, bth(0x10, 0x11, 2, 4, 64))))
	take("XRC WRITE with immediate", ipv4(17, udp(4791, bth(0xab, 0x11, 2, 24, 64))))
	take("UD SEND", ipv4(17, udp(4791, bth(0x64, 0x12, 2, 8, 256))))
	take("ACK", ipv4(17, udp(4791, bth(0x11, 0x11, 2, 4, 0))))
	take("READ request", ipv4(17, udp(4791, bth(0x0c, 0x11, 2, 16, 0))))
	take("CNP", ipv4(17, udp(4791, bth(0x81, 0x11, 0, 16, 0))))
	take("CM", tag(0x8100, 100, ipv6(17, udp(4791, bth(0x64, 1, 0, 8+256, 0)))))
	take("PFC", layer{data: zeros(42)}.behind(words(0x8808, 0x0101, 0x0008)))
	take("802.3x pause", layer{data: zeros(42)}.behind(words(0x8808, 0x0001, 0xffff)))
	take("LLDP", layer{data: zeros(700)}.behind(words(0x88cc)))
	take("ERSPAN I", ipv4(47, gre(0, 0x88be, nil, inner)))
	take("ERSPAN II", ipv4(47, erspan2(tag(0x8100, 100, v6))))
	take("ERSPAN II over IPv6", ipv6(47, erspan2(v4)))
	take("ERSPAN III", ipv4(47, gre(0x1000, 0x22eb, words(0, 1, 0x2000, 1, 0, 0, 0, 0), inner)))
	take("ERSPAN III with a subheader", ipv4(47, gre(0, 0x22eb, words(0x2000, 1, 0, 0, 0, 1, 0, 0, 0, 0), inner)))
	take("bridging GRE with a key", tag(0x8100, 9, ipv4(47, gre(0x2000, 0x6558, zeros(4), inner))))
	take("Everflow", ipv4(47, gre(0, 0x8949, zeros(22), inner)))
	take("mirrored TCP", ipv4(47, erspan2(tcp)))
	take("Arista, 64-bit stamp", v4.behind(words(0xd28b, 1, 0x0110), zeros(8)))
	take("Arista, 48-bit stamp", tag(0x8100, 9, v4).behind(words(0xd28b, 1, 0x0020), zeros(6)))
	take("Arista in GRE", ipv4(47, gre(0, 0xd28b, words(3, 0x0020, 0, 0, 0, 0x6558), inner)))
	take("VN-Tag", v4.behind(words(0x8926, 0, 0)))
	take("E-Tag", v4.behind(words(0x893f, 0, 0, 0)))
	take("IPv6 with a routing header", ipv6(43, udp(4791, write).behind([]byte{17, 2}, zeros(22))))
	take("plain GRE", ipv4(47, v6.behind(words(0))))
	take("IP in Geneve", ipv4(17, udp(6081, layer{v4.data[2:], v4.spare}.behind(words(0, 0x0800, 0, 0x700)))))
	take("VXLAN", vxlan(v4))
	take("Geneve with an option", ipv6(17, udp(6081, inner.behind(words(0x0200, 0x6558, 0, 0x700), zeros(8)))))
	take("VXLAN in a mirror", ipv4(47, erspan2(vxlan(v6))))
	take("Cisco ttag", v4.behind(words(0x8905, 0, 1, 0x0203)))
	take("Cisco MetaData under a tag", tag(0x8100, 9, v4.behind(words(0x8909, 0x0101, 1, 5))))
	take("Cisco ttag in a mirror", ipv4(47, erspan2(v4.behind(words(0x8905, 0, 1, 0x0203)))))
	take("IP in IP", ipv4(4, bare(v4)))
	take("IPv6 in IP in a mirror", ipv4(47, erspan2(ipv4(41, bare(v6)))))
	take("SRv6", srv6)
	take("SRv6 in a mirror", ipv4(47, erspan2(srv6)))
	take("MPLS", bare(v4).behind(words(0x8847, 1, 0x0040, 2, 0x0140)))
	take("MPLS in GRE", ipv4(47, bare(v6).behind(words(0, 0x8847, 2, 0x0140))))
	take("MPLS pseudowire", inner.behind(words(0x8847, 2, 0x0140, 0, 0)))
	take("ICMP: fragmentation needed", ipv4(1, quoted(v4).behind(words(0x0304, 0, 0, 1500))))
	take("ICMPv6: packet too big", ipv6(58, quoted(v6).behind(words(0x0200, 0, 0, 1500))))
	take("ICMP about DNS", ipv4(1, bare(ipv4(17, udp(53, payload(60)))).behind(words(0x0303, 0, 0, 0))))

	leave("ping", ipv4(1, payload(56).behind(words(0x0800, 0, 1, 1))))
	leave("neighbour solicitation", ipv6(58, payload(24).behind(words(0x8700, 0, 0, 0))))
	leave("TCP in IP", ipv4(4, bare(tcp)))
	leave("TCP under MPLS", bare(tcp).behind(words(0x8847, 2, 0x0140)))
	leave("TCP", tcp)
	leave("DNS", ipv4(17, udp(53, payload(60))))
	leave("tagged DNS over IPv6", tag(0x8100, 100, ipv6(17, udp(53, payload(60)))))
	leave("ARP", layer{data: zeros(46)}.behind(words(0x0806)))
	leave("later fragment", fragment)
	leave("TCP in VXLAN", vxlan(tcp))
	leave("TCP in plain GRE", ipv4(47, tcp.behind(words(0))))
	return frames
}
