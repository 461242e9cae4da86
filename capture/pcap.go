package capture

// The pcap format (draft-ietf-opsawg-pcap, sections 4 and 5).
const (
	pcapMicroseconds = 0xa1b2c3d4
	pcapNanoseconds  = 0xa1b23c4d
	pcapModified     = 0xa1b2cd34 // microseconds, and eight more bytes in each record header

	pcapHeaderSize = 24
	pcapRecordSize = 16
	pcapMajor      = 2
	pcapHasFCS     = 1 << 26 // in the link type field, whose top four bits then count 16-bit words
)

// pcapState is what a pcap file's header says about its records.
type pcapState struct {
	order      byteOrder
	recordSize int
	tick       int64  // nanoseconds
	fcs        uint32 // bytes
	usual      bool   // little-endian, with plain record headers and no FCS
}

func pcapLayout(magic []byte) (pcapState, bool) {
	for _, order := range []byteOrder{le, be} {
		switch order.Uint32(magic) {
		case pcapMicroseconds:
			return pcapState{order: order, recordSize: pcapRecordSize, tick: 1000}, true
		case pcapNanoseconds:
			return pcapState{order: order, recordSize: pcapRecordSize, tick: 1}, true
		case pcapModified:
			return pcapState{order: order, recordSize: pcapRecordSize + 8, tick: 1000}, true
		}
	}
	return pcapState{}, false
}

func isPcap(magic []byte) bool {
	_, ok := pcapLayout(magic)
	return ok
}

func (f *file) readPcapHeader() error {
	header, err := f.peek(pcapHeaderSize)
	if err != nil {
		return err
	}
	f.pcap, _ = pcapLayout(header)
	order := f.pcap.order
	if major := order.Uint16(header[4:]); major != pcapMajor {
		return damagef("pcap version %d is not known", major)
	}
	link := order.Uint32(header[20:])
	if link&pcapHasFCS != 0 {
		f.pcap.fcs = 2 * (link >> 28)
	}
	f.pcap.usual = order == le && f.pcap.recordSize == pcapRecordSize && f.pcap.fcs == 0
	described := Interface{LinkType: LinkType(link), SnapLength: order.Uint32(header[16:]), Resolution: f.pcap.tick}
	f.record.LinkType = described.LinkType
	f.record.Interface, err = f.addInterface(described, max(len(f.input.Interfaces)-1, 0))
	f.pos += pcapHeaderSize
	return err
}

// readPcapRecord reports whether it found a frame.
func (f *file) readPcapRecord() (bool, error) {
	order, size := f.pcap.order, f.pcap.recordSize
	data := f.unread()
	if len(data) < size {
		return false, f.fill(size)
	}
	header := data[:pcapRecordSize]
	captured, length := order.Uint32(header[8:]), order.Uint32(header[12:])
	switch {
	case captured > MaxFrameSize:
		return false, damagef("a record claims %d bytes, above the limit of %d", captured, MaxFrameSize)
	case captured == 0 && length == 0 && isPcap(header):
		return false, f.readPcapHeader() // files joined by cat or zcat
	case captured == 0 && length == 0 && le.Uint64(header) == 0:
		return false, damagef("zeros stand where a record should, as after a crash or a full disk")
	}
	end := size + int(captured)
	if len(data) < end {
		return false, f.fill(end)
	}
	f.pos += end
	f.record.Time = int64(order.Uint32(header))*1e9 + int64(order.Uint32(header[4:]))*f.pcap.tick
	f.setFrame(data[size:end:end], length, f.pcap.fcs)
	return true, nil
}
