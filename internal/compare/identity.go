package compare

import (
	"encoding/binary"
	"math/bits"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/decode"
	"github.com/roce-pcap/roce-pcap/decode/bth"
	"github.com/roce-pcap/roce-pcap/internal/hashing"
)

// A transmission's identity is a 64-bit hash of what the path leaves alone.
// MACs, tags, the VNI, TTL, markings and length are results, so they stay out.
// The hash has no seed: every point must pick the same sample.

// Odd constants with evenly spread bits: the fractions of the square roots of 2, 3, 5 and 7.
const (
	salt0 = 0x6a09e667f3bcc909
	salt1 = 0xbb67ae8584caa73b
	salt2 = 0x3c6ef372fe94f82b
	salt3 = 0xa54ff53a5f1d36f1
)

// halfID identifies half a connection: the packets from one host to one queue pair. It is never 0.
func halfID(src, dst *decode.Addr, qp uint32) uint64 {
	from := hashing.Mix(word(src[:8])^salt0, word(src[8:])^salt1)
	to := hashing.Mix(word(dst[:8])^salt2, word(dst[8:])^salt3)
	return hashing.Mix(from^bits.RotateLeft64(to, 1), uint64(qp)^salt1) | 1
}

func word(b []byte) uint64 { return binary.LittleEndian.Uint64(b) }

// identity leaves the AETH out if some point's snap length cut it off.
func identity(half uint64, p *decode.Packet, withAETH bool) uint64 {
	if withAETH && p.Has(decode.HasAETH) {
		half ^= hashing.Mix(uint64(p.MSN)<<8|uint64(p.Syndrome)^salt2, salt1)
	}
	header := uint64(p.PSN)<<24 | uint64(p.Opcode)<<16 | uint64(p.IPID)
	return hashing.Mix(hashing.Mix(half^salt3, header^salt0), salt2)
}

// hosts is an ordered pair of hosts.
type hosts struct{ src, dst decode.Addr }

func (h hosts) reverse() hosts { return hosts{h.dst, h.src} }

func (h hosts) route() analyze.Route { return analyze.Route{Src: h.src.IP(), Dst: h.dst.IP()} }

// class sorts packets by what can prove their delivery.
type class uint8

const (
	request  class = iota // reliable, so a response acknowledges it
	readData              // the requester retries if it is lost
	datagram              // unreliable data
	acknowledgement
	notification
	management
	classes
)

func classOf(p *decode.Packet) class {
	c := opcodeClasses[p.Opcode]
	if c == datagram && p.IsManagement() {
		return management
	}
	return c
}

// opcodeClasses is never written.
var opcodeClasses = func() (table [256]class) {
	for opcode := range table {
		table[opcode] = opcodeClass(bth.Opcode(opcode))
	}
	return table
}()

func opcodeClass(opcode bth.Opcode) class {
	transport, operation := opcode.Transport(), opcode.Operation()
	switch {
	case opcode == bth.CNP:
		return notification
	case transport == bth.UD:
		return datagram
	case operation == bth.Acknowledge || operation == bth.AtomicAcknowledge:
		return acknowledgement
	case transport != bth.RC && transport != bth.XRC:
		return datagram
	case opcode.IsResponse():
		return readData
	}
	return request
}

// sequenced reports whether packets of the class are resent under the same PSN.
func (c class) sequenced() bool { return c <= readData }

func (c class) role() analyze.Role {
	switch c {
	case acknowledgement:
		return analyze.RoleACK
	case notification:
		return analyze.RoleCNP
	case management:
		return analyze.RoleCM
	}
	return analyze.RoleData
}
