// Package span lets a file reader hand over many frames at once, by saying where they lie in its buffer.
package span

import "math"

// Span is one frame of a buffer.
type Span struct {
	Time    int64 // nanoseconds since 1970
	At      uint32
	Lengths Lengths
}

// In returns the frame's captured bytes.
func (s *Span) In(buffer []byte) []byte {
	end := s.At + s.Lengths.Captured()
	return buffer[s.At:end:end]
}

// Lengths holds how many bytes of a frame were captured, and how many were on the wire.
type Lengths uint32

// LengthsOf returns false unless some bytes were captured, of a frame that had at least those and is below 64 KiB.
func LengthsOf(captured, wire uint32) (Lengths, bool) {
	return Lengths(captured | wire<<16), captured-1 < wire && wire <= math.MaxUint16
}

// Captured returns the bytes in the buffer.
func (l Lengths) Captured() uint32 { return uint32(uint16(l)) }

// Wire returns the bytes on the wire.
func (l Lengths) Wire() uint32 { return uint32(l >> 16) }
