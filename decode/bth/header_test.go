package bth_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/gopacket"
	"github.com/google/gopacket/layers"

	"github.com/roce-pcap/roce-pcap/decode/bth"
)

func TestOpcodes(t *testing.T) {
	type traits struct {
		Name                     string
		Extension                int
		Response, Payload, Fills bool
	}
	for opcode, want := range map[bth.Opcode]traits{
		0x00: {"RC SEND_FIRST", 0, false, true, true},
		0x0b: {"RC WRITE_ONLY_IMM", 20, false, true, false},
		0x0c: {"RC READ_REQUEST", 16, false, false, false},
		0x0d: {"RC READ_RESPONSE_FIRST", 4, true, true, true},
		0x0e: {"RC READ_RESPONSE_MIDDLE", 0, true, true, true},
		0x12: {"RC ATOMIC_ACKNOWLEDGE", 12, true, false, false},
		0x14: {"RC FETCH_ADD", 28, false, false, false},
		0x15: {Name: "opcode 0x15"},
		0x17: {"RC SEND_ONLY_INV", 4, false, true, false},
		0x1c: {"RC FLUSH", 20, false, false, false},
		0x1d: {"RC ATOMIC_WRITE", 16, false, true, false},
		0x26: {"UC WRITE_FIRST", 16, false, true, true},
		0x31: {Name: "opcode 0x31"},
		0x4a: {"RD/DC WRITE_ONLY", 28, false, true, false},
		0x51: {"RD/DC ACKNOWLEDGE", 8, true, false, false},
		0x60: {Name: "opcode 0x60"},
		0x65: {"UD SEND_ONLY_IMM", 12, false, true, false},
		0x81: {Name: "CNP", Extension: 16},
		0xaa: {"XRC WRITE_ONLY", 20, false, true, false},
		0xb1: {"XRC ACKNOWLEDGE", 4, true, false, false},
		0xc1: {Name: "opcode 0xc1"},
	} {
		got := traits{opcode.String(), opcode.Extensions().Size(), opcode.IsResponse(), opcode.HasPayload(), opcode.FillsMTU()}
		if got != want {
			t.Errorf("%#x: got %+v, want %+v", uint8(opcode), got, want)
		}
	}
}

func TestHeaderBytes(t *testing.T) {
	wire := []byte{
		0xbc, 0xe0, 0x80, 0x01, // XRC FLUSH; solicited, MigReq, 2 bytes of padding; P_Key
		0x40, 0x12, 0x34, 0x56, // BECN; queue pair
		0x80, 0xab, 0xcd, 0xef, // AckReq; PSN
		0, 0, 0, 9, // XRCETH
		0, 0, 0, 0x12, // FETH
		1, 2, 3, 4, 5, 6, 7, 8, 0, 0, 0, 10, 0, 0, 1, 0, // RETH
	}
	want := bth.Header{
		Opcode: 0xbc, SolicitedEvent: true, MigReq: true, PadCount: 2, PKey: 0x8001, BECN: true, DestQP: 0x123456,
		AckRequest: true, PSN: 0xabcdef, SRQ: 9, Selectivity: 1, PlacementType: 2, Address: 0x0102030405060708, RKey: 10, DMALength: 256,
	}
	var got bth.Header
	if found, ok := got.Decode(wire); !ok || found != bth.XRCETH|bth.FETH|bth.RETH || got != want {
		t.Errorf("found %b (-want +got):\n%s", found, cmp.Diff(want, got))
	}
	if encoded := want.Append(nil); !bytes.Equal(encoded, wire) {
		t.Errorf("encoded as %x", encoded)
	}
}

// roundTrip checks that whatever decodes also encodes to something that decodes alike.
func roundTrip(t *testing.T, data []byte) {
	var first, second bth.Header
	found, ok := first.Decode(data)
	all := first.Opcode.Extensions()
	if ok != (len(data) >= bth.Size) || ok && (found == all) != (len(data) >= bth.Size+all.Size()) {
		t.Fatalf("%x: found %b, %v", data, found, ok)
	}
	encoded := first.Append(nil)
	if second.Decode(encoded); first != second || len(encoded) != bth.Size+all.Size() {
		t.Fatalf("%x became %x", data, encoded)
	}
}

func noise(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return data
}

func TestEveryOpcodeCutAtEveryByte(t *testing.T) {
	data := noise(64)
	for opcode := range 256 {
		data[0] = byte(opcode)
		for size := range data {
			roundTrip(t, data[:size:size])
		}
	}
}

func FuzzHeader(f *testing.F) {
	bth.Register()
	f.Add((&bth.Header{Opcode: bth.CompareSwap}).Append(nil))
	f.Fuzz(func(t *testing.T, data []byte) {
		roundTrip(t, data)
		for _, first := range []gopacket.LayerType{bth.LayerType, bth.LayerTypeGRH} {
			packet := gopacket.NewPacket(data, first, gopacket.DecodeOptions{SkipDecodeRecovery: true})
			if l, ok := packet.Layer(bth.LayerType).(*bth.Layer); ok {
				l.Split()
			}
		}
	})
}

func TestLayers(t *testing.T) {
	bth.Register(5000)
	h := bth.Header{Opcode: bth.ReadRequest, DestQP: 9, DMALength: 100}
	body := append(h.Append(nil), 1, 2, 3, 4)
	grh := slices.Concat(make([]byte, 12), []byte{0x89, 0x15, 0x60, 0, 0, 0, 0, byte(len(body)), 0x1b, 1}, make([]byte, 32), body)
	udp := slices.Concat([]byte{0xc0, 0, 0x13, 0x88, 0, byte(8 + len(body)), 0, 0}, body)
	for first, data := range map[gopacket.LayerType][]byte{layers.LayerTypeEthernet: grh, layers.LayerTypeUDP: udp} {
		l, ok := gopacket.NewPacket(data, first, gopacket.Default).Layer(bth.LayerType).(*bth.Layer)
		if !ok || l.Header != h {
			t.Fatalf("from %v: %+v", first, l)
		}
		if payload, icrc, ok := l.Split(); len(payload) != 0 || icrc != 0x04030201 || !ok {
			t.Errorf("from %v: split into %x and %#x", first, payload, icrc)
		}
		cut := gopacket.NewPacket(data[:len(data)-5], first, gopacket.Default)
		if cut.Layer(bth.LayerType) == nil || !cut.Metadata().Truncated || !errors.Is(cut.ErrorLayer().Error(), bth.ErrTruncated) {
			t.Errorf("from %v, cut: %v", first, cut)
		}
	}
}

func TestICRCIsTheMaskedCRC(t *testing.T) {
	var icrc bth.ICRC
	for _, layout := range []struct {
		version byte
		offset  int
		ones    []int
	}{
		{0x45, 28, []int{1, 8, 10, 11, 26, 27, 32}},
		{0x6f, 48, []int{1, 2, 3, 7, 46, 47, 52}},
		{0x6f, 40, []int{1, 2, 3, 7, 44}}, // RoCEv1
	} {
		for payload := range 200 {
			packet := noise(layout.offset + bth.Size + payload)
			packet[0] = layout.version
			masked := slices.Clone(packet)
			for _, at := range layout.ones {
				masked[at] = 0xff
			}
			want := crc32.ChecksumIEEE(append(bytes.Repeat([]byte{0xff}, 8), masked...))
			sealed := icrc.Append(packet, 0, layout.offset)
			if got := binary.LittleEndian.Uint32(sealed[len(packet):]); got != want {
				t.Fatalf("BTH at %d, payload %d: got %#x, want %#x", layout.offset, payload, got, want)
			}
		}
	}
}

func TestPSN(t *testing.T) {
	const top bth.PSN = 1<<24 - 1
	if top.Add(2) != 1 || bth.PSN(1).Add(-2) != top || bth.PSN(1).Sub(top) != 2 || bth.PSN(1<<23).Sub(0) != -1<<23 {
		t.Error("arithmetic does not wrap at 24 bits")
	}
	if !top.Before(0) || !bth.PSN(0).After(top) || top.Before(top) || top.After(top) {
		t.Error("order does not wrap at 24 bits")
	}
}

func TestSyndromes(t *testing.T) {
	for syndrome, want := range map[bth.Syndrome]string{
		0x1f: "ACK", 0x2c: "RNR NAK", 0x40: "syndrome 0x40", 0x60: "NAK (PSN sequence error)", 0x62: "NAK (remote access error)", 0x65: "NAK (code 5)",
	} {
		if syndrome.String() != want || syndrome.IsFatal() != (syndrome > 0x60) {
			t.Errorf("%#x is %q, fatal %v", uint8(syndrome), syndrome, syndrome.IsFatal())
		}
	}
	for code, microseconds := range map[bth.Syndrome]time.Duration{0: 655_360, 1: 10, 2: 20, 3: 30, 12: 640, 25: 61_440, 31: 491_520} {
		if got := (0x20 | code).RNRWait(); got != microseconds*time.Microsecond {
			t.Errorf("timer %d is %v", uint8(code), got)
		}
	}
}

func TestMRCOpcodesAreNamed(t *testing.T) {
	for opcode, want := range map[bth.Opcode]string{0xc6: "MRC WRITE_FIRST", 0xcb: "MRC WRITE_ONLY_IMM", 0xdc: "MRC SACK", 0xc4: "opcode 0xc4"} {
		if got := opcode.String(); got != want || opcode.IsMRC() != (opcode != 0xc4) || opcode.IsDefined() {
			t.Errorf("%#x is %q, want %q", uint8(opcode), got, want)
		}
	}
}
