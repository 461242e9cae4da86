//go:build !amd64 && !arm64

package prefetch

import "unsafe"

func read(unsafe.Pointer, uintptr)       {}
func each(unsafe.Pointer, int, uintptr)  {}
func twoLines(unsafe.Pointer)            {}
func readGroup(unsafe.Pointer, uintptr)  {}
func writeGroup(unsafe.Pointer, uintptr) {}
