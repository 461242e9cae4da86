package bth

import (
	"encoding/binary"
	"fmt"
	"math/bits"
)

// CMKind is the MAD attribute that names a connection manager message (IBA volume 1, 12.6).
type CMKind uint16

// The connection manager's messages.
const (
	CMRequest CMKind = 0x10 + iota
	CMReceipt
	CMReject
	CMReply
	CMReadyToUse
	CMDisconnectRequest
	CMDisconnectReply
	CMServiceRequest
	CMServiceReply
	CMLoadAlternatePath
	CMAlternatePathReply
)

// CM is a connection manager message. A field that its kind lacks is zero.
type CM struct {
	Kind CMKind
	// Truncated says that the capture ends before the last field read here.
	// The fields that it cut off are zero.
	Truncated bool

	LocalID, RemoteID uint32 // communication IDs, as the message's sender sees them

	// QP is the sender's queue pair in a request or reply, and the receiver's
	// in a disconnect request.
	QP uint32
	// StartPSN, in a request or reply, is where the message's receiver starts sending.
	StartPSN PSN

	ServiceID    uint64 // request
	PathMTU      int    // request, in bytes
	RetryCount   uint8  // request
	ACKTimeout   uint8  // request: n in 4.096 us x 2^n
	TrafficClass uint8  // request
	RejectReason uint16 // reject
}

// MADSize is the length in bytes of a management datagram, the payload of a send to queue pair 1.
const MADSize = 256

const (
	madHeaderSize  = 24
	madBaseVersion = 1
	madClassCM     = 0x07
	madCMVersion   = 2
	madMethodSend  = 0x03
	madAttribute   = 16 // offset
)

// Offsets from the start of the MAD (IBA volume 1, 12.6.5 to 12.6.11).
const (
	cmLocalID       = madHeaderSize
	cmRemoteID      = madHeaderSize + 4
	reqServiceID    = madHeaderSize + 8
	reqQP           = madHeaderSize + 32
	reqStartPSN     = madHeaderSize + 44
	reqRetryCount   = madHeaderSize + 47 // low three bits
	reqPathMTU      = madHeaderSize + 50 // high four bits
	reqTrafficClass = madHeaderSize + 92
	reqACKTimeout   = madHeaderSize + 95 // high five bits
	repQP           = madHeaderSize + 12
	repStartPSN     = madHeaderSize + 20
	rejReason       = madHeaderSize + 10
	dreqQP          = madHeaderSize + 8
)

// Decode overwrites m from a management datagram, which may be cut short. It
// returns how much of mad it needed: nothing after that, such as an
// application's private data, is read. Kind is 0 if mad is not a CM message.
func (m *CM) Decode(mad []byte) int {
	*m = CM{}
	if len(mad) < madAttribute+2 || mad[1] != madClassCM {
		return min(len(mad), madHeaderSize)
	}
	m.Kind = CMKind(binary.BigEndian.Uint16(mad[madAttribute:]))
	needed := madHeaderSize
	field := func(offset, size int) (value uint64) {
		if needed = max(needed, offset+size); offset+size > len(mad) {
			return 0
		}
		for _, b := range mad[offset : offset+size] {
			value = value<<8 | uint64(b)
		}
		return value
	}
	m.LocalID = uint32(field(cmLocalID, 4))
	if m.Kind.hasRemoteID() {
		m.RemoteID = uint32(field(cmRemoteID, 4))
	}
	switch m.Kind {
	case CMRequest:
		m.ServiceID = field(reqServiceID, 8)
		m.QP, m.StartPSN = uint32(field(reqQP, 3)), PSN(field(reqStartPSN, 3))
		m.RetryCount = uint8(field(reqRetryCount, 1) & 7)
		if code := field(reqPathMTU, 1) >> 4; code >= 1 && code <= 5 {
			m.PathMTU = 128 << code
		}
		m.TrafficClass, m.ACKTimeout = uint8(field(reqTrafficClass, 1)), uint8(field(reqACKTimeout, 1)>>3)
	case CMReply:
		m.QP, m.StartPSN = uint32(field(repQP, 3)), PSN(field(repStartPSN, 3))
	case CMReject:
		m.RejectReason = uint16(field(rejReason, 2))
	case CMDisconnectRequest:
		m.QP = uint32(field(dreqQP, 3))
	}
	m.Truncated = needed > len(mad)
	return min(needed, len(mad))
}

// Append appends m to b as a management datagram of [MADSize] bytes.
func (m *CM) Append(b []byte) []byte {
	mad := [MADSize]byte{madBaseVersion, madClassCM, madCMVersion, madMethodSend}
	put := func(offset, size int, value uint64) {
		for i := range size {
			mad[offset+i] = byte(value >> (8 * (size - 1 - i)))
		}
	}
	put(madAttribute, 2, uint64(m.Kind))
	put(cmLocalID, 4, uint64(m.LocalID))
	if m.Kind.hasRemoteID() {
		put(cmRemoteID, 4, uint64(m.RemoteID))
	}
	switch m.Kind {
	case CMRequest:
		put(reqServiceID, 8, m.ServiceID)
		put(reqQP, 3, uint64(m.QP))
		put(reqStartPSN, 3, uint64(m.StartPSN))
		mad[reqRetryCount], mad[reqPathMTU] = m.RetryCount&7, byte(bits.Len(uint(m.PathMTU>>8)))<<4
		mad[reqTrafficClass], mad[reqACKTimeout] = m.TrafficClass, m.ACKTimeout<<3
	case CMReply:
		put(repQP, 3, uint64(m.QP))
		put(repStartPSN, 3, uint64(m.StartPSN))
	case CMReject:
		put(rejReason, 2, uint64(m.RejectReason))
	case CMDisconnectRequest:
		put(dreqQP, 3, uint64(m.QP))
	}
	return append(b, mad[:]...)
}

// hasRemoteID is false for the messages that open an exchange or belong to no connection.
func (k CMKind) hasRemoteID() bool {
	return k != CMRequest && k != CMServiceRequest && k != CMServiceReply
}

// String returns the specification's abbreviation, such as "REQ".
func (k CMKind) String() string {
	if k < CMRequest || k > CMAlternatePathReply {
		return fmt.Sprintf("attribute 0x%04x", uint16(k))
	}
	return [...]string{"REQ", "MRA", "REJ", "REP", "RTU", "DREQ", "DREP", "SIDR_REQ", "SIDR_REP", "LAP", "APR"}[k-CMRequest]
}
