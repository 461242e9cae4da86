// Package cite names a frame that a tracker keeps as evidence.
package cite

import (
	"github.com/roce-pcap/roce-pcap/capture"
	"github.com/roce-pcap/roce-pcap/decode"
)

// Frame is a frame and when it passed. The zero value names none.
type Frame struct {
	ID   capture.FrameID
	Time int64
}

// Of returns the frame of p.
func Of(p *decode.Packet) Frame { return Frame{p.Frame, p.Time} }

// Before reports whether f names a frame, and other a later one or none.
func (f Frame) Before(other Frame) bool {
	return f.ID != 0 && (other.ID == 0 || f.Time < other.Time || f.Time == other.Time && f.ID < other.ID)
}
