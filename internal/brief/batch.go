package brief

import (
	"slices"

	"github.com/roce-pcap/roce-pcap/decode"
	"github.com/roce-pcap/roce-pcap/decode/bth"
	"github.com/roce-pcap/roce-pcap/internal/prefetch"
)

// Batch is some frames in a row. The zero value is empty.
type Batch struct {
	Frames []Frame
	// Note is for the batch's user. It is about these frames only if Noted is set, and otherwise space to use again.
	Note  any
	Noted bool
	// extra has a word for each frame: the index of its whole packet, or else its AETH or DMA length, if any.
	extra     []uint32
	addresses [][2]decode.Addr // of each short IPv6 frame; empty before the first
	whole     []decode.Packet
}

// reset makes room for n frames.
func (b *Batch) reset(n int) {
	b.Frames, b.extra, b.whole = slices.Grow(b.Frames[:0], n)[:n], slices.Grow(b.extra[:0], n)[:n], b.whole[:0]
	b.Noted = false
}

// Wrap makes b a batch of packets that are already decoded. It keeps the slice.
func (b *Batch) Wrap(packets []decode.Packet) {
	b.reset(len(packets))
	b.whole = packets
	for i := range packets {
		b.setWhole(i, i)
	}
}

// AskForExtra prefetches what the batch holds beside up to n frames, from index first.
func (b *Batch) AskForExtra(first, n int) {
	if end := min(first+n, len(b.extra)); first < end {
		prefetch.Slice(b.extra[first:end])
	}
}

// setWhole makes frame i stand for a whole packet.
func (b *Batch) setWhole(i, packet int) {
	f, p := &b.Frames[i], &b.whole[packet]
	f.Set(p)
	b.extra[i] = uint32(packet)
	if f.Route = RouteOf(&p.Src, &p.Dst, p.Tunnel); p.Kind != decode.RoCE {
		f.DestQP = NotRoCE
	}
}

// Whole returns the packet of frame i, or nil if the frame is short.
func (b *Batch) Whole(i int) *decode.Packet {
	if b.Frames[i].vlan&whole == 0 {
		return nil
	}
	return &b.whole[b.extra[i]]
}

// Addresses returns those of frame i, which must not be [Frame.IsShortIPv4].
func (b *Batch) Addresses(i int) (src, dst *decode.Addr) {
	if p := b.Whole(i); p != nil {
		return &p.Src, &p.Dst
	}
	return &b.addresses[i][0], &b.addresses[i][1]
}

// AETH returns that of frame i, or zeros.
func (b *Batch) AETH(i int) (syndrome bth.Syndrome, msn uint32) {
	if !b.Frames[i].Has(decode.HasAETH) {
		return 0, 0
	} else if p := b.Whole(i); p != nil {
		return p.Syndrome, p.MSN
	}
	return bth.Syndrome(b.extra[i] >> 24), b.extra[i] & low24
}

// Packet returns frame i as it decodes, in scratch if it is short. The value of a right ICRC may be left out.
func (b *Batch) Packet(i int, scratch *decode.Packet) *decode.Packet {
	if p := b.Whole(i); p != nil {
		return p
	}
	f, p := &b.Frames[i], scratch
	*p = decode.Packet{}
	p.Kind, p.Time, p.Frame, p.DestQP, p.PSN, p.IPID, p.SrcPort = decode.RoCE, f.Time, f.ID, f.DestQP, f.PSN, f.IPID, f.SrcPort
	p.Payload, p.Size, p.Length, p.Flags, p.Opcode = f.Payload, f.Size, f.Length, f.Flags, f.Opcode
	p.TOS, p.TTL, p.VLAN, p.Interface = f.Marking.TOS(), f.ttl, f.vlan&vlanMask, f.iface
	p.PCP, _ = f.Marking.PCP()
	le.PutUint32(p.DstMAC[:], f.macs[0])
	le.PutUint16(p.DstMAC[4:], uint16(f.macs[1]))
	le.PutUint16(p.SrcMAC[:], uint16(f.macs[1]>>16))
	le.PutUint32(p.SrcMAC[2:], f.macs[2])
	if f.Has(decode.IPv6) {
		p.Src, p.Dst = b.addresses[i][0], b.addresses[i][1]
	} else {
		le.PutUint64(p.Src[8:], f.Route<<32|mapped)
		le.PutUint64(p.Dst[8:], f.Route>>32<<32|mapped)
	}
	if f.Has(decode.HasRETH) {
		p.DMALength = b.extra[i]
	} else if f.Has(decode.HasAETH) {
		p.Syndrome, p.MSN = b.AETH(i)
	}
	return p
}
