// Package pfc decodes and encodes Ethernet flow control: IEEE 802.1Qbb
// priority flow control and IEEE 802.3x pause.
package pfc

import "time"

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

const bitsPerQuantum = 512

// Duration returns how long quanta last on a link of the given speed, which must be positive.
func Duration(quanta uint64, bitsPerSecond uint64) time.Duration {
	return time.Duration(float64(quanta)*bitsPerQuantum*1e9/float64(bitsPerSecond) + 0.5)
}
