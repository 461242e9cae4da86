// Package hashing holds what the open-addressed connection tables of analyze and compare share.
package hashing

import "math/bits"

// Mix folds the 128-bit product of a and b into 64 bits.
func Mix(a, b uint64) uint64 {
	high, low := bits.Mul64(a, b)
	return high ^ low
}

// Room is the least number of slots for each of a table's entries. A small table is
// kept sparse, since each collision is a mispredicted branch; a large one is kept small.
func Room(entries int) int {
	const small = 1 << 12
	if entries < small {
		return 8
	}
	return 2
}
