package capture

import (
	"encoding/binary"
	"math/bits"
)

// byteOrder reads a file's integers. Unlike binary.ByteOrder it is inlined.
type byteOrder bool

const le, be byteOrder = false, true

func (big byteOrder) Uint16(b []byte) uint16 {
	v := binary.LittleEndian.Uint16(b)
	if big {
		return bits.ReverseBytes16(v)
	}
	return v
}

func (big byteOrder) Uint32(b []byte) uint32 {
	v := binary.LittleEndian.Uint32(b)
	if big {
		return bits.ReverseBytes32(v)
	}
	return v
}

func (big byteOrder) Uint64(b []byte) uint64 {
	v := binary.LittleEndian.Uint64(b)
	if big {
		return bits.ReverseBytes64(v)
	}
	return v
}
