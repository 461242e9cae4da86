package bth

// Opcode is the first byte of a BTH: a transport in the top three bits and an
// operation in the low five (IBA volume 1, 9.2.1).
type Opcode uint8

// Transport is the service type that an opcode belongs to.
type Transport uint8

// The transports, each valued as its lowest opcode. NVIDIA's DC transport
// reuses the RD range with other headers.
const (
	RC  Transport = 0x00
	UC  Transport = 0x20
	RD  Transport = 0x40
	UD  Transport = 0x60
	XRC Transport = 0xa0
)

// The operations, as RC opcodes. Compare them with [Opcode.Operation].
const (
	SendFirst Opcode = iota
	SendMiddle
	SendLast
	SendLastImmediate
	SendOnly
	SendOnlyImmediate
	WriteFirst
	WriteMiddle
	WriteLast
	WriteLastImmediate
	WriteOnly
	WriteOnlyImmediate
	ReadRequest
	ReadResponseFirst
	ReadResponseMiddle
	ReadResponseLast
	ReadResponseOnly
	Acknowledge
	AtomicAcknowledge
	CompareSwap
	FetchAdd
	Resync
	SendLastInvalidate
	SendOnlyInvalidate
	Flush       Opcode = 0x1c
	AtomicWrite Opcode = 0x1d
)

// CNP is the opcode of a RoCEv2 congestion notification packet (Annex A17.9.3).
const CNP Opcode = 0x81

// Transport returns the service type of o.
func (o Opcode) Transport() Transport { return Transport(o & 0xe0) }

// Operation returns o without its transport.
func (o Opcode) Operation() Opcode { return o & 0x1f }
