//go:build !linux

package main

func liveCapture(b *bench) error {
	b.heading("Live capture")
	b.note("not measured", "it needs Linux")
	return nil
}
