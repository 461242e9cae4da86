package capture

import (
	"encoding/binary"

	"github.com/roce-pcap/roce-pcap/internal/span"
)

// Buffered is Next for the frames that are already in the buffer, as many as fit in spans,
// and several times as fast. It leaves anything unusual to Next, so it may find none.
// The record describes them all: its Data is the buffer, and IDs count up from its ID.
// They are valid until the next call of either method. Package brief looks for this one.
func (f *file) Buffered(spans []span.Span) (n int, all Record) {
	if f.pcap.usual {
		n, f.pos = pcapSpans(spans, f.buffer[:f.end], f.pos, f.pcap.tick)
	}
	all = f.record
	all.Data, all.ID = f.buffer[:f.end], f.lastID+1
	f.lastID += FrameID(n)
	f.input.Frames += uint64(n)
	return n, all
}

func pcapSpans(spans []span.Span, buffer []byte, pos int, tick int64) (n, end int) {
	for n := range spans {
		start := pos + pcapRecordSize
		if start > len(buffer) {
			return n, pos
		}
		header := (*[pcapRecordSize]byte)(buffer[pos:start])
		captured := binary.LittleEndian.Uint32(header[8:])
		lengths, ok := span.LengthsOf(captured, binary.LittleEndian.Uint32(header[12:]))
		if !ok || start+int(captured) > len(buffer) {
			return n, pos
		}
		time := int64(binary.LittleEndian.Uint32(header[:]))*1e9 + int64(binary.LittleEndian.Uint32(header[4:]))*tick
		spans[n], pos = span.Span{Time: time, At: uint32(start), Lengths: lengths}, start+int(captured)
	}
	return len(spans), pos
}
