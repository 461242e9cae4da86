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

// appendRecord adds the next frame, as a field at a time: a copy of the whole would wait for them.
func (f *file) appendRecord(records []Record, data []byte, time int64, length uint32, index uint16, link LinkType) []Record {
	f.lastID++
	records = records[:len(records)+1]
	r := &records[len(records)-1]
	r.Data, r.Time, r.ID, r.Length, r.Interface, r.LinkType, r.Direction = data, time, f.lastID, length, index, link, 0
	return records
}

// appendPcapRecords takes the usual records that are whole in the buffer, and leaves any other to Next.
func (f *file) appendPcapRecords(records []Record, most int) []Record {
	buffer, pos, had := f.buffer[:f.end], f.pos, len(records)
	for most = min(most, cap(records)); len(records) < most && pos+pcapRecordSize <= len(buffer); {
		header := (*[pcapRecordSize]byte)(buffer[pos:])
		captured, length := binary.LittleEndian.Uint32(header[8:]), binary.LittleEndian.Uint32(header[12:])
		end := pos + pcapRecordSize + int(captured)
		if captured-1 >= min(length, MaxFrameSize) || end > len(buffer) {
			break
		}
		time := int64(binary.LittleEndian.Uint32(header[:]))*1e9 + int64(binary.LittleEndian.Uint32(header[4:]))*f.pcap.tick
		records, pos = f.appendRecord(records, buffer[pos+pcapRecordSize:end:end], time, length, f.record.Interface, f.record.LinkType), end
	}
	f.pos, f.input.Frames = pos, f.input.Frames+uint64(len(records)-had)
	return records
}

// appendPackets is appendPcapRecords for little-endian packet blocks with no options and no FCS.
func (f *file) appendPackets(records []Record, most int) []Record {
	const headerSize = 8 + packetFields
	buffer, pos, had, ports := f.buffer[:f.end], f.pos, len(records), f.ng.ports
	for most = min(most, cap(records)); len(records) < most && pos+headerSize <= len(buffer) && f.ng.order == le; {
		header := (*[headerSize]byte)(buffer[pos:])
		field := func(i int) uint32 { return binary.LittleEndian.Uint32(header[4*i:]) }
		id, captured, length := field(2), field(5), field(6)
		size := blockOverhead + packetFields + padded(int(captured))
		if field(0) != blockPacket || field(1) != uint32(size) || captured > min(length, MaxFrameSize) || id >= uint32(len(ports)) ||
			pos+size > len(buffer) || binary.LittleEndian.Uint32(buffer[pos+size-4:]) != uint32(size) || ports[id].fcs != 0 {
			break
		}
		port, end := &ports[id], pos+headerSize+int(captured)
		f.record.Time = port.clock.nanoseconds(uint64(field(3))<<32 | uint64(field(4)))
		records, pos = f.appendRecord(records, buffer[pos+headerSize:end:end], f.record.Time, length, port.index, port.link), pos+size
	}
	f.pos, f.input.Frames = pos, f.input.Frames+uint64(len(records)-had)
	return records
}
