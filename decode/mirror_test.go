package decode_test

import (
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/roce-pcap/roce-pcap/decode"
)

func TestMissingCopies(t *testing.T) {
	const top = math.MaxUint32
	for _, test := range []struct {
		name    string
		numbers []uint32
		missing *uint64
	}{
		{"in order", []uint32{5, 6, 7}, new(uint64(0))},
		{"holes", []uint32{5, 7, 8, 5000}, new(uint64(4992))},
		{"wrap", []uint32{top - 1, top, 1}, new(uint64(1))},
		{"late, and repeated", []uint32{5, 8, 6, 6, 9, 4}, new(uint64(1))},
		{"restart", []uint32{90000, 90001, 0, 1, 2, 4}, new(uint64(1))},
		{"restart from the upper half", []uint32{3e9, 3e9 + 1, 0, 1, 2}, new(uint64(0))},
		{"one stray", []uint32{90000, 90001, 7, 90002}, new(uint64(0))},
		{"never counts", []uint32{0, 0, 0}, nil},
	} {
		d := decode.NewDecoder(decode.Options{})
		for _, number := range test.numbers {
			d.Decode(record(erspan2(number, 9, writeFrame())), new(decode.Packet))
		}
		want := []decode.Mirror{{Kind: "ERSPAN II", Source: "198.51.100.1", Session: 9, Frames: uint64(len(test.numbers)), Missing: test.missing}}
		if diff := cmp.Diff(want, d.Mirrors()); diff != "" {
			t.Errorf("%s (-want +got):\n%s", test.name, diff)
		}
	}
}

func TestSessionsAreCapped(t *testing.T) {
	d := decode.NewDecoder(decode.Options{})
	var p decode.Packet
	for session := range uint32(300) {
		d.Decode(record(erspan2(0, session, writeFrame())), &p)
	}
	if len(d.Mirrors()) != 255 || p.Kind != decode.RoCE {
		t.Errorf("%d sessions, last kind %d", len(d.Mirrors()), p.Kind)
	}
}

// stamped builds the copy of a frame that passed the mirror at true time at, in nanoseconds.
type stamped func(at int64) []byte

func ticking(source byte, granularity int, ticks func(at int64) int64) stamped {
	frame := writeFrame()
	return func(at int64) []byte { return erspan3(source, 1, uint32(ticks(at)), granularity<<1, frame) }
}

// replay sends frames gap apart, through the mirrors in turn, to a capture that
// stamps them up to 40 us late. It returns each frame's decoded and capture time, less its true time.
func replay(d *decode.Decoder, frames int, gap int64, mirrors ...stamped) (decoded, captured []int64) {
	random := rand.New(rand.NewPCG(1, 2))
	var p decode.Packet
	for i := range frames {
		at := int64(i) * gap
		r := record(mirrors[i%len(mirrors)](at))
		r.Time = epoch + at + random.Int64N(40_000)
		d.Decode(r, &p)
		decoded, captured = append(decoded, p.Time-epoch-at), append(captured, r.Time-epoch-at)
	}
	return decoded, captured
}

func TestMirrorClocks(t *testing.T) {
	const second = 1_000_000_000
	hundreds := func(at int64) int64 { return at/100 + math.MaxUint32 - 500 }
	arista := func(at int64) []byte {
		at += second - 5000
		return ethernet(0xd28b, u16(1), u16(0x10), u32(uint32(at/second)), u32(uint32(at%second)), u16(0x0800), writePacket())
	}
	for _, test := range []struct {
		name    string
		gap     int64
		mirrors []stamped
		fault   string // part of it; empty if the clock is used
	}{
		{"100 ns, wrapping", 1000, []stamped{ticking(1, 1, hundreds)}, ""},
		{"several wraps between frames", 1000 * second, []stamped{ticking(1, 1, hundreds)}, ""},
		{"1588, wrapping each second", 7_000_001, []stamped{ticking(1, 2, func(at int64) int64 { return at % second })}, ""},
		{"1588, wrapping at 32 bits", 7_000_001, []stamped{ticking(1, 2, func(at int64) int64 { return at })}, ""},
		{"custom, in nanoseconds", 1_000_000, []stamped{ticking(1, 3, func(at int64) int64 { return at })}, ""},
		{"Arista", 1000, []stamped{arista}, ""},
		{"two synchronised switches", 1000, []stamped{ticking(1, 1, hundreds), ticking(2, 1, hundreds)}, ""},
		{"100 us", 1000, []stamped{ticking(1, 0, func(at int64) int64 { return at / 100_000 })}, "coarser"},
		{"stuck", 1000, []stamped{ticking(1, 1, func(int64) int64 { return 0 })}, "stands still"},
		{"stuck, with few frames", second, []stamped{ticking(1, 1, func(int64) int64 { return 7 })}, "stands still"},
		{"in steps of a millisecond", 1000, []stamped{ticking(1, 1, func(at int64) int64 { return at / 1e6 * 1e4 })}, "coarse steps"},
		{"a tenth too fast", 100_000, []stamped{ticking(1, 1, func(at int64) int64 { return at / 90 })}, "disagrees"},
		{"custom, in microseconds", 100_000, []stamped{ticking(1, 3, func(at int64) int64 { return at / 1000 })}, "disagrees"},
	} {
		d := decode.NewDecoder(decode.Options{})
		const frames, settled = 2000, 500
		decoded, captured := replay(d, frames, test.gap, test.mirrors...)
		for _, m := range d.Mirrors() {
			if m.HardwareTime != (test.fault == "") || !strings.Contains(m.ClockFault, test.fault) {
				t.Errorf("%s: %+v", test.name, m)
			}
		}
		for i := settled; i < frames; i++ {
			want := captured[0] // the anchor's delay, and no jitter
			if test.fault != "" {
				want = captured[i]
			}
			if decoded[i] != want {
				t.Errorf("%s: frame %d is %d ns late, want %d", test.name, i, decoded[i], want)
				break
			}
		}
	}
}

func TestFreeRunningClocksStayTogether(t *testing.T) {
	d := decode.NewDecoder(decode.Options{})
	fast := ticking(1, 1, func(at int64) int64 { return (at + at/10_000) / 100 })
	slow := ticking(2, 1, func(at int64) int64 { return (at-at/10_000)/100 + 123_456_789 })
	decoded, _ := replay(d, 20_000, 1_000_000, fast, slow) // unsteered, they would part by 4 ms
	for i := 4; i < len(decoded); i++ {
		if max(decoded[i], -decoded[i]) > 120_000 || math.Abs(float64(decoded[i]-decoded[i-2])) > 800 {
			t.Fatalf("frame %d is %d ns late, after %d", i, decoded[i], decoded[i-2])
		}
	}
	if m := d.Mirrors(); !m[0].HardwareTime || !m[1].HardwareTime {
		t.Errorf("%+v", m)
	}
}

func TestAClockThatIsSetIsAnchoredAgain(t *testing.T) {
	d := decode.NewDecoder(decode.Options{})
	decoded, captured := replay(d, 400, 1_000_000, ticking(1, 1, func(at int64) int64 { return at/100 + at/200e6*1e7 }))
	if decoded[199] != captured[0] || decoded[399] != captured[200] || !d.Mirrors()[0].HardwareTime {
		t.Errorf("late by %d and %d ns, want %d and %d; %+v", decoded[199], decoded[399], captured[0], captured[200], d.Mirrors())
	}
}
