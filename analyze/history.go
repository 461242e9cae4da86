package analyze

import (
	"github.com/roce-pcap/roce-pcap/capture"
	"github.com/roce-pcap/roce-pcap/decode"
	"github.com/roce-pcap/roce-pcap/decode/bth"
	"github.com/roce-pcap/roce-pcap/internal/brief"
)

// history remembers the latest packets, so that a NAK, a resend or a copy can
// find the packet that it refers to. Older ones are overwritten.
type history struct {
	count uint32              // the number of the latest sighting; 0 is never used
	heads [historySize]uint32 // by bucket, the number of its latest sighting
	ring  [historySize]sighting
}

const (
	// historySize is 1.4 ms of 4 KiB frames at 400 Gb/s. More would push the connections out of the core's cache.
	historySize = 1 << 14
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

// bucket keeps a half's successive PSNs side by side, where they share cache lines.
func (y *history) bucket(half uint32, psn bth.PSN) *uint32 {
	const spread = 0x9e3779b1
	return &y.heads[(half*spread>>8+uint32(psn))%historySize]
}

// add returns the place of a half's next packet, for the caller to [sighting.set].
func (y *history) add(half uint32, psn bth.PSN) *sighting {
	y.count++
	head, s := y.bucket(half, psn), &y.ring[y.count%historySize]
	s.half, s.psn, s.earlier, *head = half, psn, *head, y.count
	return s
}

// set takes a packet that h has counted, as if it had no AETH and no mark.
func (s *sighting) set(h *half, p *brief.Frame) {
	s.time, s.frame, s.ordinal, s.payload = p.Time, p.ID, uint32(h.frames), uint32(h.payload)
	s.ipID, s.size, s.path, s.opcode = p.IPID, p.Size, h.path, p.Opcode
	s.syndrome, s.marked, s.copied, s.asksACK = 0, false, false, p.Flags&decode.AckRequest != 0
}

// find returns the half's latest packet with that PSN for which match holds, or nil.
func (y *history) find(h *half, psn bth.PSN, match func(*sighting) bool) *sighting {
	n := *y.bucket(h.id, psn)
	for range maxChain {
		if n == 0 || y.count-n >= historySize {
			break
		}
		s := &y.ring[n%historySize]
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
