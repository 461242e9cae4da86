//go:build !amd64 && !arm64

package prefetch

import "unsafe"

func read(unsafe.Pointer, uintptr)      {}
func each(unsafe.Pointer, int, uintptr) {}
