package decode_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/roce-pcap/roce-pcap/capture"
	"github.com/roce-pcap/roce-pcap/decode"
	"github.com/roce-pcap/roce-pcap/decode/bth"
)

// commonFrames has every opcode over both IP versions, with and without a tag.
func commonFrames() (frames [][]byte) {
	for opcode := range 256 {
		h := write()
		h.Opcode, h.Syndrome, h.MSN = bth.Opcode(opcode), bth.NAKSequence, 77
		var payload []byte
		if h.Opcode.HasPayload() {
			payload = pattern(256)
		}
		for etherType, packet := range map[int][]byte{0x0800: roce4(h, payload), 0x86dd: seal(ipv6(17, udp(bth.UDPPort, transport(h, payload))), 48)} {
			frames = append(frames, ethernet(etherType, packet), ethernet(0x8100, u16(0x7064), u16(etherType), packet))
		}
	}
	return frames
}

// shortcutAgrees reports whether the shortcut took the frame.
func shortcutAgrees(t *testing.T, r *capture.Record) bool {
	short, long := decode.NewDecoder(decode.Options{}), decode.NewDecoder(decode.Options{})
	got := decode.Packet{Address: 1, RKey: 1, Mirror: 1, Tunnel: 1, DMALength: 1, MSN: 1, ICRC: 1, IPID: 1, Syndrome: 1, OuterTOS: 1, Flags: 0xffff, VLAN: 1, PCP: 1, Src: decode.Addr{1}}
	if !short.Shortcut(r, &got) {
		return false
	}
	var want decode.Packet
	if long.Walk(r, &want); !cmp.Equal(got, want) || short.Learned() != long.Learned() {
		t.Fatalf("frame %x (-walk +shortcut):\n%s", r.Data, cmp.Diff(want, got))
	}
	return true
}

func TestShortcutAgreesWithTheWalk(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for _, frame := range commonFrames() {
		whole := record(frame)
		if opcode := decodeOne(whole).Opcode; shortcutAgrees(t, whole) != opcode.IsDefined() {
			t.Errorf("%v went the wrong way", opcode)
		}
		for range 50 {
			r := record(changed(frame, random.IntN(min(len(frame), 80)), byte(random.Uint32()>>random.IntN(32))))
			r.Data, r.Direction = slices.Clip(r.Data[:min(len(frame), 50+random.IntN(60))]), capture.Direction(random.IntN(3))
			if random.IntN(3) == 0 {
				r.Length = uint32(len(r.Data))
			}
			shortcutAgrees(t, r)
		}
	}
}

func TestShortcutTakesERSPAN(t *testing.T) {
	random, taken := rand.New(rand.NewPCG(7, 8)), 0
	for _, w := range wrappings() {
		if !shortcutAgrees(t, w.record()) || decodeOne(w.record()).Flags&decode.Mirrored == 0 {
			continue
		}
		taken++
		for range 3000 {
			r := record(changed(w.frame, random.IntN(110), byte(random.Uint32()>>random.IntN(32))))
			if r.Data = slices.Clip(r.Data[:min(len(r.Data), 50+random.IntN(250))]); random.IntN(3) == 0 {
				r.Length = uint32(len(r.Data))
			}
			shortcutAgrees(t, r)
		}
	}
	if taken < 2 {
		t.Errorf("it took %d mirrored frames, and not types II and III", taken)
	}
}

func FuzzShortcut(f *testing.F) {
	for _, w := range wrappings() {
		f.Add(w.frame[:min(len(w.frame), 160)], uint32(len(w.frame)))
	}
	for _, frame := range commonFrames()[4*bth.WriteFirst : 4*bth.AtomicAcknowledge] {
		f.Add(frame[:min(len(frame), 96)], uint32(len(frame)))
	}
	f.Fuzz(func(t *testing.T, data []byte, length uint32) {
		shortcutAgrees(t, &capture.Record{Data: slices.Clip(data), Length: length, LinkType: capture.LinkEthernet})
	})
}

func BenchmarkShortcut(b *testing.B) {
	d, r := decode.NewDecoder(decode.Options{}), record(writeFrame())
	r.Data = r.Data[:128]
	var p decode.Packet
	b.Run("with", func(b *testing.B) {
		for b.Loop() {
			d.Decode(r, &p)
		}
	})
	b.Run("without", func(b *testing.B) {
		for b.Loop() {
			d.Walk(r, &p)
		}
	})
}
