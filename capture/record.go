// Package capture reads and writes packet captures.
package capture

import (
	"errors"
	"net/netip"
)

// LinkType is a pcap link-layer header type.
type LinkType uint16

// LinkEthernet is the link type of Ethernet frames.
const LinkEthernet LinkType = 1

// FrameID names one record: the input that holds it and its number there.
// The zero value names no frame.
type FrameID uint64

const frameNumberBits = 44

// NewFrameID returns the ID of frame number in the input with that index.
func NewFrameID(input int, number uint64) FrameID {
	return FrameID(uint64(input)<<frameNumberBits | number)
}

// Input returns the frame's index into [Source.Inputs].
func (id FrameID) Input() int { return int(id >> frameNumberBits) }

// Number returns the frame's number in its input, from 1, as Wireshark shows it.
func (id FrameID) Number() uint64 { return uint64(id) & (1<<frameNumberBits - 1) }

// Record is one captured frame.
type Record struct {
	Data      []byte // the captured bytes, owned by the Source
	Time      int64  // nanoseconds since 1970
	ID        FrameID
	Length    uint32 // bytes on the wire, at least len(Data); both leave out an FCS that the file declares
	Interface uint16 // index into the input's Interfaces
	LinkType  LinkType
	Direction Direction
}

// Direction says which way a frame crossed the capturing interface. It is zero if not recorded.
type Direction uint8

// The directions, valued as in pcapng's epb_flags.
const (
	Inbound Direction = 1 + iota
	Outbound
)

// ErrIdle is returned by a [Source] on a device or pipe that has had no frame for a moment.
// The caller may catch up on other work and call Next again.
var ErrIdle = errors.New("no frame yet")

// A Source yields the frames seen at one capture point.
type Source interface {
	// Next returns the next frame, which is valid until the following call.
	// It returns io.EOF at the end, also where damage ended an input early.
	Next() (*Record, error)
	// Inputs describes what has been read so far. It must not run beside Next.
	Inputs() []Input
	Close() error
}

// Input describes one file or device behind a [Source].
type Input struct {
	Name        string      `json:"name"`
	Format      string      `json:"format"`                // "pcap", "pcapng" or "live"
	Compression string      `json:"compression,omitempty"` // "gzip" or "zstd"
	Frames      uint64      `json:"frames"`
	Interfaces  []Interface `json:"interfaces"`
	// Dropped counts the frames that the capturing program says it lost; nil if it does not say.
	Dropped *uint64 `json:"dropped"`
	// Damage is set if reading stopped before the end.
	Damage *Damage `json:"damage,omitempty"`
	// Attachments holds the named data that a [Writer] stored beside the frames.
	Attachments map[string][]byte `json:"-"`
}

// Interface describes where some of an input's frames were captured.
type Interface struct {
	Name       string   `json:"name,omitempty"`
	LinkType   LinkType `json:"link_type"`
	SnapLength uint32   `json:"snap_length"` // 0 if there was no limit
	// Resolution is the unit of the timestamps in nanoseconds, at least 1.
	Resolution int64 `json:"resolution_ns"`
	// Speed is the link's rate in bits per second; 0 if not recorded.
	Speed uint64 `json:"speed_bps,omitempty"`
	// Addresses are those of the capturing host, if recorded.
	Addresses []netip.Addr `json:"addresses,omitempty"`
}

// Damage says where and why an input stopped being readable.
type Damage struct {
	Frame  uint64 `json:"frame"`  // the first frame that could not be read
	Offset int64  `json:"offset"` // in bytes, after decompression
	Cause  string `json:"cause"`
	// CutShort says that the file merely ends inside a record that looks sound, as when the capture is killed.
	CutShort bool `json:"cut_short"`
}
