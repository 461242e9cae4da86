package decode_test

import (
	"encoding/binary"
	"net/netip"
	"slices"

	"github.com/roce-pcap/roce-pcap/capture"
	"github.com/roce-pcap/roce-pcap/decode"
	"github.com/roce-pcap/roce-pcap/decode/bth"
)

// The frames in these tests are built from the inside out.

const epoch = 1_700_000_000_000_000_000

var (
	hostA4, hostB4 = netip.MustParseAddr("192.0.2.1"), netip.MustParseAddr("192.0.2.2")
	hostA6, hostB6 = netip.MustParseAddr("2001:db8::1"), netip.MustParseAddr("2001:db8::2")
	macA, macB     = decode.MAC{2, 0, 0, 0, 0, 0xa}, decode.MAC{2, 0, 0, 0, 0, 0xb}
)

func u16(v int) []byte           { return binary.BigEndian.AppendUint16(nil, uint16(v)) }
func u32(v uint32) []byte        { return binary.BigEndian.AppendUint32(nil, v) }
func cat(parts ...[]byte) []byte { return slices.Concat(parts...) }

func ethernet(etherType int, parts ...[]byte) []byte {
	return cat(macB[:], macA[:], u16(etherType), cat(parts...))
}

// ipv4 has DSCP 26, ECT(0), ID 0x1234 and TTL 64.
func ipv4(protocol byte, parts ...[]byte) []byte {
	body := cat(parts...)
	return cat([]byte{0x45, 0x6a}, u16(20+len(body)), []byte{0x12, 0x34, 0x40, 0, 64, protocol, 0, 0}, hostA4.AsSlice(), hostB4.AsSlice(), body)
}

func ipv6(next byte, parts ...[]byte) []byte {
	body := cat(parts...)
	return cat([]byte{0x66, 0xa0, 0, 0}, u16(len(body)), []byte{next, 64}, hostA6.AsSlice(), hostB6.AsSlice(), body)
}

func udp(port int, parts ...[]byte) []byte {
	body := cat(parts...)
	return cat(u16(49152), u16(port), u16(8+len(body)), u16(0), body)
}

// transport leaves room for the ICRC, which seal fills in.
func transport(h bth.Header, payload []byte) []byte {
	h.PadCount = uint8(-len(payload) & 3)
	return cat(h.Append(nil), payload, make([]byte, int(h.PadCount)+bth.ICRCSize))
}

func seal(packet []byte, offset int) []byte {
	return new(bth.ICRC).Append(packet[:len(packet)-bth.ICRCSize], 0, offset)
}

func roce4(h bth.Header, payload []byte) []byte {
	return seal(ipv4(17, udp(bth.UDPPort, transport(h, payload))), 28)
}

func pattern(size int) []byte {
	data := make([]byte, size)
	for i := range data {
		data[i] = byte(i*7 + 1)
	}
	return data
}

func write() bth.Header {
	return bth.Header{Opcode: bth.WriteOnly, PKey: 0xffff, DestQP: 0x123456, PSN: 0xfedcba, AckRequest: true, DMALength: 101}
}

func writePacket() []byte { return roce4(write(), pattern(101)) }
func writeFrame() []byte  { return ethernet(0x0800, writePacket()) }

// outer is a tunnel's own frame, from 198.51.100.source and marked CE.
func outer(source, protocol byte, parts ...[]byte) []byte {
	packet := ipv4(protocol, parts...)
	packet[1] = 0x03
	copy(packet[12:], []byte{198, 51, 100, source, 198, 51, 100, 200})
	return cat(make([]byte, 12), u16(0x0800), packet)
}

func gre(protocol int, parts ...[]byte) []byte {
	return outer(1, 47, u16(0), u16(protocol), cat(parts...))
}

// erspan2 takes the header's first word without its version.
func erspan2(sequence, word uint32, frame []byte) []byte {
	return outer(1, 47, u16(0x1000), u16(0x88be), u32(sequence), u32(1<<28|word), u32(0), frame)
}

// erspan3 takes the header's last 16 bits in flags.
func erspan3(source byte, session int, ticks uint32, flags int, parts ...[]byte) []byte {
	return outer(source, 47, u16(0x1000), u16(0x22eb), u32(0), u16(0x2000), u16(session), u32(ticks), u16(0), u16(flags), cat(parts...))
}

func vxlan(port int, vni uint32, frame []byte) []byte {
	return outer(1, 17, udp(port, u32(0x08<<24), u32(vni<<8), frame))
}

func record(frame []byte) *capture.Record {
	return &capture.Record{Data: frame, Length: uint32(len(frame)), LinkType: capture.LinkEthernet, Time: epoch, ID: 1}
}

func decodeOne(r *capture.Record) (p decode.Packet) {
	decode.NewDecoder(decode.Options{}).Decode(r, &p)
	return p
}

// wrapping is one way to carry writePacket.
type wrapping struct {
	name   string
	link   capture.LinkType
	frame  []byte
	names  []string               // as Layout gives them
	adjust func(p *decode.Packet) // how it differs from the plain frame
	// beyondTshark marks what tshark 4.0 does not follow down to the BTH.
	beyondTshark bool
}

func (w wrapping) record() *capture.Record {
	r := record(w.frame)
	r.LinkType = w.link
	return r
}

func wrappings() []wrapping {
	type change = func(*decode.Packet)
	all := func(changes ...change) change {
		return func(p *decode.Packet) {
			for _, c := range changes {
				c(p)
			}
		}
	}
	set := func(flags decode.Flags) change { return func(p *decode.Packet) { p.Flags |= flags } }
	longer := func(n int) change { return func(p *decode.Packet) { p.Length = uint16(int(p.Length) + n) } }
	tag := func(p *decode.Packet) { p.Flags, p.VLAN, p.PCP = p.Flags|decode.Tagged, 100, 3 }
	cooked := func(p *decode.Packet) { p.Flags, p.DstMAC = p.Flags&^decode.HasMAC, decode.MAC{} }
	bare := all(cooked, longer(-14), func(p *decode.Packet) { p.SrcMAC = decode.MAC{} })
	overlay := func(vni uint32) change {
		return func(p *decode.Packet) { p.Flags, p.Tunnel, p.OuterTOS = p.Flags|decode.Overlay, vni, decode.CE }
	}
	mirrored := set(decode.Mirrored)
	const tci = 3<<13 | 100
	packet, frame, ip := writePacket(), writeFrame(), u16(0x0800)
	const e = capture.LinkEthernet
	names := func(n ...string) []string { return n }
	return []wrapping{
		{"plain", e, frame, nil, all(), false},
		{"trailer", e, cat(frame, pattern(12)), nil, longer(12), false},
		{"VLAN", e, ethernet(0x8100, u16(tci), ip, packet), names("VLAN"), all(tag, longer(4)), false},
		{"three tags", e, ethernet(0x88a8, u16(7<<13|5), u16(0x9100), u16(6), u16(0x8100), u16(tci), ip, packet), names("VLAN", "VLAN", "VLAN"), all(tag, longer(12)), false},
		{"VN-Tag", e, ethernet(0x8926, u32(0), ip, packet), names("VN-Tag"), longer(6), false},
		{"E-Tag", e, ethernet(0x893f, make([]byte, 6), ip, packet), names("E-Tag"), longer(8), false},
		{"ttag", e, ethernet(0x8905, pattern(6), ip, packet), names("ttag"), longer(8), true},
		{"Cisco MetaData", e, ethernet(0x8909, []byte{1, 1}, u32(0x10005), ip, packet), names("Cisco MetaData"), longer(8), false},
		{"MPLS", e, ethernet(0x8847, u32(100<<12|64), u32(200<<12|0x140), packet), names("MPLS"), longer(8), false},
		{"pseudowire", e, ethernet(0x8847, u32(200<<12|0x140), u32(0), frame), names("MPLS"), all(), true},
		{"SLL", 113, cat(u16(4), u16(1), u16(6), macA[:], u16(0), u16(0x8100), u16(tci), ip, packet), names("VLAN"), all(cooked, tag, longer(6), set(decode.Egress)), false},
		{"SLL2", 276, cat(ip, u16(0), u32(2), u16(1), []byte{0, 6}, macA[:], u16(0), packet), nil, all(cooked, longer(6), set(decode.Ingress)), false},
		{"raw IP", 101, packet, nil, bare, false},
		{"loopback", 0, cat([]byte{2, 0, 0, 0}, packet), nil, all(bare, longer(4)), false},
		{"ERSPAN I", e, gre(0x88be, frame), names("ERSPAN I"), mirrored, false},
		{"ERSPAN II", e, erspan2(0, 9<<16|5<<13, frame), names("ERSPAN II"), mirrored, false},
		{"ERSPAN II, tag removed", e, erspan2(0, 100<<16|3<<13|2<<11, frame), names("ERSPAN II"), all(mirrored, tag), false},
		{"ERSPAN II, outer FCS", e, cat(erspan2(0, 0, frame), pattern(4)), names("ERSPAN II"), mirrored, false},
		{"ERSPAN II, no sequence", e, gre(0x88be, u32(1<<28), u32(0), frame), names("ERSPAN I"), mirrored, true},
		{"ERSPAN III", e, erspan3(1, 5, 0, 0, frame), names("ERSPAN III"), set(decode.Mirrored | decode.Ingress), false},
		{"ERSPAN III, subheader", e, erspan3(1, 5, 0, 9, u32(3<<26), u32(0), frame), names("ERSPAN III"), set(decode.Mirrored | decode.Egress), false},
		{"ERSPAN III of IP", e, erspan3(1, 5, 0, 2<<10, packet), names("ERSPAN III"), all(bare, set(decode.Mirrored|decode.Ingress)), true},
		{"GRE bridging", e, gre(0x6558, frame), names("GRE 0x6558"), mirrored, false},
		{"GRE, every option", e, outer(1, 47, u16(0xb000), u16(0x6558), u32(0), u32(9), u32(1), frame), names("GRE 0x6558"), mirrored, false},
		{"GRE over IPv6", e, ethernet(0x86dd, ipv6(47, u16(0), u16(0x6558), frame)), names("GRE 0x6558"), mirrored, false},
		{"Mellanox", e, gre(0x8949, pattern(22), frame), names("GRE 0x8949"), mirrored, true},
		{"Mellanox as 0x88be", e, gre(0x88be, pattern(22), frame), names("ERSPAN I"), mirrored, true},
		{"Arista, 64 bits", e, ethernet(0xd28b, u16(1), u16(0x10), u32(1), u32(2), ip, packet), names("Arista timestamp"), longer(14), false},
		{"Arista, 48 bits", e, ethernet(0xd28b, u16(1), u16(0x120), u16(1), u32(2), ip, packet), names("Arista timestamp"), longer(12), false},
		{"Arista in GRE", e, gre(0xd28b, u16(3), u16(0x20), u16(1), u32(2), u16(0x6558), frame), names("Arista timestamp"), mirrored, true},
		{"VXLAN", e, vxlan(4789, 5000, frame), names("VXLAN"), overlay(5000), false},
		{"Linux VXLAN", e, vxlan(8472, 5000, frame), names("VXLAN"), overlay(5000), true},
		{"Geneve", e, outer(1, 17, udp(6081, u16(2<<8), u16(0x6558), u32(77<<8), u32(0xffff0101), u32(0), frame)), names("Geneve"), overlay(77), false},
		{"Geneve of IP", e, outer(1, 17, udp(6081, u16(0), ip, u32(77<<8), packet)), names("Geneve"), all(bare, overlay(77)), false},
		{"IP in IP", e, outer(1, 4, packet), names("IP in IP"), all(bare, overlay(0)), false},
		{"IP in GRE", e, gre(0x0800, packet), names("GRE"), all(bare, overlay(0)), false},
		{"mirror of an overlay", e, erspan2(0, 0, vxlan(4789, 6, frame)), names("ERSPAN II", "VXLAN"), all(mirrored, overlay(6)), false},
		{"mirror in an overlay", e, vxlan(4789, 6, erspan2(0, 0, frame)), names("VXLAN", "ERSPAN II"), mirrored, false},
	}
}
