package analyze

import (
	"github.com/roce-pcap/roce-pcap/capture"
	"github.com/roce-pcap/roce-pcap/decode"
	"github.com/roce-pcap/roce-pcap/decode/bth"
	"github.com/roce-pcap/roce-pcap/internal/brief"
)

// history remembers the latest packets, so that a NAK, a resend or a copy can
// find the packet that it refers to. Older ones are overwritten.
//
// A search walks back through its half's own sightings, which costs a packet one link and no wait for
// memory. Only when searches take more steps than packets pass are the sightings indexed by PSN.
type history struct {
	count    uint64 // the number of the latest sighting; links hold the low 32 bits of such numbers
	indexed  uint64 // the count when the index was last brought up to date
	searched uint64 // the count at the latest search
	steps    uint64 // that walks may still take

	heads [historySize]uint32 // by bucket, the number of its latest indexed sighting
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
	before   uint32 // the number of its half's sighting before it
	ordinal  uint32 // how many packets its half had carried, itself included
	payload  uint32 // and how many bytes of payload, modulo 2^32
	ipID     uint16
	size     uint16
	path     uint16 // differs between copies taken at two places
	earlier  uint16 // once it is indexed, how far back the sighting before it in its bucket lies
	flags    sightFlags
	opcode   bth.Opcode
	syndrome bth.Syndrome
}

type sightFlags uint16

const (
	askedForACK = sightFlags(decode.AckRequest) << iota
	wasMarked   // CE
	wasCopied
)

func (s *sighting) has(flag sightFlags) bool { return s.flags&flag != 0 }

// add returns the place of a half's next packet, for the caller to [sighting.set].
func (y *history) add(h *half) *sighting {
	n := y.count + 1
	s := &y.ring[n%historySize]
	y.count, h.sighted, s.before = n, uint32(n), h.sighted
	return s
}

// set takes a packet that h has counted, as if it had no AETH and no mark.
func (s *sighting) set(h *half, p *brief.Frame) {
	s.time, s.frame, s.ordinal, s.payload = p.Time, p.ID, uint32(h.frames), uint32(h.payload)
	s.half, s.psn, s.ipID, s.size = h.id, p.PSN, p.IPID, p.Size
	s.path, s.flags, s.opcode, s.syndrome = h.path, sightFlags(p.Flags&decode.AckRequest), p.Opcode, 0
}

// age is how many sightings followed the one with that number.
func (y *history) age(n uint32) uint64 { return uint64(uint32(y.count) - n) }

// holds reports whether that sighting was made, and is not yet overwritten.
func (y *history) holds(n uint32) bool { return y.age(n) < min(y.count, historySize) }

// find returns the half's latest packet with that PSN for which match holds, or nil.
func (y *history) find(h *half, psn bth.PSN, match func(*sighting) bool) *sighting {
	y.steps, y.searched = min(y.steps+y.count-y.searched, historySize), y.count
	n := h.sighted
	for unindexed := min(y.count-y.indexed, historySize); y.age(n) < unindexed; y.steps-- {
		s := &y.ring[n%historySize]
		if y.steps == 0 {
			y.index(unindexed)
			break
		} else if s.half != h.id {
			return nil // the numbers have come round since its last packet
		} else if s.psn == psn && match(s) {
			return s
		}
		n = s.before
	}
	if !y.holds(n) {
		return nil
	}
	n = *y.bucket(h.id, psn)
	for left := maxChain; left > 0 && y.holds(n); left-- {
		s := &y.ring[n%historySize]
		if s.half == h.id && s.psn == psn && match(s) {
			return s
		}
		n -= uint32(s.earlier)
	}
	return nil
}

// index puts that many of the latest sightings in their buckets.
func (y *history) index(sightings uint64) {
	for n, last := uint32(y.count-sightings), uint32(y.count); n != last; {
		n++
		s := &y.ring[n%historySize]
		head := y.bucket(s.half, s.psn)
		s.earlier, *head = uint16(min(n-*head, historySize)), n
	}
	y.indexed = y.count
}

// bucket keeps a half's successive PSNs side by side, where they share cache lines.
func (y *history) bucket(half uint32, psn bth.PSN) *uint32 {
	const spread = 0x9e3779b1
	return &y.heads[(half*spread>>8+uint32(psn))%historySize]
}

// latest returns the half's latest request or READ data, as kind says, with that PSN.
func (y *history) latest(h *half, psn bth.PSN, kind traitFlags) *sighting {
	return y.find(h, psn, func(s *sighting) bool { return traits[s.opcode].is(kind) })
}
