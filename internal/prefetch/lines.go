//go:build amd64 || arm64

package prefetch

import "unsafe"

// Sizes and counts are above 0.

//go:noescape
func read(start unsafe.Pointer, size uintptr)

//go:noescape
func each(pointers unsafe.Pointer, count int, offset uintptr)

//go:noescape
func twoLines(pointers unsafe.Pointer)

//go:noescape
func readGroup(start unsafe.Pointer, offset uintptr)

//go:noescape
func writeGroup(start unsafe.Pointer, offset uintptr)
