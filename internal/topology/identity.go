package topology

import (
	"encoding/binary"
	"math/bits"

	"github.com/roce-pcap/roce-pcap/decode"
	"github.com/roce-pcap/roce-pcap/internal/hashing"
)

// The hashes have no seed, since every point must pick the same sample. These are odd
// constants with evenly spread bits: the fractions of the square roots of 2, 3, 5 and 7.
const (
	salt0 = 0x6a09e667f3bcc909
	salt1 = 0xbb67ae8584caa73b
	salt2 = 0x3c6ef372fe94f82b
	salt3 = 0xa54ff53a5f1d36f1
)

// HalfID identifies half a connection: the packets from one host to one queue pair. It is never 0.
func HalfID(src, dst *decode.Addr, qp uint32) uint64 {
	from := hashing.Mix(word(src[:8])^salt0, word(src[8:])^salt1)
	to := hashing.Mix(word(dst[:8])^salt2, word(dst[8:])^salt3)
	return hashing.Mix(from^bits.RotateLeft64(to, 1), uint64(qp)^salt1) | 1
}

func word(b []byte) uint64 { return binary.LittleEndian.Uint64(b) }

// Identity is a hash of what the path leaves alone in a packet of that half. MACs, tags, the VNI, TTL,
// markings and length are results, so they stay out. So may the AETH, if some snap length cuts it off.
func Identity(half uint64, p *decode.Packet, withAETH bool) uint64 {
	if withAETH && p.Has(decode.HasAETH) {
		half ^= hashing.Mix(uint64(p.MSN)<<8|uint64(p.Syndrome)^salt2, salt1)
	}
	header := uint64(p.PSN)<<24 | uint64(p.Opcode)<<16 | uint64(p.IPID)
	return hashing.Mix(hashing.Mix(half^salt3, header^salt0), salt2)
}
