// Package pfc decodes and encodes Ethernet flow control: IEEE 802.1Qbb
// priority flow control and IEEE 802.3x pause.
package pfc

import (
	"encoding/binary"
	"time"
)

// EtherType marks a MAC control frame (IEEE 802.3 clause 31.4.1.3).
const EtherType = 0x8808

// Priorities is the number of 802.1p priorities.
const Priorities = 8

// Opcode tells the MAC control frames apart (IEEE 802.3 Annex 31A).
type Opcode uint16

// The two flow control opcodes.
const (
	GlobalPause   Opcode = 0x0001
	PriorityPause Opcode = 0x0101
)

// Frame is the body of a flow control frame. A global pause is given as the
// same time on all eight priorities.
type Frame struct {
	Opcode  Opcode
	Enabled uint8              // bit p says that Quanta[p] counts
	Quanta  [Priorities]uint16 // zero with the bit set means resume (XON)
}

// Size returns the bytes in the body of a frame with opcode o, without
// padding; 0 if o is not flow control.
func (o Opcode) Size() int {
	switch o {
	case GlobalPause:
		return 4
	case PriorityPause:
		return 4 + 2*Priorities
	}
	return 0
}

// Decode overwrites f from the bytes after the EtherType, and reports whether
// they are a whole flow control frame. If not, only Opcode is set, if it was there.
func (f *Frame) Decode(data []byte) bool {
	*f = Frame{}
	if len(data) < 2 {
		return false
	}
	f.Opcode = Opcode(binary.BigEndian.Uint16(data))
	if size := f.Opcode.Size(); size == 0 || len(data) < size {
		return false
	}
	first, step := 2, 0
	f.Enabled = 0xff
	if f.Opcode == PriorityPause {
		f.Enabled, first, step = data[3], 4, 2
	}
	for priority := range f.Quanta {
		f.Quanta[priority] = binary.BigEndian.Uint16(data[first+step*priority:])
	}
	return true
}

// minBody is the padded size of a body in bytes: a 60-byte frame less its Ethernet header.
const minBody = 46

// Append appends the bytes that follow the EtherType, padded to the least
// frame size. A global pause takes its time from Quanta[0].
func (f *Frame) Append(b []byte) []byte {
	var body [minBody]byte
	binary.BigEndian.PutUint16(body[:], uint16(f.Opcode))
	if f.Opcode == GlobalPause {
		binary.BigEndian.PutUint16(body[2:], f.Quanta[0])
		return append(b, body[:]...)
	}
	body[3] = f.Enabled
	for priority, quanta := range f.Quanta {
		binary.BigEndian.PutUint16(body[4+2*priority:], quanta)
	}
	return append(b, body[:]...)
}

const bitsPerQuantum = 512

// Duration returns how long quanta last on a link of the given speed, which must be positive.
func Duration(quanta uint64, bitsPerSecond uint64) time.Duration {
	return time.Duration(float64(quanta)*bitsPerQuantum*1e9/float64(bitsPerSecond) + 0.5)
}
