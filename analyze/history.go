package analyze

import (
	"encoding/binary"

	"github.com/roce-pcap/roce-pcap/capture"
	"github.com/roce-pcap/roce-pcap/decode"
	"github.com/roce-pcap/roce-pcap/decode/bth"
)

// history remembers the latest packets, so that a NAK, a resend or a copy can
// find the packet that it refers to. Older ones are overwritten.
type history struct {
	ring  []sighting // a power of two long
	heads []uint32   // by bucket, the number of its latest sighting; as long as ring
	count uint32     // the number of the latest sighting; 0 is never used
}

const (
	minHistory = 1 << 8
	// maxHistory is 1.4 ms of 4 KiB frames at 400 Gb/s. More would push the connections out of the core's cache.
	maxHistory = 1 << 14
	// maxChain bounds a search through one bucket.
	maxChain = 32
)

// sighting is one packet that passed.
type sighting struct {
	time     int64
	frame    capture.FrameID
	half     uint32
	psn      bth.PSN
	earlier  uint32 // the sighting before it in its bucket
	ordinal  uint32 // how many packets its half had carried, itself included
	payload  uint32 // and how many bytes of payload, modulo 2^32
	ipID     uint16
	size     uint16
	path     uint16 // differs between copies taken at two places
	opcode   bth.Opcode
	syndrome bth.Syndrome
	marked   bool // CE
	copied   bool
	asksACK  bool
}

func newHistory() history {
	return history{ring: make([]sighting, minHistory), heads: make([]uint32, minHistory)}
}

// bucket keeps a half's successive PSNs side by side, where they share cache lines.
func (y *history) bucket(half uint32, psn bth.PSN) *uint32 {
	const spread = 0x9e3779b1
	return &y.heads[(half*spread>>8+uint32(psn))&uint32(len(y.heads)-1)]
}

func (y *history) add(h *half, p *decode.Packet, marked bool) {
	y.count++
	if y.count == uint32(len(y.ring)) && y.count < maxHistory {
		y.grow()
	}
	head := y.bucket(h.id, p.PSN)
	s := &y.ring[y.count&uint32(len(y.ring)-1)]
	s.time, s.frame, s.half, s.psn, s.earlier = p.Time, p.Frame, h.id, p.PSN, *head
	s.ordinal, s.payload = uint32(h.frames), uint32(h.payload)
	s.ipID, s.size, s.path = p.IPID, p.Size, h.path
	s.opcode, s.syndrome, s.marked, s.copied = p.Opcode, p.Syndrome, marked, false
	s.asksACK = p.Has(decode.AckRequest)
	*head = y.count
}

// grow is called before the ring first wraps, so that small captures stay small.
func (y *history) grow() {
	y.ring = append(y.ring, make([]sighting, 3*len(y.ring))...)
	y.heads = make([]uint32, len(y.ring))
	for n := uint32(1); n < y.count; n++ {
		s := &y.ring[n]
		head := y.bucket(s.half, s.psn)
		s.earlier, *head = *head, n
	}
}

// find returns the half's latest packet with that PSN for which match holds, or nil.
func (y *history) find(h *half, psn bth.PSN, match func(*sighting) bool) *sighting {
	n := *y.bucket(h.id, psn)
	for range maxChain {
		if n == 0 || y.count-n >= uint32(len(y.ring)) {
			break
		}
		s := &y.ring[n&uint32(len(y.ring)-1)]
		if s.half == h.id && s.psn == psn && match(s) {
			return s
		}
		n = s.earlier
	}
	return nil
}

// latest returns the half's latest request or READ data, as kind says, with that PSN.
func (y *history) latest(h *half, psn bth.PSN, kind traitFlags) *sighting {
	return y.find(h, psn, func(s *sighting) bool { return traits[s.opcode].is(kind) })
}

// pathOf folds together what changes as a packet crosses a switch or router.
func pathOf(p *decode.Packet) uint16 {
	return binary.LittleEndian.Uint16(p.SrcMAC[4:]) + 3*binary.LittleEndian.Uint16(p.DstMAC[4:]) + 5*p.VLAN + 7*p.Interface +
		uint16(p.TTL)<<5 + uint16(p.Flags&(decode.Egress|decode.Ingress))
}
