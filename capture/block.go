package capture

import (
	"encoding/binary"
	"errors"
)

// ReadBlock appends up to most records, whose data is in the buffer that it returns. That buffer is the
// caller's until it is passed in again, and the first may be nil. There may be records also with an error.
// Package pipeline looks for this method, which reads once and copies no frame.
func (f *file) ReadBlock(records []Record, buffer []byte, most int) ([]Record, []byte, error) {
	own := f.swap(buffer, bufferSize)
	f.borrowed = true
	record, err := f.Next() // the one call that may read
	for f.full = true; err == nil; record, err = f.Next() {
		if records = append(records, *record); f.ng != nil {
			records = f.appendPackets(records, most)
		} else if f.pcap.usual {
			records = f.appendPcapRecords(records, most)
		}
		if len(records) == most {
			break
		}
	}
	if errors.Is(err, errFull) {
		err = nil
	}
	f.borrowed, f.full = false, false
	return records, f.swap(own, 0), err
}

// appendPcapRecords takes the usual records that are whole in the buffer, and leaves any other to Next.
func (f *file) appendPcapRecords(records []Record, most int) []Record {
	room, rest, n := records[len(records):min(most, cap(records))], f.unread(), 0
	for ; n < len(room) && len(rest) > pcapRecordSize; n++ {
		captured, length := uint(binary.LittleEndian.Uint32(rest[8:12])), binary.LittleEndian.Uint32(rest[12:16])
		end := pcapRecordSize + captured
		if captured-1 >= uint(min(length, MaxFrameSize)) || end >= uint(len(rest)) {
			break
		}
		r := &room[n] // filled a field at a time: a copy of the whole would wait for them
		r.Time = int64(binary.LittleEndian.Uint32(rest[:4]))*1e9 + int64(binary.LittleEndian.Uint32(rest[4:8]))*f.pcap.tick
		r.ID, r.Length, r.Interface, r.LinkType, r.Direction = f.lastID+FrameID(n)+1, length, f.record.Interface, f.record.LinkType, 0
		r.Data, rest = rest[pcapRecordSize:end:end], rest[end:]
	}
	return f.took(records, n, rest)
}

// appendPackets is appendPcapRecords for little-endian packet blocks with no options and no FCS.
func (f *file) appendPackets(records []Record, most int) []Record {
	const headerSize = 8 + packetFields
	room, rest, n, ports := records[len(records):min(most, cap(records))], f.unread(), 0, f.ng.ports
	for ; n < len(room) && len(rest) > headerSize && f.ng.order == le; n++ {
		field := func(i int) uint32 { return binary.LittleEndian.Uint32(rest[4*i : 4*i+4]) }
		id, captured, length := uint(field(2)), field(5), field(6)
		size := blockOverhead + packetFields + padded(int(captured))
		if field(0) != blockPacket || field(1) != uint32(size) || captured > min(length, MaxFrameSize) || id >= uint(len(ports)) ||
			size >= len(rest) || binary.LittleEndian.Uint32(rest[size-4:size]) != uint32(size) || ports[id].fcs != 0 {
			break
		}
		r, port := &room[n], &ports[id]
		r.ID, r.Length, r.Interface, r.LinkType, r.Direction = f.lastID+FrameID(n)+1, length, port.index, port.link, 0
		r.Time = port.clock.nanoseconds(uint64(field(3))<<32 | uint64(field(4)))
		r.Data, rest = rest[headerSize:headerSize+captured:headerSize+captured], rest[size:]
	}
	return f.took(records, n, rest)
}

// took moves past n more records, which leave rest unread.
func (f *file) took(records []Record, n int, rest []byte) []Record {
	records = records[:len(records)+n]
	f.pos, f.lastID, f.input.Frames = f.end-len(rest), f.lastID+FrameID(n), f.input.Frames+uint64(n)
	f.record.Time = records[len(records)-1].Time
	return records
}
