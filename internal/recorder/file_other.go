//go:build !linux

package recorder

func (*file) reserve(int) {}
