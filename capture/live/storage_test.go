package live

import (
	"bytes"
	"encoding/binary"
	"slices"
	"testing"

	"github.com/roce-pcap/roce-pcap/capture"
	"github.com/roce-pcap/roce-pcap/decode/bth"
	"github.com/roce-pcap/roce-pcap/internal/testkit/sample"
)

const sendHeaders = 14 + 20 + 8 + bth.Size

// send returns a SEND with that payload, from the client or back to it.
func send(op bth.Opcode, back bool, payload []byte) []byte {
	frame := slices.Concat(sample.Write(1, 64)[:sendHeaders], make([]byte, op.Extensions().Size()), payload, make([]byte, bth.ICRCSize))
	binary.BigEndian.PutUint16(frame[16:], uint16(len(frame)-14))
	binary.BigEndian.PutUint16(frame[38:], uint16(len(frame)-34))
	if frame[42] = byte(op); back {
		frame[29], frame[33] = frame[33], frame[29]
	}
	return frame
}

func userData(n int) []byte { return bytes.Repeat([]byte(sample.Payload), n) }

func command(id, descriptor byte, data int) []byte {
	c := make([]byte, nvmeCommandSize)
	c[0], c[1], c[2], c[39] = 1, 0x40, id, descriptor
	return append(c, userData(data)...)
}

func completion(id byte) []byte { return append(make([]byte, 12), id, 0, 0, 0) }

func words(values ...uint32) []byte {
	data, _ := binary.Append(nil, binary.BigEndian, values)
	return data
}

// storageKeeper returns how many bytes of a frame both the filter and the cut leave.
func storageKeeper(t testing.TB) func([]byte) int {
	keep := keeper(t, nil, Options{StorageHeaders: true})
	cut, err := newStorageCut(0)
	if err != nil {
		t.Fatal(err)
	}
	return func(frame []byte) int {
		r := capture.Record{Data: frame[:keep(frame)], Length: uint32(len(frame)), LinkType: capture.LinkEthernet}
		cut.trim(&r)
		return len(r.Data)
	}
}

func TestStorageHeadersAndNoUserData(t *testing.T) {
	call, segment := words(7, 0, 2, 100003, 3, 7), words(0xaa, 4096, 0, 0x1000)
	chunks := slices.Concat(words(7, 1, 32, 0, 1, 96), segment, words(0, 1, 2), segment, segment, words(0, 1, 1), segment)
	keep := storageKeeper(t)
	for _, c := range []struct {
		name    string
		op      bth.Opcode
		back    bool
		payload []byte
		want    int
	}{
		{"a command", bth.SendOnly, false, command(1, 0x4f, 0), 64},
		{"a command with its data", bth.SendFirst, false, command(2, 0x01, 4096-64), 64},
		{"16 bytes the way of the command", bth.SendOnly, false, completion(1), 0},
		{"its completion", bth.SendOnlyInvalidate, true, completion(1), 16},
		{"the completion again", bth.SendOnly, true, completion(1), 0},
		{"16 bytes that answer nothing", bth.SendOnly, true, completion(3), 0},
		{"a keyed command with bytes after it", bth.SendOnly, false, command(4, 0x40, 64), 0},
		{"a command's bytes in the middle of a message", bth.SendMiddle, false, command(5, 0x01, 960), 0},
		{"a message", bth.SendOnly, false, userData(64), 0},
		{"an RPC call", bth.SendOnly, false, slices.Concat(words(7, 1, 32, 0, 0, 0, 0), call, userData(200)), 28 + 24},
		{"a call with all three lists", bth.SendOnly, false, slices.Concat(chunks, call, userData(200)), len(chunks) + 24},
		{"its reply", bth.SendOnly, true, slices.Concat(words(7, 1, 32, 0, 0, 0, 0, 7, 1, 0), userData(200)), 28 + 12},
		{"a reply that went in a chunk", bth.SendOnly, true, slices.Concat(words(7, 1, 32, 1, 0, 0, 1, 1), segment), 48},
		{"another XID after the lists", bth.SendOnly, false, slices.Concat(words(8, 1, 32, 0, 0, 0, 0), call), 0},
		{"small numbers", bth.SendOnly, false, words(5, 1, 0, 1, 0, 0, 0, 9, 9, 9), 0},
	} {
		if got := keep(send(c.op, c.back, c.payload)) - sendHeaders - c.op.Extensions().Size(); got != c.want {
			t.Errorf("%s: kept %d bytes of the payload, want %d", c.name, got, c.want)
		}
	}
	for _, f := range sample.Frames() {
		if got := keep(f.Data); got != f.Keep {
			t.Errorf("%s: kept %d bytes, want %d", f.Name, got, f.Keep)
		}
	}
}

func FuzzStorageHeaders(f *testing.F) {
	f.Add(command(1, 0x01, 64))
	f.Add(words(7, 1, 32, 0, 0, 1, 1, 0, 0, 0, 0, 0, 0, 7, 0, 2, 100003, 3, 7))
	keep := storageKeeper(f)
	f.Fuzz(func(t *testing.T, payload []byte) {
		payload = payload[:min(len(payload), 4096)&^3]
		if got := keep(send(bth.SendOnly, false, payload)) - sendHeaders; got < 0 || got > min(len(payload), storageRoom) {
			t.Errorf("kept %d bytes of %x", got, payload)
		}
	})
}
