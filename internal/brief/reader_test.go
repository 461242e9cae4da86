package brief_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"unsafe"

	"github.com/google/go-cmp/cmp"

	"github.com/roce-pcap/roce-pcap/capture"
	"github.com/roce-pcap/roce-pcap/decode"
	"github.com/roce-pcap/roce-pcap/decode/bth"
	"github.com/roce-pcap/roce-pcap/internal/brief"
	"github.com/roce-pcap/roce-pcap/internal/scenario"
)

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

// traffic has every operation in both directions, with handshakes, marks and losses.
func traffic(ipv6 bool, vlan uint16, snap int) (records []capture.Record) {
	work := scenario.Work{Ops: []scenario.Op{scenario.Write, scenario.Send, scenario.Read}, Size: 768, Messages: 10}
	s := scenario.Scenario{
		Hops: scenario.Path(2), Points: []scenario.Point{{Snap: snap}},
		Flows: []scenario.Flow{{Connections: 6, Near: scenario.Hosts(3), MTU: 256, IPv6: ipv6, VLAN: vlan, Work: work, Back: work}},
	}
	s.Hops[0].Forward.Faults = []scenario.Fault{
		{Do: scenario.Drop, Kinds: scenario.Data, OneIn: 100}, {Do: scenario.MarkCE, Kinds: scenario.Data, OneIn: 20},
	}
	_, _ = s.Run(func(_ int, r *capture.Record) error {
		records = append(records, capture.Record{Data: slices.Clone(r.Data), Time: r.Time, Length: r.Length})
		return nil
	})
	return records
}

// framings holds that traffic over both IP versions, with and without a tag, whole and cut.
func framings() (all [][]capture.Record) {
	for i := range 8 {
		all = append(all, traffic(i&1 != 0, uint16(i&2*50), i&4*24))
	}
	return all
}

func fileOf(tb testing.TB, records []capture.Record) []byte {
	var file bytes.Buffer
	w, err := capture.NewWriter(&file, capture.Section{})
	must(tb, err)
	for range 2 {
		must(tb, w.AddInterface(capture.Interface{LinkType: capture.LinkEthernet}))
	}
	for i := range records {
		must(tb, w.WritePacket(&records[i], ""))
	}
	return file.Bytes()
}

func open(tb testing.TB, file []byte) capture.Source {
	source, err := capture.Open(tb.Context(), []string{"-"}, capture.Options{Stdin: bytes.NewReader(file)})
	must(tb, err)
	tb.Cleanup(func() { _ = source.Close() })
	return source
}

func save(tb testing.TB, records []capture.Record) string {
	name := filepath.Join(tb.TempDir(), "frames.pcapng")
	must(tb, os.WriteFile(name, fileOf(tb, records), 0o600))
	return name
}

func openFile(tb testing.TB, name string) capture.Source {
	source, err := capture.Open(tb.Context(), []string{name}, capture.Options{})
	must(tb, err)
	tb.Cleanup(func() { _ = source.Close() })
	return source
}

func decodeNext(tb testing.TB, source capture.Source, decoder *decode.Decoder, p *decode.Packet) {
	record, err := source.Next()
	for errors.Is(err, capture.ErrIdle) {
		record, err = source.Next()
	}
	must(tb, err)
	decoder.Decode(record, p)
}

// checkFrame holds all that a batch says of frame i to the decoder's packet.
func checkFrame(tb testing.TB, b *brief.Batch, i int, want *decode.Packet) {
	f, got := &b.Frames[i], *b.Packet(i, &decode.Packet{PSN: 1, Tunnel: 1})
	if b.Whole(i) == nil {
		got.ICRC = want.ICRC
	}
	if want.Control == nil {
		got.Control = nil // it may be left over from an earlier batch
	}
	if got != *want && !cmp.Equal(&got, want) {
		tb.Fatalf("frame %d (-decoder +batch):\n%s", want.Frame, cmp.Diff(want, &got))
	}
	if want.Kind != decode.RoCE {
		if f.DestQP != brief.NotRoCE {
			tb.Fatalf("frame %d is not RoCE, and has QP %d", want.Frame, f.DestQP)
		}
		return
	}
	var set brief.Frame
	set.Set(want)
	syndrome, msn := b.AETH(i)
	if f.Route != brief.RouteOf(&want.Src, &want.Dst, want.Tunnel) || f.Path() != set.Path() ||
		f.Marking != set.Marking || f.IsManagement() != want.IsManagement() || syndrome != want.Syndrome || msn != want.MSN {
		tb.Fatalf("frame %d is %+v, from %+v", want.Frame, f, want)
	}
	if !f.IsShortIPv4() {
		if src, dst := b.Addresses(i); *src != want.Src || *dst != want.Dst {
			tb.Fatalf("frame %d runs from %v to %v", want.Frame, src.IP(), dst.IP())
		}
	}
}

// agrees reads a file in runs and frame by frame, and returns the least share of its frames that were short.
func agrees(tb testing.TB, file []byte) float64 {
	least := 1.0
	for _, source := range []capture.Source{open(tb, file), struct{ capture.Source }{open(tb, file)}} {
		plain, decoder := open(tb, file), decode.NewDecoder(decode.Options{})
		reader := brief.NewReader(source, decode.NewDecoder(decode.Options{}))
		var b brief.Batch
		var err error
		frames, short := 0, 0
		for size := 1; err == nil || errors.Is(err, capture.ErrIdle); size = size*3%200 + 1 {
			err = reader.Fill(&b, size)
			for i := range b.Frames {
				var want decode.Packet
				decodeNext(tb, plain, decoder, &want)
				checkFrame(tb, &b, i, &want)
				if frames++; b.Whole(i) == nil {
					short++
				}
			}
		}
		if _, end := plain.Next(); !errors.Is(err, io.EOF) || end == nil {
			tb.Fatalf("the reader ended with %v after %d frames, and the file with %v", err, frames, end)
		}
		least = min(least, float64(short)/float64(frames))
	}
	return least
}

func TestFrameIsOneCacheLine(t *testing.T) {
	if size := unsafe.Sizeof(brief.Frame{}); size != 64 {
		t.Errorf("a frame has %d bytes", size)
	}
}

func TestPlainTrafficIsShortAndAsDecoded(t *testing.T) {
	for i, records := range framings() {
		if share := agrees(t, fileOf(t, records)); share < 0.8 {
			t.Errorf("framing %d: %.0f%% of the frames are short", i, 100*share)
		}
	}
}

func TestFramesAreShortAgainAfterOtherTraffic(t *testing.T) {
	other := slices.Repeat([]capture.Record{{Data: make([]byte, 100)}}, 200)
	records := slices.Concat(other, traffic(false, 0, 0))
	if short := agrees(t, fileOf(t, records)) * float64(len(records)); short < 0.7*float64(len(records)-len(other)) {
		t.Errorf("%.0f of %d frames are short", short, len(records))
	}
}

// A frame that differs from a known one in any bit of its headers, or in how it was captured, must not pass for it.
func TestNearTwinsAreToldApart(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	for _, records := range framings() {
		var twins []capture.Record
		seen := map[uint32]bool{}
		for _, r := range records {
			if seen[r.Length] {
				continue
			}
			seen[r.Length] = true
			for bit := range 8 * min(len(r.Data), 96) {
				twin := r
				twin.Data = slices.Clone(r.Data)
				twin.Data[bit/8] ^= 1 << (bit % 8)
				twins = append(twins, r, twin)
			}
			for range 50 {
				twin := r
				twin.Data, twin.Length = r.Data[:len(r.Data)-random.IntN(2)*random.IntN(len(r.Data))], r.Length-uint32(random.IntN(2)*8)
				twin.Interface, twin.Direction = uint16(random.IntN(2)), capture.Direction(random.IntN(3))
				twins = append(twins, r, twin, twin)
			}
		}
		agrees(t, fileOf(t, twins))
	}
}

func TestTheTwoSpecialQueuePairsAreNeverShort(t *testing.T) {
	for _, records := range framings() {
		decoder, known := decode.NewDecoder(decode.Options{}), len(records)
		for _, r := range records[:known] {
			var p decode.Packet
			if r.LinkType = capture.LinkEthernet; !decoder.DecodePlain(&r, &p) || p.Opcode == bth.CNP {
				continue
			}
			r.Data = slices.Clone(r.Data)
			at := bytes.Index(r.Data, binary.BigEndian.AppendUint32([]byte{0xff, 0xff}, p.DestQP)) // after the partition key
			binary.BigEndian.PutUint32(r.Data[at+2:], uint32(len(records)%2))
			records = append(records, r)
		}
		var b brief.Batch
		must(t, brief.NewReader(openFile(t, save(t, records)), decoder).Fill(&b, len(records)))
		for i := known; i < len(records); i++ {
			if b.Whole(i) == nil {
				t.Fatalf("frame %d to QP %d is short", i+1, b.Frames[i].DestQP)
			}
		}
	}
}

func TestMixedFramings(t *testing.T) {
	records, random := slices.Concat(framings()...), rand.New(rand.NewPCG(7, 8))
	random.Shuffle(len(records), func(i, j int) { records[i], records[j] = records[j], records[i] })
	agrees(t, fileOf(t, records))
}

func TestCommittedCaptures(t *testing.T) {
	names, err := filepath.Glob("../../testdata/pcaps/*/*/*.pcap*")
	if must(t, err); len(names) == 0 {
		t.Fatal("no captures")
	}
	for _, name := range names {
		file, err := os.ReadFile(name)
		must(t, err)
		agrees(t, file)
	}
}

func FuzzReader(f *testing.F) {
	for _, records := range framings() {
		for _, r := range records[len(records)/2:][:8] {
			f.Add(r.Data, r.Length, uint8(20), []byte{1})
		}
	}
	f.Fuzz(func(t *testing.T, data []byte, length uint32, at uint8, change []byte) {
		known := capture.Record{Data: data[:min(len(data), 1000)], Length: length}
		twin := capture.Record{Data: slices.Clone(known.Data), Length: length}
		copy(twin.Data[min(int(at), len(twin.Data)):], change)
		agrees(t, fileOf(t, []capture.Record{known, known, twin, twin, known, twin}))
	})
}

func BenchmarkReader(b *testing.B) {
	name := save(b, slices.Repeat(traffic(false, 100, 96), 200))
	run := func(label string, read func(capture.Source, *decode.Decoder)) {
		b.Run(label, func(b *testing.B) {
			for b.Loop() {
				read(openFile(b, name), decode.NewDecoder(decode.Options{}))
			}
		})
	}
	packets, batch := make([]decode.Packet, 4096), &brief.Batch{}
	run("decoder", func(source capture.Source, decoder *decode.Decoder) {
		for i := 0; ; i++ {
			record, err := source.Next()
			if err != nil {
				return
			}
			decoder.Decode(record, &packets[i%len(packets)])
		}
	})
	run("reader", func(source capture.Source, decoder *decode.Decoder) {
		for reader, err := brief.NewReader(source, decoder), error(nil); err == nil; {
			err = reader.Fill(batch, len(packets))
		}
	})
}
