package bth

import (
	"fmt"
	"time"
)

// Syndrome is the first byte of an AETH (IBA volume 1, 9.7.5.2.4).
type Syndrome uint8

// The NAK syndromes. All but NAKSequence put the queue pair in its error state.
const (
	NAKSequence Syndrome = 0x60 + iota
	NAKInvalidRequest
	NAKRemoteAccess
	NAKRemoteOperation
	NAKInvalidRDRequest
)

const syndromeKind = 0xe0

// IsACK reports whether s is a positive acknowledgement.
func (s Syndrome) IsACK() bool { return s&syndromeKind == 0x00 }

// IsRNR reports whether s is a receiver-not-ready NAK.
func (s Syndrome) IsRNR() bool { return s&syndromeKind == 0x20 }

// IsFatal reports whether s is a NAK that no retry can mend.
func (s Syndrome) IsFatal() bool { return s&syndromeKind == 0x60 && s != NAKSequence }

// RNRWait returns how long an RNR NAK tells the requester to wait.
func (s Syndrome) RNRWait() time.Duration {
	// Codes step through 10 us x 1, 2, 3, 4, 6, 8, 12 and so on; 0 follows 31.
	code := int(s &^ syndromeKind)
	switch code {
	case 0:
		code = 32
	case 1:
		return 10 * time.Microsecond
	}
	return time.Duration(2+code%2) << (code/2 - 1) * 10 * time.Microsecond
}

// String returns a description such as "ACK" or "NAK (PSN sequence error)".
func (s Syndrome) String() string {
	switch {
	case s.IsACK():
		return "ACK"
	case s.IsRNR():
		return "RNR NAK"
	case s >= NAKSequence && s <= NAKInvalidRDRequest:
		return "NAK (" + [...]string{
			"PSN sequence error", "invalid request", "remote access error",
			"remote operational error", "invalid RD request",
		}[s-NAKSequence] + ")"
	case s.IsFatal():
		return fmt.Sprintf("NAK (code %d)", uint8(s&^syndromeKind))
	}
	return fmt.Sprintf("syndrome 0x%02x", uint8(s))
}
