package scenario

import (
	"cmp"
	"encoding/binary"
	"hash/crc32"
	"math/bits"

	"github.com/roce-pcap/roce-pcap/decode/bth"
)

const (
	bthSize  = 12
	icrcSize = 4
	madSize  = 256
)

func (p *packet) extensionSize() int {
	switch {
	case p.kind == CNPs:
		return 16
	case p.kind == CM:
		return 8
	}
	switch p.opcode.Operation() {
	case bth.WriteFirst, bth.WriteOnly, bth.ReadRequest:
		return 16
	case bth.ReadResponseFirst, bth.ReadResponseLast, bth.ReadResponseOnly, bth.Acknowledge:
		return 4
	case bth.AtomicAcknowledge:
		return 12
	case bth.FetchAdd:
		return 28
	}
	return 0
}

func (p *packet) transportSize() int {
	return bthSize + p.extensionSize() + (p.payload+3)&^3 + icrcSize
}

func (p *packet) appendTransport(b []byte) []byte {
	be := binary.BigEndian
	qp, psn := p.from.peer.qp, uint32(0)
	switch p.kind {
	case CM:
		qp, psn = 1, uint32(p.ipID)
	case CNPs:
		qp |= 0x40 << 24
	default:
		psn = uint32(p.space.firstPSN.Add(int(p.seq))) | uint32(one(p.ackRequest))<<31
	}
	b = be.AppendUint32(be.AppendUint32(append(b, byte(p.opcode), byte(-p.payload&3)<<4, 0xff, 0xff), qp), psn)
	ext := b[len(b) : len(b)+p.extensionSize()]
	clear(ext)
	switch {
	case p.kind == CM:
		be.PutUint64(ext, 0x80010000_00000001)
		return p.appendCM(b[:len(b)+len(ext)])
	case len(ext) == 0 || p.kind == CNPs:
	case p.kind == Requests:
		be.PutUint64(ext, 0x7f00_0000_0000+uint64(p.seq)*uint64(p.from.mtu))
		be.PutUint32(ext[8:], 0x1234)
		be.PutUint32(ext[12:], uint32(p.remaining()))
	default:
		be.PutUint32(ext, uint32(p.syndrome)<<24|uint32(p.msn)&0xffffff)
	}
	return b[:len(b)+len(ext)]
}

func (p *packet) appendCM(b []byte) []byte {
	be, e := binary.BigEndian, p.from
	mad := b[len(b) : len(b)+madSize]
	clear(mad)
	copy(mad, []byte{1, 7, 2, 3})
	be.PutUint16(mad[16:], uint16(p.cm))
	m := mad[24:]
	be.PutUint32(m, e.qp)
	be.PutUint32(m[4:], e.peer.qp)
	psn := uint32(e.peer.requester.firstPSN) << 8
	switch p.cm {
	case bth.CMRequest:
		be.PutUint32(m[4:], 0)
		be.PutUint64(m[8:], 0x01060000+18515)
		be.PutUint32(m[32:], e.qp<<8)
		be.PutUint32(m[44:], psn|retryLimit)
		m[50], m[92], m[95] = byte(bits.Len(uint(e.mtu))-8)<<4|7, p.tos, byte(cmp.Or(e.flow.Timeout, defaultTimeout))<<3
	case bth.CMReply:
		be.PutUint32(m[12:], e.qp<<8)
		be.PutUint32(m[20:], psn)
	case bth.CMReject:
		m[11] = 8
	}
	return b[:len(b)+madSize]
}

func (p *packet) seal(ip []byte) {
	var head [8 + ipv6Size + udpSize + bthSize]byte
	n, masked := ipv4Size, []int{1, 8, 10, 11}
	if p.from.flow.IPv6 {
		n, masked = ipv6Size, []int{1, 2, 3, 7}
	}
	copy(head[8:], ip[:n+udpSize+bthSize])
	for _, i := range append(masked, -8, -7, -6, -5, -4, -3, -2, -1, n+6, n+7, n+12) {
		head[8+i] = 0xff
	}
	if p.from.flow.IPv6 {
		head[8] |= 0x0f
	}
	n += udpSize + bthSize
	sum := crc32.Update(crc32.ChecksumIEEE(head[:8+n]), crc32.IEEETable, ip[n:len(ip)-icrcSize])
	binary.LittleEndian.PutUint32(ip[len(ip)-icrcSize:], sum^uint32(one(p.corrupt)))
}
