package capture

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/roce-pcap/roce-pcap/internal/span"
)

// Buffered is Next for the frames that are already in the buffer, as many as fit in spans,
// and several times as fast. It leaves anything unusual to Next, so it may find none.
// It sets run to describe them all: its Data is the buffer, and IDs count up from its ID.
// They are valid until the next call of either method. Package brief looks for this one.
func (f *file) Buffered(spans []span.Span, run *Record) (n int) {
	return f.bufferedBefore(spans, run, math.MaxInt64)
}

// Buffered is that of a file, while only one covers the present moment.
func (m *merge) Buffered(spans []span.Span, run *Record) (n int) {
	if !m.given || len(m.ready) != 1 || len(m.stale) > 0 {
		return 0
	} else if len(m.waiting) > 0 {
		return m.ready[0].bufferedBefore(spans, run, m.waiting[0].time)
	}
	return m.ready[0].Buffered(spans, run)
}

// bufferedBefore stops at a frame of that time or later, unless the time is the last of all.
func (f *file) bufferedBefore(spans []span.Span, run *Record, time int64) (n int) {
	buffer, end, header := f.buffer[:f.end], f.pos, pcapRecordSize
	if f.ng != nil {
		n, end = f.packetSpans(spans, buffer)
		header = packetHeaderSize
	} else if f.pcap.usual {
		n, end = pcapSpans(spans, buffer, f.pos, f.pcap.tick)
	}
	if time != math.MaxInt64 {
		if late := slices.IndexFunc(spans[:n], func(s span.Span) bool { return s.Time >= time }); late >= 0 {
			n, end = late, int(spans[late].At)-header
		}
	}
	if n == 0 {
		return 0
	}
	*run = f.record
	run.Data, run.ID, f.record.Time = buffer, f.lastID+1, spans[n-1].Time
	f.pos, f.lastID = end, f.lastID+FrameID(n)
	f.input.Frames += uint64(n)
	return n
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

// packetHeaderSize is the bytes of a packet block ahead of the frame.
const packetHeaderSize = 8 + packetFields

// packetSpans takes little-endian packet blocks with no options and no FCS, for as long as they are of one interface.
func (f *file) packetSpans(spans []span.Span, buffer []byte) (n, pos int) {
	if pos = f.pos; f.ng.order != le || pos+packetHeaderSize > len(buffer) {
		return 0, pos
	}
	id := binary.LittleEndian.Uint32(buffer[pos+8:])
	if id >= uint32(len(f.ng.ports)) || f.ng.ports[id].fcs != 0 {
		return 0, pos
	}
	port := &f.ng.ports[id]
	for ; n < len(spans) && pos+packetHeaderSize <= len(buffer); n++ {
		header := (*[packetHeaderSize]byte)(buffer[pos:])
		field := func(i int) uint32 { return binary.LittleEndian.Uint32(header[4*i:]) }
		lengths, ok := span.LengthsOf(field(5), field(6))
		size := blockOverhead + packetFields + padded(int(lengths.Captured()))
		if !ok || field(0) != blockPacket || field(1) != uint32(size) || field(2) != id ||
			pos+size > len(buffer) || binary.LittleEndian.Uint32(buffer[pos+size-4:]) != uint32(size) {
			break
		}
		time := port.clock.nanoseconds(uint64(field(3))<<32 | uint64(field(4)))
		spans[n], pos = span.Span{Time: time, At: uint32(pos + packetHeaderSize), Lengths: lengths}, pos+size
	}
	if n > 0 {
		f.record.Interface, f.record.LinkType, f.record.Direction = port.index, port.link, 0
	}
	return n, pos
}
