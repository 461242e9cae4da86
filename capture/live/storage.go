package live

import (
	"encoding/binary"

	"github.com/roce-pcap/roce-pcap/capture"
	"github.com/roce-pcap/roce-pcap/decode"
	"github.com/roce-pcap/roce-pcap/decode/bth"
	"github.com/roce-pcap/roce-pcap/internal/sniffer"
)

const (
	// storageRoom is how much of a SEND the filter lets through, for storageCut to
	// look at. It holds an RPC's chunk lists up to some twenty segments.
	storageRoom = 384
	// maxOpenCommands bounds the NVMe commands that await a completion. Past it, all are forgotten.
	maxOpenCommands = 1 << 16

	nvmeCommandSize    = 64
	nvmeCompletionSize = 16
)

// opensSend reports whether a packet is the first of a reliable SEND.
func opensSend(op bth.Opcode) bool {
	return op == bth.SendFirst || op == bth.SendOnly || op == bth.SendOnlyImmediate || op == bth.SendOnlyInvalidate
}

// storageCut takes back what the filter let through of a SEND, but for a storage protocol's header.
type storageCut struct {
	plain   sniffer.Filter // which cuts where the transport headers end
	decoder *decode.Decoder
	packet  decode.Packet
	// open counts the commands in flight. Any 16 bytes look like a completion, so one must answer a command.
	open map[nvmeCommand]int
}

type nvmeCommand struct {
	host, target decode.Addr
	id           [2]byte
}

func newStorageCut(port uint16) (c *storageCut, err error) {
	c = &storageCut{decoder: decode.NewDecoder(decode.Options{Port: port}), open: map[nvmeCommand]int{}}
	c.plain, err = userFilter(Options{Port: port})
	return c, err
}

func (c *storageCut) trim(r *capture.Record) {
	end := c.plain.Keep(r.Data, sniffer.Locate(r.Data))
	if end == 0 || end == len(r.Data) {
		return
	}
	if c.decoder.Decode(r, &c.packet); c.packet.Kind == decode.RoCE {
		end += c.headerSize(r.Data[end:min(end+int(c.packet.Payload), len(r.Data))])
	}
	r.Data = r.Data[:end]
}

// headerSize returns how much of what was captured of the payload is a storage header.
func (c *storageCut) headerSize(payload []byte) int {
	p := &c.packet
	switch {
	case isNVMeCommand(payload, int(p.Payload)):
		if len(c.open) >= maxOpenCommands {
			clear(c.open)
		}
		c.open[nvmeCommand{p.Src, p.Dst, [2]byte(payload[2:])}]++
		return nvmeCommandSize
	case p.Payload == nvmeCompletionSize && len(payload) == nvmeCompletionSize:
		command := nvmeCommand{p.Dst, p.Src, [2]byte(payload[12:])}
		if c.open[command] == 0 {
			return 0
		}
		if c.open[command]--; c.open[command] == 0 {
			delete(c.open, command)
		}
		return nvmeCompletionSize
	}
	return rpcHeaderSize(payload, int(p.Payload))
}

// isNVMeCommand knows a command capsule by its flags, its unused metadata pointer and its data descriptor.
func isNVMeCommand(payload []byte, size int) bool {
	const usesSGL, fused, inline, keyed, keyedInvalidate = 0x40, 0x03, 0x01, 0x40, 0x4f
	if len(payload) < nvmeCommandSize || payload[1]&^fused != usesSGL || binary.LittleEndian.Uint64(payload[16:]) != 0 {
		return false
	}
	return payload[39] == inline || size == nvmeCommandSize && (payload[39] == keyed || payload[39] == keyedInvalidate)
}

// rpcHeaderSize returns the length of an RPC-over-RDMA header (RFC 8166) and of the
// RPC header after it, up to its credentials or verifier; 0 if payload has none.
func rpcHeaderSize(payload []byte, size int) int {
	const inline, inChunk, segmentSize, callSize, replySize = 0, 1, 16, 24, 12
	at := 16
	word := func(at int) int64 {
		if at+4 > len(payload) {
			return -1
		}
		return int64(binary.BigEndian.Uint32(payload[at:]))
	}
	skipChunk := func() { at += 8 + segmentSize*int(min(max(word(at+4), 0), storageRoom)) }
	endList := func() bool { at += 4; return word(at-4) == 0 }
	if word(4) != 1 {
		return 0
	}
	for word(at) == 1 { // the read list: a position and a segment each
		at += 8 + segmentSize
	}
	ended := endList()
	for word(at) == 1 { // the write list
		skipChunk()
	}
	if ended = endList() && ended; word(at) == 1 { // the reply chunk
		skipChunk()
	} else {
		ended = endList() && ended
	}
	switch isInline := word(12) == inline && word(at) == word(0); {
	case ended && word(12) == inChunk && at == size:
		return min(at, len(payload))
	case ended && isInline && word(at+4) == 0:
		return min(at+callSize, len(payload))
	case ended && isInline && word(at+4) == 1:
		return min(at+replySize, len(payload))
	}
	return 0
}
