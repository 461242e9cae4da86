package decode

import (
	"encoding/binary"

	"github.com/roce-pcap/roce-pcap/decode/bth"
)

// ULP is what a packet shows of the upper-layer protocol that uses its connection. It is a guess from
// one packet, which only the packets around it can confirm. It never holds user data.
type ULP struct {
	// ID is a command's ID or XID, or the low half of the address that a grant is written to.
	ID   uint32
	Kind ULPKind
	// Op is an NVMe command's opcode, or one of the RPC operations below.
	Op uint8
	// Failed says that a completion or reply reports an error.
	Failed bool
}

// ULPKind says which message of an upper-layer protocol a packet resembles.
type ULPKind uint8

// The kinds of upper-layer message.
const (
	NoULP          ULPKind = iota
	Grant                  // a small RDMA WRITE, as NCCL's clear-to-send is
	NVMeCommand            // an NVMe-oF command capsule
	NVMeCompletion         // an NVMe-oF response capsule
	RPCCall                // RPC-over-RDMA version 1
	RPCReply
	RPCMessage // a call or a reply: the RPC header is in a chunk, or was cut off
)

// The operations of an RPC call. Only NFS version 3 names them in its RPC header; for the rest the chunk lists tell.
const (
	RPCOther = iota
	RPCRead
	RPCWrite
	RPCCommit
)

// NCCL writes one entry of 64 bytes, or 32 before version 2.20, for each of up to 8 grouped receives.
const grantEntry, largestGrant = 32, 8 * 64

// NVMe over Fabrics 1.1, sections 2.1 to 2.3.
const (
	nvmeCommandSize    = 64
	nvmeCompletionSize = 16
	nvmeUsesSGL        = 0x40 // in the flags, beside two bits for fused commands
	nvmeDescriptorType = 39
)

// RFC 8166 section 4.2, RFC 5531 section 9 and RFC 1813 section 3.
const (
	rpcFixedSize   = 16 // XID, version, credits and type
	rpcSegmentSize = 16
	rpcCallSize    = 24 // from the XID to the procedure
	rpcInline      = 0
	rpcInChunk     = 1
	rpcError       = 4
	nfsProgram     = 100003
	nfs3Read       = 6
	nfs3Write      = 7
	nfs3Commit     = 21
)

// MayShowULP reports whether [ULPOf] can find anything in a packet with that opcode and length of payload.
func MayShowULP(opcode bth.Opcode, payload uint16) bool {
	switch opcode {
	case bth.WriteOnly:
		return payload%grantEntry == 0 && payload-1 < largestGrant
	case bth.SendFirst, bth.SendOnly, bth.SendOnlyInvalidate:
		return payload >= nvmeCompletionSize
	}
	return false
}

// ULPOf reads a packet whose length fields give it that much payload. held is what was captured of it, from the BTH on.
func ULPOf(opcode bth.Opcode, payload uint16, held []byte) ULP {
	if !MayShowULP(opcode, payload) {
		return ULP{}
	}
	if opcode == bth.WriteOnly {
		if len(held) < bth.Size+8 {
			return ULP{}
		}
		return ULP{Kind: Grant, ID: binary.BigEndian.Uint32(held[bth.Size+4:])}
	}
	ulp, _ := storageHeader(payload, sendPayload(opcode, payload, held))
	return ulp
}

// StorageHeaderSize returns how many bytes at the start of a packet's payload are an NVMe-oF or
// RPC-over-RDMA header, or 0. No user data lies in them. Its arguments are those of [ULPOf].
func StorageHeaderSize(opcode bth.Opcode, payload uint16, held []byte) int {
	if opcode == bth.WriteOnly || !MayShowULP(opcode, payload) {
		return 0
	}
	body := sendPayload(opcode, payload, held)
	_, size := storageHeader(payload, body)
	return min(size, len(body))
}

func sendPayload(opcode bth.Opcode, payload uint16, held []byte) []byte {
	start := bth.Size
	if opcode == bth.SendOnlyInvalidate {
		start += 4
	}
	return held[min(start, len(held)):min(start+int(payload), len(held))]
}

func storageHeader(payload uint16, body []byte) (ulp ULP, size int) {
	le, be := binary.LittleEndian, binary.BigEndian
	switch {
	case payload == nvmeCompletionSize && len(body) == nvmeCompletionSize:
		return ULP{Kind: NVMeCompletion, ID: uint32(le.Uint16(body[12:])), Failed: le.Uint16(body[14:])>>1&0x7ff != 0}, nvmeCompletionSize
	case payload >= rpcFixedSize+4 && len(body) >= rpcFixedSize && be.Uint32(body[4:]) == 1:
		if ulp, size = rpcHeader(body); ulp.Kind != NoULP {
			return ulp, size
		}
	}
	if payload < nvmeCommandSize || len(body) < 4 || body[1]&^3 != nvmeUsesSGL {
		return ULP{}, 0
	}
	if len(body) > nvmeDescriptorType {
		// A keyed block, with or without invalidation, or data in the capsule.
		if t := body[nvmeDescriptorType]; t != 0x40 && t != 0x4f && t != 0x01 {
			return ULP{}, 0
		}
	}
	return ULP{Kind: NVMeCommand, ID: uint32(le.Uint16(body[2:])), Op: body[0]}, nvmeCommandSize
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

func (w *words) skipSegments(count uint32) { w.at += int(min(count, maxMTU)) * rpcSegmentSize }

func (w *words) isCut() bool { return w.at > len(w.data) }

func rpcHeader(body []byte) (ulp ULP, size int) {
	w := words{data: body}
	ulp = ULP{Kind: RPCMessage, ID: w.next()}
	w.next()
	credits, kind := w.next(), w.next()
	switch {
	case credits == 0 || credits > 1<<16:
		return ULP{}, 0
	case kind == rpcError:
		return ULP{Kind: RPCReply, ID: ulp.ID, Failed: true}, rpcFixedSize
	case kind != rpcInline && kind != rpcInChunk:
		return ULP{}, 0
	}
	for ; w.next() == 1; w.skipSegments(1) { // the read list: the server is to fetch data
		if position := w.next(); position != 0 {
			ulp.Op = RPCWrite
		}
	}
	for ; w.next() == 1; w.skipSegments(w.next()) { // the write list: the server is to return data
		ulp.Op = RPCRead
	}
	if w.next() == 1 { // the reply chunk
		w.skipSegments(w.next())
	}
	lists := w.at
	xid, direction := w.next(), w.next()
	switch {
	case kind == rpcInChunk || w.isCut():
		return ulp, lists
	case xid != ulp.ID || direction > 1:
		return ULP{}, 0
	case direction == 1:
		return ULP{Kind: RPCReply, ID: xid}, w.at
	}
	ulp.Kind = RPCCall
	w.next()
	if program, version, procedure := w.next(), w.next(), w.next(); program == nfsProgram && version == 3 && !w.isCut() {
		ulp.Op = nfs3Operation(procedure)
	}
	return ulp, lists + rpcCallSize
}

func nfs3Operation(procedure uint32) uint8 {
	switch procedure {
	case nfs3Read:
		return RPCRead
	case nfs3Write:
		return RPCWrite
	case nfs3Commit:
		return RPCCommit
	}
	return RPCOther
}
