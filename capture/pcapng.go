package capture

import "math"

// Block types (draft-ietf-opsawg-pcapng, section 10.1).
const (
	blockSection        = 0x0a0d0d0a
	blockInterface      = 1
	blockObsoletePacket = 2
	blockSimplePacket   = 3
	blockStatistics     = 5
	blockPacket         = 6
	blockJournal        = 9
	blockSysdigEvent    = 0x204
	blockSysdigEventV2  = 0x216
	blockSysdigLarge    = 0x221
	blockCustom         = 0xbad
	blockCustomNoCopy   = 0x40000bad
	blockAttachment     = 0x80524345 // the top bit marks a type for local use
)

// Option codes, whose meaning depends on the block (sections 3.5 and 4).
const (
	optionEnd     = 0
	optionComment = 1

	sectionApplication = 4

	interfaceName       = 2
	interfaceIPv4       = 4
	interfaceIPv6       = 5
	interfaceSpeed      = 8
	interfaceResolution = 9
	interfaceFCS        = 13
	interfaceTimeOffset = 14

	packetFlags = 2
	packetDrops = 4

	statisticsReceived       = 4
	statisticsInterfaceDrops = 5
	statisticsKernelDrops    = 7
)

const (
	byteOrderMagic = 0x1a2b3c4d
	ngMajor        = 1
	blockOverhead  = 12 // the type, and the length before and after the body
	packetFields   = 20 // bytes of a packet block's body ahead of the frame
	// maxBlockSize leaves room for the largest attachment with its name. Blocks
	// that are not parsed are passed over and may be of any size.
	maxBlockSize = MaxAttachmentSize + 1024
)

// ngState is what the blocks so far say about those to come.
type ngState struct {
	order       byteOrder
	ports       []port // the current section's interfaces
	drops       tally  // of earlier sections
	attachments int    // bytes charged against maxAttachmentTotal
}

// readBlock reads one block and reports whether it was a frame.
func (f *file) readBlock() (bool, error) {
	data := f.unread()
	if len(data) < blockOverhead {
		return false, f.fill(blockOverhead)
	}
	order := f.ng.order
	kind := order.Uint32(data)
	if kind == blockSection {
		order = le.Uint32(data[8:]) != byteOrderMagic
		if order.Uint32(data[8:]) != byteOrderMagic {
			return false, damagef("a pcapng section header has no byte-order mark")
		}
	}
	size := order.Uint32(data[4:])
	switch {
	case size < blockOverhead || size%4 != 0:
		return false, damagef("a block has the impossible length %d", size)
	case kind != blockPacket && f.passOver(kind, size):
		return false, nil
	case size > maxBlockSize:
		return false, damagef("a block claims %d bytes, above the limit of %d", size, maxBlockSize)
	case len(data) < int(size):
		_, err := f.peek(int(size))
		if err != nil {
			return false, err
		}
		data = f.unread()
	}
	if again := order.Uint32(data[size-4:]); again != size {
		return false, damagef("a block's two lengths differ (%d and %d)", size, again)
	}
	body := data[8 : size-4]
	var found bool
	var err error
	switch kind {
	case blockPacket, blockObsoletePacket:
		err = f.readPacket(body, kind == blockObsoletePacket)
		found = err == nil
	case blockSimplePacket:
		err = f.readSimplePacket(body)
		found = err == nil
	default:
		err = f.readMetadata(kind, body, order)
	}
	if err == nil {
		f.pos += int(size)
	}
	return found, err
}

// passOver skips a block that is of no use and too large to check in the buffer.
func (f *file) passOver(kind, size uint32) bool {
	switch kind {
	case blockSection, blockInterface, blockObsoletePacket, blockSimplePacket, blockStatistics, blockAttachment:
		return false
	}
	if size <= maxBlockSize {
		return false
	}
	f.numberBlock(kind)
	f.skip(int64(size))
	return true
}

// numberBlock uses up a frame number for the blocks that Wireshark lists among the packets.
func (f *file) numberBlock(kind uint32) {
	switch kind {
	case blockJournal, blockCustom, blockCustomNoCopy, blockSysdigEvent, blockSysdigEventV2, blockSysdigLarge:
		f.lastID++
	}
}

func (f *file) readPacket(body []byte, obsolete bool) error {
	if len(body) < packetFields {
		return damagef("a packet block is too short for its own fields")
	}
	order := f.ng.order
	id := order.Uint32(body)
	if obsolete {
		id = uint32(order.Uint16(body))
	}
	if id >= uint32(len(f.ng.ports)) {
		return damagef("a packet names interface %d, which the file has not described", id)
	}
	port := &f.ng.ports[id]
	captured := order.Uint32(body[12:])
	if room := min(len(body)-packetFields, MaxFrameSize); captured > uint32(room) {
		return damagef("a packet claims %d bytes, where at most %d fit", captured, room)
	}
	if drops := order.Uint16(body[2:]); obsolete && drops != math.MaxUint16 {
		port.packetDrops.add(uint64(drops))
	}
	f.record.Time = port.clock.nanoseconds(uint64(order.Uint32(body[4:]))<<32 | uint64(order.Uint32(body[8:])))
	f.record.Interface, f.record.LinkType, f.record.Direction = port.index, port.link, 0
	end, fcs := packetFields+int(captured), port.fcs
	if padded(end) < len(body) {
		fcs = f.readPacketOptions(body[padded(end):], port)
	}
	f.setFrame(body[packetFields:end:end], order.Uint32(body[16:]), fcs)
	return nil
}

// readPacketOptions returns the length of the frame's FCS.
func (f *file) readPacketOptions(list []byte, port *port) (fcs uint32) {
	order := f.ng.order
	for code, value := range options(list, order) {
		switch {
		case code == packetFlags && len(value) == 4:
			flags := order.Uint32(value)
			fcs = flags >> 5 & 0xf
			if direction := Direction(flags & 3); direction <= Outbound {
				f.record.Direction = direction
			}
		case code == packetDrops && len(value) == 8:
			port.packetDrops.add(order.Uint64(value))
		}
	}
	if fcs == 0 {
		return port.fcs
	}
	return fcs
}

// readSimplePacket gives the frame the time of the one before, as it has none of its own.
func (f *file) readSimplePacket(body []byte) error {
	if len(body) < 4 || len(f.ng.ports) == 0 {
		return damagef("a simple packet block has no length or no interface")
	}
	port := &f.ng.ports[0]
	length, data := f.ng.order.Uint32(body), body[4:]
	captured := min(length, uint32(len(data)), MaxFrameSize)
	if snap := f.input.Interfaces[port.index].SnapLength; snap != 0 {
		captured = min(captured, snap)
	}
	f.record.Interface, f.record.LinkType, f.record.Direction = port.index, port.link, 0
	f.setFrame(data[:captured:captured], length, port.fcs)
	return nil
}

// options yields each option in list. One that runs past the end ends the list.
func options(list []byte, order byteOrder) func(yield func(code uint16, value []byte) bool) {
	return func(yield func(uint16, []byte) bool) {
		for rest := list; len(rest) >= 4; {
			code, end := order.Uint16(rest), 4+int(order.Uint16(rest[2:]))
			if code == optionEnd || end > len(rest) || !yield(code, rest[4:end]) {
				return
			}
			rest = rest[min(padded(end), len(rest)):]
		}
	}
}

// padded rounds n up to pcapng's alignment.
func padded(n int) int { return (n + 3) &^ 3 }
