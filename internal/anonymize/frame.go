package anonymize

import (
	"encoding/binary"
	"hash/crc32"
	"net/netip"
	"slices"

	"github.com/roce-pcap/roce-pcap/capture"
	"github.com/roce-pcap/roce-pcap/decode"
	"github.com/roce-pcap/roce-pcap/decode/bth"
	"github.com/roce-pcap/roce-pcap/internal/capsule"
)

// Sizes and offsets in bytes.
const (
	ipv4Size, ipv6Size, udpSize = 20, 40, 8
	fcsSize                     = 4
	// The primary path's two GIDs in a connect request (IBA volume 1, 12.6.5).
	requestGIDs = 24 + 56
	// managementQKey is the same everywhere (IBA volume 1, 10.2.5).
	managementQKey = 0x80010000
)

// frame is one being rewritten in place.
type frame struct {
	*Map
	data   []byte
	packet *decode.Packet
	layout decode.Layout
}

// Frame returns a frame's bytes with everything replaced, and zeros in place of its payload. A checksum or ICRC that
// was right is right again, and a wrong one is wrong. A frame that the capture had cut is cut after its headers.
func (m *Map) Frame(r *capture.Record, p *decode.Packet, layout decode.Layout) []byte {
	f := frame{Map: m, data: slices.Clone(r.Data), packet: p, layout: layout}
	whole := len(r.Data) >= int(r.Length) || p.Has(decode.ICRCChecked)
	end := layout.HeaderEnd
	switch p.Kind {
	case decode.RoCE, decode.Pause, decode.LLDP, decode.ICMPError:
	default:
		end, whole = f.lastHeaderEnd(), false
	}
	sums, hadFCS := f.checksums(), r.LinkType == capture.LinkEthernet && f.hasFCS()
	clear(f.data[end:])
	if head := f.storageHead(); len(head) > 0 {
		end += copy(f.data[end:], head)
	}
	for _, part := range layout.Parts {
		f.replace(part)
	}
	if p.Kind == decode.RoCE {
		f.replaceTransport()
	}
	if !whole && p.Kind != decode.LLDP {
		f.data = f.data[:end]
	}
	if p.Has(decode.ICRCChecked) {
		f.seal()
	}
	for _, sum := range slices.Backward(sums) {
		sum.restore(f.data)
	}
	if last := len(f.data) - fcsSize; hadFCS && whole && last >= end {
		binary.LittleEndian.PutUint32(f.data[last:], crc32.ChecksumIEEE(f.data[:last]))
	}
	return f.data
}

// lastHeaderEnd is the end of the last header with addresses that was read whole. What follows it is not understood.
func (f *frame) lastHeaderEnd() (end int) {
	for _, part := range f.layout.Parts {
		switch part.Kind {
		case decode.MACAddresses:
			end = part.End + 2
		case decode.IPv4Header, decode.IPv6Header:
			end = part.End
		case decode.UDPHeader:
			end = part.Start + udpSize
		default:
		}
	}
	return min(end, len(f.data))
}

func (f *frame) hasFCS() bool {
	last := len(f.data) - fcsSize
	return last > 0 && binary.LittleEndian.Uint32(f.data[last:]) == crc32.ChecksumIEEE(f.data[:last])
}

// held returns what was captured of [start, end).
func (f *frame) held(start, end int) []byte {
	end = min(end, len(f.data))
	return f.data[min(start, end):end]
}

func (f *frame) replace(part decode.Part) {
	h := f.held(part.Start, part.End)
	switch part.Kind {
	case decode.MACAddresses:
		f.replaceMAC(h)
		f.replaceMAC(h[6:])
	case decode.LinkAddress:
		f.replaceMAC(h)
		clear(h[6:])
	case decode.IPv4Header:
		f.replaceAddresses(h[12:ipv4Size], 4)
		clear(h[ipv4Size:]) // options record routes
	case decode.IPv6Header:
		f.replaceAddresses(h[8:], 16)
	case decode.RoutingHeader:
		f.replaceAddresses(h[8:], 16)
	case decode.ExtensionHeader:
		clear(h[8:])
	case decode.GeneveOptions, decode.Opaque:
		clear(h)
	case decode.LLDPElements:
		f.data = append(f.data[:part.Start], f.lldp(h)...)
	case decode.UDPHeader, decode.GREHeader, decode.ICMPHeader:
	}
}

func (f *frame) replaceMAC(b []byte) {
	mapped := f.MAC(decode.MAC(b))
	copy(b, mapped[:])
}

// replaceAddresses replaces a run of addresses of one size, and clears one that was cut.
func (f *frame) replaceAddresses(b []byte, size int) {
	for ; len(b) >= size; b = b[size:] {
		address, _ := netip.AddrFromSlice(b[:size])
		copy(b, f.Address(address).AsSlice())
	}
	clear(b)
}

// lldp keeps DCBX's elements. The chassis and the port are named by the sender's new address, and all else is dropped.
func (f *frame) lldp(elements []byte) []byte {
	const timeToLive, organization = 3, 127
	mac := f.MAC(f.packet.SrcMAC)
	kept := slices.Concat([]byte{1 << 1, 7, 4}, mac[:], []byte{2 << 1, 7, 3}, mac[:])
	for rest := elements; len(rest) >= 2; {
		size := 2 + int(binary.BigEndian.Uint16(rest)&0x1ff)
		if size > len(rest) || rest[0]>>1 == 0 {
			break
		}
		isDCBX := size > 5 && rest[0]>>1 == organization && string(rest[2:5]) == "\x00\x80\xc2" && rest[5] >= 0x09 && rest[5] <= 0x0c
		if isDCBX || rest[0]>>1 == timeToLive && size == 4 {
			kept = append(kept, rest[:size]...)
		}
		rest = rest[size:]
	}
	return append(kept, make([]byte, max(len(elements)-len(kept), 2))...)
}

func (f *frame) replaceTransport() {
	p, headers := f.packet, f.held(f.layout.BTH, f.layout.HeaderEnd)
	f.HideMemory(headers)
	extensions := p.Opcode.Extensions()
	if extensions&bth.ImmDt != 0 {
		clear(field(headers, extensions, bth.ImmDt))
	}
	if mad := headers[min(bth.Size+extensions.Size(), len(headers)):]; p.IsManagement() && p.Control.CM.Kind != 0 {
		const madHeader = 24
		rebuilt := p.Control.CM.Append(nil) // of the fields that are read, and no private data
		copy(rebuilt, mad[:min(madHeader, len(mad))])
		if p.Control.CM.Kind == bth.CMRequest && len(mad) >= requestGIDs+32 {
			gids := rebuilt[requestGIDs:][:32]
			copy(gids, mad[requestGIDs:])
			f.replaceAddresses(gids, 16)
		}
		copy(mad, rebuilt)
	}
}

// field returns what headers, which start with the BTH, hold of one extension.
func field(headers []byte, all, one bth.Extensions) []byte {
	end := min(all.Offset(one)+one.Size(), len(headers))
	return headers[min(all.Offset(one), end):end]
}

// HideMemory replaces the keys and virtual addresses, which grant access to a host's memory, and clears the operands
// of atomics. headers runs from the start of the BTH to the end of the transport headers, or as far as was captured.
func (m *Map) HideMemory(headers []byte) {
	opcode := (*bth.Base)(headers).Opcode()
	if !opcode.IsDefined() || opcode.Transport() == bth.RD { // where their keys lie is not known
		clear(headers[bth.Size:])
		return
	}
	all := opcode.Extensions()
	for _, one := range []bth.Extensions{bth.DETH, bth.RETH, bth.AtomicETH, bth.AtomicAckETH, bth.IETH} {
		switch h := field(headers, all, one); {
		case all&one == 0:
		case len(h) < one.Size() || one == bth.AtomicAckETH:
			clear(h)
		case one == bth.IETH, one == bth.DETH && binary.BigEndian.Uint32(h) != managementQKey:
			key, _ := m.memory(binary.BigEndian.Uint32(h))
			binary.BigEndian.PutUint32(h, key)
		case one == bth.RETH || one == bth.AtomicETH:
			key, shift := m.memory(binary.BigEndian.Uint32(h[8:]))
			binary.BigEndian.PutUint64(h, binary.BigEndian.Uint64(h)+shift)
			binary.BigEndian.PutUint32(h[8:], key)
			clear(h[12+4*count(one == bth.RETH):])
		}
	}
}

func count(condition bool) int {
	if condition {
		return 1
	}
	return 0
}

// storageHead returns what stands in for an NVMe-oF or RPC header, so that its command can still be timed.
func (f *frame) storageHead() []byte {
	if f.packet.Kind != decode.RoCE {
		return nil
	}
	mask, _ := f.memory(0)
	return capsule.Reduce(f.packet.Payload, f.packet.Head(), func(id uint32) uint32 { return id ^ mask })
}

// seal gives the packet its ICRC. A corrupted one gets the right ICRC and a flipped bit, as it had on the wire.
func (f *frame) seal() {
	network := 0
	for _, part := range f.layout.Parts {
		if part.Kind == decode.IPv4Header || part.Kind == decode.IPv6Header {
			network = part.Start
		}
	}
	last := network + int(f.packet.Size) - bth.ICRCSize
	if last < f.layout.BTH+bth.Size || last+bth.ICRCSize > len(f.data) {
		return
	}
	var icrc bth.ICRC
	binary.LittleEndian.PutUint32(f.data[last:], icrc.Sum(f.data[network:last], f.layout.BTH-network))
	if f.packet.Has(decode.ICRCWrong) {
		f.data[last-count(f.packet.Payload > decode.HeadSize)] ^= 1
	}
}
