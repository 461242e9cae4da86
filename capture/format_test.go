package capture_test

import (
	"bytes"
	"fmt"
	"math"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/roce-pcap/roce-pcap/capture"
)

func TestPcap(t *testing.T) {
	for _, b := range []builder{little, big} {
		frames, input := read(t, b.pcapHeader(microseconds, 276), b.pcapRecord(math.MaxUint32, 7, 100, "abc"), b.pcapRecord(1, 0, 1, "longer"))
		same(t, "microseconds", []frame{
			{Number: 1, Time: math.MaxUint32*1e9 + 7000, Data: "abc", Length: 100, Link: 276},
			{Number: 2, Time: 1e9, Data: "longer", Length: 6, Link: 276},
		}, frames)
		same(t, "input", capture.Input{Name: "-", Format: "pcap", Frames: 2, Interfaces: []capture.Interface{{LinkType: 276, SnapLength: 128, Resolution: 1000}}}, input)

		frames, _ = read(t, b.pcapHeader(nanoseconds, 2<<28|1<<26|1), b.pcapRecord(1, 7, 8, "dataFCS!"), b.pcapRecord(1, 8, 100, "cut"))
		same(t, "with an FCS", []frame{{Number: 1, Time: 1e9 + 7, Data: "data", Length: 4, Link: 1}, {Number: 2, Time: 1e9 + 8, Data: "cut", Length: 96, Link: 1}}, frames)

		frames, _ = read(t, b.pcapHeader(0xa1b2cd34, 1), b.fields(1, 2, 3, 3, "8 extra.", "abc"))
		same(t, "modified", []frame{{Number: 1, Time: 1e9 + 2000, Data: "abc", Length: 3, Link: 1}}, frames)
	}
}

func TestJoinedFiles(t *testing.T) {
	frames, input := read(t, timed("a", 1), timed("b", 2), big.pcapHeader(microseconds, 101), big.pcapRecord(0, 3, 1, "c"))
	same(t, "frames", []frame{{1, 1, "a", 1, 0, 1, 0}, {2, 2, "b", 1, 0, 1, 0}, {3, 3000, "c", 1, 1, 101, 0}}, frames)
	same(t, "damage", nil, input.Damage)
}

// variedPcapng has two sections and every kind of block.
func variedPcapng(b, other builder) [][]byte {
	return [][]byte{
		b.section(),
		b.port(1, b.option(2, "eth0"), b.option(9, byte(9)), b.option(8, uint64(100e9)), b.option(14, int64(10)),
			b.option(4, "\xc0\x00\x02\x01\xff\xff\xff\x00"), b.option(5, append(netip.IPv6Loopback().AsSlice(), 128))),
		b.port(1, b.option(13, byte(32))),
		b.packet(0, 5, "first", b.option(1, "a comment"), b.option(2, 2)),
		b.block(0xbad, 32473, "custom"),
		b.block(4, 0),
		b.packet(1, 6, "secondFCS!"),
		b.block(9, "__REALTIME_TIMESTAMP=1700000000000000\nMESSAGE=x\n"),
		b.block(0x80000001, "local"),
		b.block(3, 6, "simple"),
		b.block(0x40000bad, 32473, "custom"),
		b.block(2, uint16(0), uint16(0xffff), 0, 7, 3, 9, "old"),
		b.statistics(0),
		other.section(),
		other.port(101),
		other.packet(0, 8, "last"),
	}
}

func TestPcapng(t *testing.T) {
	for _, orders := range [][2]builder{{little, big}, {big, little}} {
		file := slices.Concat(variedPcapng(orders[0], orders[1])...)
		frames, input := read(t, file)
		same(t, "frames", []frame{
			{1, 10e9 + 5, "first", 5, 0, 1, capture.Outbound},
			{3, 6000, "second", 6, 1, 1, 0},
			{5, 6000, "simple", 6, 0, 1, 0},
			{7, 10e9 + 7, "old", 9, 0, 1, 0},
			{8, 8000, "last", 4, 2, 101, 0},
		}, frames)
		same(t, "input", capture.Input{Name: "-", Format: "pcapng", Frames: 5, Interfaces: []capture.Interface{
			{Name: "eth0", LinkType: 1, Resolution: 1, Speed: 100e9, Addresses: []netip.Addr{netip.MustParseAddr("192.0.2.1"), netip.IPv6Loopback()}},
			{LinkType: 1, Resolution: 1000},
			{LinkType: 101, Resolution: 1000},
		}}, input)

		trickled, _, err := tryRead(t, iotest.DataErrReader(iotest.OneByteReader(bytes.NewReader(file))))
		must(t, err)
		same(t, "a byte at a time", frames, trickled)
	}
}

func TestTimeResolutions(t *testing.T) {
	for _, test := range []struct {
		resolution byte
		ticks      uint64
		offset     int64
		want       int64
	}{
		{0, 3, 0, 3e9},
		{12, 1_500_000_000_999, 0, 1.5e9},
		{19, 1e19, 0, 1e9},
		{0x80 | 20, 1 << 19, 0, 0.5e9},
		{0x80 | 32, 1_700_000_000<<32 | 1<<31, 0, 1_700_000_000.5e9},
		{0x80 | 63, 1 << 62, 0, 0.5e9},
		{0, 3, -1, 2e9},
		{0, 3, math.MinInt64, 0},
		{0, math.MaxUint64, 0, math.MaxInt64},
		{0x80 | 10, math.MaxUint64, 0, math.MaxInt64},
		{0, 3, math.MaxInt64, math.MaxInt64},
	} {
		b := little
		frames, _ := read(t, b.section(), b.port(1, b.option(9, test.resolution), b.option(14, test.offset)), b.packet(0, test.ticks, "x"))
		same(t, fmt.Sprintf("%+v", test), test.want, frames[0].Time)
	}
}

func TestDropped(t *testing.T) {
	b := little
	card := func(n uint64) []byte { return b.option(5, n) }
	kernel := func(n uint64) []byte { return b.option(7, n) }
	after := func(n uint64) []byte { return b.packet(0, 0, "x", b.option(4, n)) }
	for name, test := range map[string]struct {
		blocks [][]byte
		want   *uint64
	}{
		"not recorded":       {[][]byte{b.statistics(0, b.option(4, uint64(9)))}, nil},
		"marked unknown":     {[][]byte{b.statistics(0, card(math.MaxUint64))}, nil},
		"none":               {[][]byte{b.statistics(0, card(0))}, new(uint64(0))},
		"running totals":     {[][]byte{b.statistics(0, card(1), kernel(2)), b.statistics(0, kernel(5))}, new(uint64(6))},
		"per packet":         {[][]byte{after(2), after(3)}, new(uint64(5))},
		"told both ways":     {[][]byte{after(2), after(3), b.statistics(0, kernel(6))}, new(uint64(6))},
		"ports and sections": {[][]byte{b.port(1), after(1), b.statistics(1, card(2)), b.section(), b.port(1), after(4)}, new(uint64(7))},
	} {
		_, input := read(t, b.section(), b.port(1), slices.Concat(test.blocks...))
		same(t, name, test.want, input.Dropped)
	}
}

func TestCutAtEveryByte(t *testing.T) {
	pcap := [][]byte{little.pcapHeader(nanoseconds, 1), little.pcapRecord(1, 0, 3, "abc"), little.pcapRecord(2, 0, 9, "de")}
	for _, parts := range [][][]byte{pcap, variedPcapng(little, big)} {
		file := slices.Concat(parts...)
		for size := range len(parts[0]) {
			if _, _, err := tryRead(t, bytes.NewReader(file[:size])); err == nil {
				t.Errorf("a header cut to %d bytes was accepted", size)
			}
		}
		for start, i := len(parts[0]), 1; i < len(parts); start, i = start+len(parts[i]), i+1 {
			want, input := read(t, file[:start])
			same(t, "damage between records", nil, input.Damage)
			for size := start + 1; size < start+len(parts[i]); size++ {
				got, input := read(t, file[:size])
				same(t, "frames", want, got)
				if d := input.Damage; d == nil || d.Offset != int64(start) || d.Cause != "the file is cut short" || !d.CutShort {
					t.Fatalf("cut to %d: damage %+v", size, d)
				}
			}
		}
	}
}

func TestDamage(t *testing.T) {
	b := little
	pcap, ng := timed("a", 1), slices.Concat(b.section(), b.port(1), b.packet(0, 0, "a"))
	for cause, parts := range map[string][2][]byte{
		"claims 4294967295 bytes":    {pcap, b.fields(1, 0, -1, -1)},
		"zeros stand":                {pcap, make([]byte, 64)},
		"impossible length 0":        {ng, make([]byte, 64)},
		"impossible length 13":       {ng, b.fields(6, 13, 0, 0)},
		"claims 268435456 bytes":     {ng, b.fields(6, 1<<28, 0)},
		"cut short":                  {ng, b.fields(77, 1<<28, 0)},
		"two lengths differ":         {ng, b.fields(77, 12, 16)},
		"names interface 1":          {ng, b.packet(1, 0, "b")},
		"claims 5 bytes":             {ng, b.block(6, 0, 0, 0, 5, 5, "four")},
		"packet block is too short":  {ng, b.block(6, 0)},
		"resolution 10^-64":          {ng, b.port(1, b.option(9, byte(64)))},
		"resolution 2^-64":           {ng, b.port(1, b.option(9, byte(0x80|64)))},
		"no byte-order mark":         {ng, b.block(0x0a0d0d0a, 0, 0, 0, 0)},
		"pcapng version 2":           {ng, b.block(0x0a0d0d0a, 0x1a2b3c4d, 2, 0, 0)},
		"more than 65536 interfaces": {ng, bytes.Repeat(b.port(1), 1<<16)},
	} {
		frames, input := read(t, parts[0], parts[1])
		if d := input.Damage; len(frames) != 1 || d == nil || d.Frame != 2 || !strings.Contains(d.Cause, cause) {
			t.Errorf("%s: %d frames, damage %+v", cause, len(frames), d)
		}
	}
}

func TestLargeRecordsAndBlocks(t *testing.T) {
	b, largest := little, strings.Repeat("x", capture.MaxFrameSize)
	frames, input := read(t, b.section(), b.port(1), b.packet(0, 0, largest), b.block(0xbad, make([]byte, 9<<20)), b.packet(0, 0, "next"))
	if len(frames) != 2 || frames[0].Data != largest || frames[1].Number != 3 || input.Damage != nil {
		t.Errorf("%d frames, damage %+v", len(frames), input.Damage)
	}
}

func seedFiles(tb testing.TB) [][]byte {
	ng := slices.Concat(variedPcapng(little, big)...)
	return [][]byte{timed("pcap", 1, 2), ng, gzipped(ng), zstded(ng), written(tb)}
}

// checkSane reads a file that may hold anything.
func checkSane(t *testing.T, file []byte) {
	frames, input, err := tryRead(t, bytes.NewReader(file))
	if err == nil && input.Frames != uint64(len(frames)) {
		t.Fatalf("%d frames, counted as %d", len(frames), input.Frames)
	}
	for _, f := range frames {
		if int(f.Length) < len(f.Data) || len(f.Data) > capture.MaxFrameSize || f.Time < 0 || input.Interfaces[f.Interface].LinkType != f.Link {
			t.Fatalf("%+v in %+v", f, input)
		}
	}
	blocksAgree(t, file, "-")
}

func TestEveryByteDamaged(t *testing.T) {
	for _, file := range seedFiles(t) {
		for at := range file {
			file[at] ^= 0x84
			checkSane(t, file)
			file[at] ^= 0x84
		}
	}
}

func FuzzRead(f *testing.F) {
	for _, seed := range seedFiles(f) {
		f.Add(seed)
	}
	f.Fuzz(checkSane)
}

func TestARaisedLengthIsNotTakenForACut(t *testing.T) {
	b := little
	pcap, ng := timed("a", 1), slices.Concat(b.section(), b.port(1), b.packet(0, 0, "a"))
	for name, parts := range map[string][2][]byte{
		"above the wire's":     {pcap, b.fields(1, 0, 5000, 60, 0)},
		"above the snap":       {pcap, b.fields(1, 0, 1<<20, 1<<20, 0)},
		"of a packet block":    {ng, b.fields(6, 1<<20, 0, 0, 0, 60, 60, 0)},
		"of another block":     {ng, b.fields(5, 1<<20, 0, 0, 0, 0, 0, 0)},
		"of a block passed by": {ng, b.fields(77, 1<<28, 0)},
	} {
		if _, input := read(t, parts[0], parts[1]); input.Damage == nil || input.Damage.CutShort {
			t.Errorf("a length %s: damage %+v", name, input.Damage)
		}
	}
}
