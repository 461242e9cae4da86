//go:build !linux

package live

func mayCapture() bool { return false }

func openRing(string, Options, *notices) (backend, error) { return nil, errFilesOnly }
