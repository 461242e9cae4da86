package bth

import (
	"fmt"
	"math/bits"
)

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
	// MRC is the Multipath Reliable Connection, in a range that IBA leaves to manufacturers (OCP MRC 1.0, 5.1).
	MRC Transport = 0xc0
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

// mrcControl names MRC's opcodes other than its WRITEs, which are RC's (OCP MRC 1.0, 6.2.2). It is never written.
var mrcControl = map[Opcode]string{
	0xd1: "ACKNOWLEDGE", 0xd8: "ENDPOINT_REQUEST", 0xd9: "ENDPOINT_RESPONSE", 0xdc: "SACK", 0xdd: "NACK", 0xde: "PROBE",
}

func (o Opcode) isMRCWrite() bool {
	return o.Transport() == MRC && o.Operation() >= WriteFirst && o.Operation() <= WriteOnlyImmediate
}

// IsMRC reports whether o is one of MRC's opcodes. They are not [Opcode.IsDefined], since where their further headers lie is not certain.
func (o Opcode) IsMRC() bool { return o.isMRCWrite() || o.Transport() == MRC && mrcControl[o] != "" }

// Transport returns the service type of o.
func (o Opcode) Transport() Transport { return Transport(o & 0xe0) }

// Operation returns o without its transport.
func (o Opcode) Operation() Opcode { return o & 0x1f }

// Extensions is a set of extension headers. They follow the BTH in the order of their bits.
type Extensions uint16

// The extension headers (IBA volume 1, 9.3).
const (
	RDETH Extensions = 1 << iota
	DETH
	XRCETH
	FETH
	RETH
	AtomicETH
	AETH
	AtomicAckETH
	ImmDt
	IETH
	CNPReserved // the 16 zero bytes of a CNP
)

// Size returns the bytes that the headers take up.
func (e Extensions) Size() int {
	count := func(of Extensions) int { return bits.OnesCount16(uint16(e & of)) }
	return 4*count(RDETH|XRCETH|FETH|AETH|ImmDt|IETH) + 8*count(DETH|AtomicAckETH) +
		16*count(RETH|CNPReserved) + 28*count(AtomicETH)
}

// Offset returns where one of the headers in e starts, counted from the start of the BTH.
func (e Extensions) Offset(header Extensions) int { return Size + (e & (header - 1)).Size() }

// operations is indexed by [Opcode.Operation], and never written.
var operations = [32]struct {
	name       string
	extensions Extensions
	noPayload  bool
}{
	SendFirst:          {name: "SEND_FIRST"},
	SendMiddle:         {name: "SEND_MIDDLE"},
	SendLast:           {name: "SEND_LAST"},
	SendLastImmediate:  {name: "SEND_LAST_IMM", extensions: ImmDt},
	SendOnly:           {name: "SEND_ONLY"},
	SendOnlyImmediate:  {name: "SEND_ONLY_IMM", extensions: ImmDt},
	WriteFirst:         {name: "WRITE_FIRST", extensions: RETH},
	WriteMiddle:        {name: "WRITE_MIDDLE"},
	WriteLast:          {name: "WRITE_LAST"},
	WriteLastImmediate: {name: "WRITE_LAST_IMM", extensions: ImmDt},
	WriteOnly:          {name: "WRITE_ONLY", extensions: RETH},
	WriteOnlyImmediate: {name: "WRITE_ONLY_IMM", extensions: RETH | ImmDt},
	ReadRequest:        {name: "READ_REQUEST", extensions: RETH, noPayload: true},
	ReadResponseFirst:  {name: "READ_RESPONSE_FIRST", extensions: AETH},
	ReadResponseMiddle: {name: "READ_RESPONSE_MIDDLE"},
	ReadResponseLast:   {name: "READ_RESPONSE_LAST", extensions: AETH},
	ReadResponseOnly:   {name: "READ_RESPONSE_ONLY", extensions: AETH},
	Acknowledge:        {name: "ACKNOWLEDGE", extensions: AETH, noPayload: true},
	AtomicAcknowledge:  {name: "ATOMIC_ACKNOWLEDGE", extensions: AETH | AtomicAckETH, noPayload: true},
	CompareSwap:        {name: "COMPARE_SWAP", extensions: AtomicETH, noPayload: true},
	FetchAdd:           {name: "FETCH_ADD", extensions: AtomicETH, noPayload: true},
	Resync:             {name: "RESYNC", noPayload: true},
	SendLastInvalidate: {name: "SEND_LAST_INV", extensions: IETH},
	SendOnlyInvalidate: {name: "SEND_ONLY_INV", extensions: IETH},
	Flush:              {name: "FLUSH", extensions: FETH | RETH, noPayload: true},
	AtomicWrite:        {name: "ATOMIC_WRITE", extensions: RETH},
}

// IsDefined reports whether o is a standard opcode, and not reserved or a manufacturer's own.
func (o Opcode) IsDefined() bool {
	operation := o.Operation()
	switch o.Transport() {
	case RC, XRC:
		return operations[operation].name != "" && operation != Resync
	case UC:
		return operation <= WriteOnlyImmediate
	case RD:
		return operation <= Resync || operation == Flush
	case UD:
		return operation == SendOnly || operation == SendOnlyImmediate
	}
	return o == CNP
}

// IsResponse reports whether o answers a request, and so carries a PSN of the peer's.
func (o Opcode) IsResponse() bool {
	return o.Operation() >= ReadResponseFirst && o.Operation() <= AtomicAcknowledge && o.IsDefined()
}

// HasPayload reports whether a packet with a known opcode may carry user data.
func (o Opcode) HasPayload() bool {
	return o.isMRCWrite() || o.IsDefined() && o != CNP && !operations[o.Operation()].noPayload
}

// FillsMTU reports whether o is a first or middle packet, whose payload is exactly the path MTU.
func (o Opcode) FillsMTU() bool {
	switch o.Operation() {
	case SendFirst, SendMiddle, WriteFirst, WriteMiddle, ReadResponseFirst, ReadResponseMiddle:
		return o.HasPayload() && o.IsDefined()
	}
	return false
}

// Extensions returns the headers that follow the BTH: none if o is not defined.
func (o Opcode) Extensions() Extensions {
	if o == CNP {
		return CNPReserved
	}
	if !o.IsDefined() {
		return 0
	}
	extensions := operations[o.Operation()].extensions
	switch transport := o.Transport(); {
	case transport == UD:
		extensions |= DETH
	case transport == RD && o.IsResponse():
		extensions |= RDETH
	case transport == RD:
		extensions |= RDETH | DETH
	case transport == XRC && !o.IsResponse():
		extensions |= XRCETH
	}
	return extensions
}

// String returns a name such as "RC WRITE_FIRST" or "CNP".
func (o Opcode) String() string {
	switch {
	case o == CNP:
		return "CNP"
	case mrcControl[o] != "":
		return "MRC " + mrcControl[o]
	case o.IsDefined(), o.isMRCWrite():
		return o.Transport().String() + " " + operations[o.Operation()].name
	}
	return fmt.Sprintf("opcode 0x%02x", uint8(o))
}

// String returns the transport's abbreviation.
func (t Transport) String() string {
	switch t {
	case RC:
		return "RC"
	case UC:
		return "UC"
	case RD:
		return "RD/DC"
	case UD:
		return "UD"
	case XRC:
		return "XRC"
	case MRC:
		return "MRC"
	}
	return fmt.Sprintf("transport 0x%02x", uint8(t))
}
