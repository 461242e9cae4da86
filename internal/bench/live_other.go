//go:build !linux

package main

func liveCapture(b *bench) {
	b.heading("Live capture")
	b.note("not measured", "it needs Linux")
}
