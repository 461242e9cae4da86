package bth

import (
	"encoding/binary"
	"hash/crc32"
)

const (
	grhSize = 40

	// hash/crc32 uses carry-less multiplication only on runs of at least
	// crcMinRun bytes in steps of crcStep, and a slow table for what is left.
	crcMinRun = 64
	crcStep   = 16
)

// ICRC computes invariant CRCs (IBA volume 1, 7.8.1 and A17.3.3). It holds
// scratch space so as not to allocate. The zero value is ready to use.
type ICRC struct{ scratch []byte }

// Sum returns the ICRC of packet, which runs from the IP header or GRH to the
// end of the padding and has a whole BTH at offset. On the wire it is little-endian.
func (c *ICRC) Sum(packet []byte, offset int) uint32 {
	// The headers are copied, to mask what may change on the way. The copy takes
	// enough of the payload to leave a fast run, and is padded in front to be one.
	copied := offset + Size
	if rest := len(packet) - copied; rest < crcMinRun {
		copied += rest
	} else {
		copied += rest % crcStep
	}
	size := max((4+copied+crcStep-1)&^(crcStep-1), crcMinRun)
	if size > len(c.scratch) {
		c.scratch = make([]byte, 2*size)
	}
	run := c.scratch[:size]
	start := size - copied
	// The sum starts with a register of ones and eight bytes of ones. Four of
	// those clear the register, and zeros ahead of the other four leave it clear.
	clear(run[:start])
	binary.LittleEndian.PutUint32(run[start-4:], 0xffffffff)
	copy(run[start:], packet)
	maskVariant(run[start:], offset)
	sum := crc32.Update(0xffffffff, crc32.IEEETable, run)
	if copied < len(packet) {
		sum = crc32.Update(sum, crc32.IEEETable, packet[copied:])
	}
	return sum
}

// Append appends the ICRC to frame, whose IP header or GRH starts at network
// and whose BTH starts at transport.
func (c *ICRC) Append(frame []byte, network, transport int) []byte {
	return binary.LittleEndian.AppendUint32(frame, c.Sum(frame[network:], transport-network))
}

// maskVariant sets to ones the fields that switches and routers may rewrite.
func maskVariant(packet []byte, offset int) {
	ipv4 := packet[0]>>4 == 4
	if ipv4 {
		packet[1], packet[8], packet[10], packet[11] = 0xff, 0xff, 0xff, 0xff // ToS, TTL, checksum
	} else {
		packet[0] |= 0x0f
		packet[1], packet[2], packet[3], packet[7] = 0xff, 0xff, 0xff, 0xff // class, flow label, hop limit
	}
	if ipv4 || offset > grhSize {
		packet[offset-2], packet[offset-1] = 0xff, 0xff // UDP checksum
	}
	packet[offset+4] = 0xff // FECN, BECN and reserved bits
}
