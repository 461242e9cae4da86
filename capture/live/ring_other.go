//go:build !linux

package live

import "github.com/roce-pcap/roce-pcap/internal/sniffer"

func mayCapture() bool { return false }

func forgetUsersDrivers() {}

func surveyVerbs(string) sniffer.Reply { return sniffer.Reply{} }

func openVerbs(target, Options, *notices) (backend, error) { return nil, errFilesOnly }

func openRing(string, Options, *notices) (backend, error) { return nil, errFilesOnly }
