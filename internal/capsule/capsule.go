// Package capsule reads the headers of NVMe-oF and RPC-over-RDMA messages from the start of a SEND.
package capsule

import "encoding/binary"

// Protocol is a storage protocol.
type Protocol uint8

// The protocols.
const (
	NVMe Protocol = iota
	RPC
	Protocols // how many there are
)

// String returns the protocol's name in reports.
func (p Protocol) String() string { return [Protocols]string{"nvme-of", "rpc"}[p] }

// Kind is a kind of command.
type Kind uint8

// The kinds. Flush is also NFS's COMMIT.
const (
	Read Kind = iota
	Write
	Flush
	Other
	Admin
	Kinds // how many there are
)

// String returns the kind's name in reports.
func (k Kind) String() string { return [Kinds]string{"read", "write", "flush", "other", "admin"}[k] }

// Header is what the start of a SEND resembles. Only a reply with the same ID confirms it.
type Header struct {
	Protocol Protocol
	ID       uint32
	Kind     Kind
	// Call and Reply are both set where the header does not say which it is, and neither if it is no storage header.
	Call, Reply bool
	Failed      bool
	// AdminQueue says that only an admin queue carries this command, and Endless that it stays open by design.
	AdminQueue, Endless bool
}

// NVMe over Fabrics 1.1, sections 2.1 to 2.3.
const (
	nvmeCommandSize    = 64
	nvmeCompletionSize = 16
	nvmeUsesSGL        = 0x40 // in the flags, beside two bits for fused commands
	nvmeDescriptorType = 39

	nvmeFlush, nvmeWrite, nvmeRead = 0x00, 0x01, 0x02
	// Only the admin queue carries these. An event request stays open by design.
	nvmeIdentify, nvmeEventRequest, nvmeKeepAlive = 0x06, 0x0c, 0x18
	nvmeFabrics                                   = 0x7f
)

// RFC 8166 section 4.2, RFC 5531 section 9 and RFC 1813 section 3.
const (
	rpcFixedSize   = 16 // XID, version, credits and type
	rpcSegmentSize = 16
	rpcInline      = 0
	rpcInChunk     = 1
	rpcError       = 4
	nfsProgram     = 100003
	nfs3Read       = 6
	nfs3Write      = 7
	nfs3Commit     = 21
)

// Parse reads the captured start of a SEND whose first packet has that much payload.
func Parse(payload uint16, body []byte) Header {
	le := binary.LittleEndian
	if payload == nvmeCompletionSize && len(body) >= nvmeCompletionSize {
		return Header{Protocol: NVMe, Reply: true, ID: uint32(le.Uint16(body[12:])), Failed: le.Uint16(body[14:])>>1&0x7ff != 0}
	}
	if len(body) >= rpcFixedSize && binary.BigEndian.Uint32(body[4:]) == 1 {
		if h := parseRPC(body); h.Call || h.Reply {
			return h
		}
	}
	if payload < nvmeCommandSize || len(body) < 4 || body[1]&^3 != nvmeUsesSGL {
		return Header{}
	}
	if len(body) > nvmeDescriptorType {
		// A keyed block, with or without invalidation, or data in the capsule.
		if t := body[nvmeDescriptorType]; t != 0x40 && t != 0x4f && t != 0x01 {
			return Header{}
		}
	}
	h := Header{Protocol: NVMe, Call: true, ID: uint32(le.Uint16(body[2:])), Kind: Other}
	switch body[0] {
	case nvmeRead:
		h.Kind = Read
	case nvmeWrite:
		h.Kind = Write
	case nvmeFlush:
		h.Kind = Flush
	case nvmeFabrics:
		h.Kind = Admin
	case nvmeIdentify, nvmeKeepAlive:
		h.AdminQueue = true
	case nvmeEventRequest:
		h.Endless = true
	}
	return h
}

// words reads XDR. Past the end it gives zeros, and its offset lies beyond the data.
type words struct {
	data []byte
	at   int
}

func (w *words) next() uint32 {
	if w.at += 4; w.at > len(w.data) {
		return 0
	}
	return binary.BigEndian.Uint32(w.data[w.at-4:])
}

func (w *words) skipSegments(count uint32) { w.at += int(min(count, 1<<10)) * rpcSegmentSize }

func (w *words) isCut() bool { return w.at > len(w.data) }

func parseRPC(body []byte) Header {
	w := words{data: body}
	h := Header{Protocol: RPC, ID: w.next(), Kind: Other, Call: true, Reply: true}
	w.next()
	credits, form := w.next(), w.next()
	switch {
	case credits == 0 || credits > 1<<16:
		return Header{}
	case form == rpcError:
		h.Call, h.Failed = false, true
		return h
	case form != rpcInline && form != rpcInChunk:
		return Header{}
	}
	for ; w.next() == 1; w.skipSegments(1) { // the read list: the server is to fetch data
		if position := w.next(); position != 0 {
			h.Kind = Write
		}
	}
	for ; w.next() == 1; w.skipSegments(w.next()) { // the write list: the server is to return data
		h.Kind = Read
	}
	if w.next() == 1 { // the reply chunk
		w.skipSegments(w.next())
	}
	xid, direction := w.next(), w.next()
	switch {
	case form == rpcInChunk || w.isCut():
		return h
	case xid != h.ID || direction > 1:
		return Header{}
	}
	h.Call, h.Reply = direction == 0, direction == 1
	w.next()
	if program, version, procedure := w.next(), w.next(), w.next(); h.Call && program == nfsProgram && version == 3 && !w.isCut() {
		h.Kind = nfs3Kind(procedure)
	}
	return h
}

func nfs3Kind(procedure uint32) Kind {
	switch procedure {
	case nfs3Read:
		return Read
	case nfs3Write:
		return Write
	case nfs3Commit:
		return Flush
	}
	return Other
}
