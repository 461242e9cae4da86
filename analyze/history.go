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
// A search walks back through its half's own sightings, which costs a packet no wait for memory.
// Only when searches take more steps than packets pass are the sightings indexed by PSN.
type history struct {
	count    uint64 // the number of the latest sighting
	indexed  uint64 // the count when the index was last brought up to date
	searched uint64 // the count at the latest search
	steps    uint64 // that walks may still take

	heads [historySize]link // by bucket, its latest indexed sighting
	ring  [historySize]sighting
}

// link is the low bits of a sighting's number. A very old one can pass for a recent sighting,
// which costs a search some steps, but cannot mislead it: that is then another half's, or one that it has tried.
type link uint16

// trail is two links of a half, the newer in the low bits. With both, a walk waits for two sightings at a time.
type trail uint32

func (t trail) then(number uint64) trail { return t<<16 | trail(link(number)) }
func (t trail) newer() link              { return link(t) }
func (t trail) older() link              { return link(t >> 16) }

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
	before   trail  // its half's sightings before it
	ordinal  uint32 // how many packets its half had carried, itself included
	payload  uint32 // and how many bytes of payload, modulo 2^32
	ipID     uint16
	size     uint16
	path     uint16 // differs between copies taken at two places
	earlier  link   // the sighting before it in its bucket, once it is indexed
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
	y.count, s.before = n, h.sighted
	h.sighted = h.sighted.then(n)
	return s
}

// set takes a packet that h has counted, as if it had no AETH and no mark.
func (s *sighting) set(h *half, p *brief.Frame) {
	s.time, s.frame, s.ordinal, s.payload = p.Time, p.ID, uint32(h.frames), uint32(h.payload)
	s.half, s.psn, s.ipID, s.size = h.id, p.PSN, p.IPID, p.Size
	s.path, s.flags, s.opcode, s.syndrome = h.path, sightFlags(p.Flags&decode.AckRequest), p.Opcode, 0
}

// age is how many sightings followed one.
func (y *history) age(l link) uint64 { return uint64(link(y.count) - l) }

// find returns the half's latest packet with that PSN for which match holds, or nil.
func (y *history) find(h *half, psn bth.PSN, match func(*sighting) bool) *sighting {
	y.steps, y.searched = min(y.steps+y.count-y.searched, historySize), y.count
	unindexed := min(y.count-y.indexed, historySize)
	for at, next := h.sighted.newer(), h.sighted.older(); ; y.steps-- {
		s := &y.ring[at%historySize]
		switch {
		case y.age(at) >= historySize || s.half != h.id:
			return nil
		case y.age(at) >= unindexed:
			return y.lookUp(h, psn, match)
		case y.steps == 0:
			y.index(unindexed)
			return y.lookUp(h, psn, match)
		case s.psn == psn && match(s):
			return s
		}
		at, next = next, s.before.older()
	}
}

// lookUp is find among the indexed sightings.
func (y *history) lookUp(h *half, psn bth.PSN, match func(*sighting) bool) *sighting {
	at := *y.bucket(h.id, psn)
	for left := maxChain; left > 0 && y.age(at) < historySize; left-- {
		s := &y.ring[at%historySize]
		if s.half == h.id && s.psn == psn && match(s) {
			return s
		}
		at = s.earlier
	}
	return nil
}

// index puts that many of the latest sightings in their buckets.
func (y *history) index(sightings uint64) {
	for at, last := link(y.count-sightings), link(y.count); at != last; {
		at++
		s := &y.ring[at%historySize]
		head := y.bucket(s.half, s.psn)
		s.earlier, *head = *head, at
	}
	y.indexed = y.count
}

// bucket keeps a half's successive PSNs side by side, where they share cache lines.
func (y *history) bucket(half uint32, psn bth.PSN) *link {
	const spread = 0x9e3779b1
	return &y.heads[(half*spread>>8+uint32(psn))%historySize]
}

// latest returns the half's latest request or READ data, as kind says, with that PSN.
func (y *history) latest(h *half, psn bth.PSN, kind traitFlags) *sighting {
	return y.find(h, psn, func(s *sighting) bool { return traits[s.opcode].is(kind) })
}
