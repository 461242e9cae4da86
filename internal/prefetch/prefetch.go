// Package prefetch asks the processor for memory that will be needed soon. Reading it
// early would do too, but a read must finish before what follows it can.
// It never changes a result, and does nothing on processors other than x86-64 and Arm64.
package prefetch

import "unsafe"

// LineSize is the bytes that a processor fetches at a time, or a part of them.
const LineSize = 64

// Slice asks for the elements of s.
func Slice[T any](s []T) {
	if len(s) > 0 {
		read(unsafe.Pointer(&s[0]), uintptr(len(s))*unsafe.Sizeof(s[0]))
	}
}

// Each asks for the cache line that lies offset bytes past each pointer. Any may be nil.
func Each[T any](pointers []*T, offset uintptr) {
	if len(pointers) > 0 {
		each(unsafe.Pointer(&pointers[0]), len(pointers), offset)
	}
}

// Group is how many pointers or lines the functions below take. A fixed number needs no loop, whose end would be mispredicted.
const Group = 16

// TwoLines asks for the first two cache lines behind each pointer. Any may be nil.
func TwoLines[T any](pointers *[Group]*T) { twoLines(unsafe.Pointer(pointers)) }

// Ahead asks for a group of lines, from that many elements past p. They need not exist.
func Ahead[T any](p *T, elements uintptr) { readGroup(unsafe.Pointer(p), elements*unsafe.Sizeof(*p)) }

// AheadToWrite is Ahead for lines that will be written, which it takes from any core that has a copy.
func AheadToWrite[T any](p *T, elements uintptr) {
	writeGroup(unsafe.Pointer(p), elements*unsafe.Sizeof(*p))
}
