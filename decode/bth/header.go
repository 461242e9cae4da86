// Package bth decodes and encodes the InfiniBand transport as RoCE carries it:
// the base transport header, its extension headers, the invariant CRC and the
// connection manager's messages. [Layer] offers it to gopacket programs.
package bth

import "encoding/binary"

// Sizes in bytes, and where RoCE is found (IBA volume 1, 9.2 and annexes A16 and A17).
const (
	Size     = 12
	ICRCSize = 4

	UDPPort   = 4791   // RoCEv2's destination port
	EtherType = 0x8915 // RoCEv1
)

// Base is a base transport header as it is on the wire.
type Base [Size]byte

// Opcode returns the kind of packet.
func (b *Base) Opcode() Opcode { return Opcode(b[0]) }

// PadCount returns the bytes of padding between the payload and the ICRC.
func (b *Base) PadCount() uint8 { return b[1] >> 4 & 3 }

// Version returns the transport header version, which is 0.
func (b *Base) Version() uint8 { return b[1] & 0xf }

// PKey returns the partition key.
func (b *Base) PKey() uint16 { return binary.BigEndian.Uint16(b[2:]) }

// DestQP returns the destination queue pair.
func (b *Base) DestQP() uint32 { return low24(b[4:]) }

// AckRequest reports whether the sender asks for an acknowledgement.
func (b *Base) AckRequest() bool { return b[8]&0x80 != 0 }

// PSN returns the packet sequence number.
func (b *Base) PSN() PSN { return PSN(low24(b[8:])) }

// Header is a BTH with its extension headers. [Opcode.Extensions] says which of those apply.
type Header struct {
	Opcode         Opcode
	SolicitedEvent bool
	MigReq         bool
	PadCount       uint8
	Version        uint8
	PKey           uint16
	FECN, BECN     bool
	DestQP         uint32
	AckRequest     bool
	PSN            PSN

	EEContext      uint32   // RDETH
	QKey, SourceQP uint32   // DETH
	SRQ            uint32   // XRCETH
	Selectivity    uint8    // FETH
	PlacementType  uint8    // FETH
	Address        uint64   // RETH or AtomicETH
	RKey           uint32   // RETH, AtomicETH or IETH
	DMALength      uint32   // RETH
	SwapOrAdd      uint64   // AtomicETH
	Compare        uint64   // AtomicETH
	Syndrome       Syndrome // AETH
	MSN            uint32   // AETH
	Original       uint64   // AtomicAckETH
	Immediate      uint32   // ImmDt
}

// Decode overwrites h from the start of data, and returns the extension headers
// that data holds whole; the fields of the others are zero. It fails only if
// data is shorter than a BTH.
func (h *Header) Decode(data []byte) (found Extensions, ok bool) {
	if len(data) < Size {
		*h = Header{}
		return 0, false
	}
	base := (*Base)(data)
	*h = Header{
		Opcode: base.Opcode(), SolicitedEvent: base[1]&0x80 != 0, MigReq: base[1]&0x40 != 0,
		PadCount: base.PadCount(), Version: base.Version(), PKey: base.PKey(),
		FECN: base[4]&0x80 != 0, BECN: base[4]&0x40 != 0, DestQP: base.DestQP(),
		AckRequest: base.AckRequest(), PSN: base.PSN(),
	}
	data = data[Size:]
	for left := h.Opcode.Extensions(); left != 0; left &= left - 1 {
		next := left & -left
		if len(data) < next.Size() {
			break
		}
		h.decodeExtension(next, data)
		found, data = found|next, data[next.Size():]
	}
	return found, true
}

func (h *Header) decodeExtension(which Extensions, b []byte) {
	be := binary.BigEndian
	switch which {
	case RDETH:
		h.EEContext = low24(b)
	case DETH:
		h.QKey, h.SourceQP = be.Uint32(b), low24(b[4:])
	case XRCETH:
		h.SRQ = low24(b)
	case FETH:
		h.Selectivity, h.PlacementType = b[3]>>4&3, b[3]&0xf
	case RETH:
		h.Address, h.RKey, h.DMALength = be.Uint64(b), be.Uint32(b[8:]), be.Uint32(b[12:])
	case AtomicETH:
		h.Address, h.RKey, h.SwapOrAdd, h.Compare = be.Uint64(b), be.Uint32(b[8:]), be.Uint64(b[12:]), be.Uint64(b[20:])
	case AETH:
		h.Syndrome, h.MSN = Syndrome(b[0]), low24(b)
	case AtomicAckETH:
		h.Original = be.Uint64(b)
	case ImmDt:
		h.Immediate = be.Uint32(b)
	case IETH:
		h.RKey = be.Uint32(b)
	}
}

// Append appends the BTH and the opcode's extension headers to b.
func (h *Header) Append(b []byte) []byte {
	b = append(b, byte(h.Opcode), bit(h.SolicitedEvent, 0x80)|bit(h.MigReq, 0x40)|h.PadCount&3<<4|h.Version&0xf)
	b = binary.BigEndian.AppendUint16(b, h.PKey)
	b = append24(b, bit(h.FECN, 0x80)|bit(h.BECN, 0x40), h.DestQP)
	b = append24(b, bit(h.AckRequest, 0x80), uint32(h.PSN))
	for left := h.Opcode.Extensions(); left != 0; left &= left - 1 {
		b = h.appendExtension(left&-left, b)
	}
	return b
}

func (h *Header) appendExtension(which Extensions, b []byte) []byte {
	be := binary.BigEndian
	switch which {
	case RDETH:
		return append24(b, 0, h.EEContext)
	case DETH:
		return append24(be.AppendUint32(b, h.QKey), 0, h.SourceQP)
	case XRCETH:
		return append24(b, 0, h.SRQ)
	case FETH:
		return append(b, 0, 0, 0, h.Selectivity&3<<4|h.PlacementType&0xf)
	case RETH:
		return be.AppendUint32(be.AppendUint32(be.AppendUint64(b, h.Address), h.RKey), h.DMALength)
	case AtomicETH:
		b = be.AppendUint32(be.AppendUint64(b, h.Address), h.RKey)
		return be.AppendUint64(be.AppendUint64(b, h.SwapOrAdd), h.Compare)
	case AETH:
		return append24(b, byte(h.Syndrome), h.MSN)
	case AtomicAckETH:
		return be.AppendUint64(b, h.Original)
	case ImmDt:
		return be.AppendUint32(b, h.Immediate)
	case IETH:
		return be.AppendUint32(b, h.RKey)
	}
	return append(b, make([]byte, which.Size())...)
}

// low24 returns the last three of the four bytes at the start of b.
func low24(b []byte) uint32 { return binary.BigEndian.Uint32(b) & 0xffffff }

func append24(b []byte, first byte, value uint32) []byte {
	return append(b, first, byte(value>>16), byte(value>>8), byte(value))
}

func bit(set bool, mask byte) byte {
	if set {
		return mask
	}
	return 0
}
