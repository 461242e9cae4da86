package capture_test

import (
	"bytes"
	"io"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/roce-pcap/roce-pcap/capture"
	"github.com/roce-pcap/roce-pcap/internal/testkit/oracle"
)

// blocks keeps each Write apart.
type blocks [][]byte

func (b *blocks) Write(p []byte) (int, error) {
	*b = append(*b, bytes.Clone(p))
	return len(p), nil
}

func sampleInterface() capture.Interface {
	return capture.Interface{
		Name: "mlx5_0", LinkType: capture.LinkEthernet, SnapLength: 128, Resolution: 1, Speed: 400e9,
		Addresses: []netip.Addr{netip.MustParseAddr("192.0.2.1"), netip.MustParseAddr("2001:db8::1")},
	}
}

const sampleTime = 1_700_000_000_123_456_789

func writtenBlocks(tb testing.TB, attachment []byte) (out blocks) {
	w, err := capture.NewWriter(&out, capture.Section{Application: "test", Comment: "about the file"})
	must(tb, err)
	must(tb, w.Attach("before", []byte("replaced")))
	must(tb, w.AddInterface(sampleInterface()))
	must(tb, w.WritePacket(&capture.Record{Data: []byte("the first frame"), Length: 1000, Time: sampleTime, Direction: capture.Inbound}, "lost \xff here"))
	must(tb, w.Attach("before", attachment))
	must(tb, w.WritePacket(&capture.Record{Data: []byte("the second frame"), Time: sampleTime + 1}, ""))
	must(tb, w.WriteStatistics(0, capture.Statistics{Time: sampleTime, Received: new(uint64(9)), KernelDrops: new(uint64(7))}))
	must(tb, w.Attach("marker", nil))
	return out
}

func written(tb testing.TB) []byte { return slices.Concat(writtenBlocks(tb, []byte("{}"))...) }

func TestWriteThenRead(t *testing.T) {
	largest := bytes.Repeat([]byte{7}, capture.MaxAttachmentSize)
	frames, input := read(t, writtenBlocks(t, largest)...)
	same(t, "frames", []frame{{1, sampleTime, "the first frame", 1000, 0, 1, capture.Inbound}, {2, sampleTime + 1, "the second frame", 16, 0, 1, 0}}, frames)
	if _, marked := input.Attachments["marker"]; !marked || !bytes.Equal(input.Attachments["before"], largest) {
		t.Error("the attachments differ")
	}
	input.Attachments = nil
	same(t, "input", capture.Input{Name: "-", Format: "pcapng", Frames: 2, Interfaces: []capture.Interface{sampleInterface()}, Dropped: new(uint64(7))}, input)

	parts := writtenBlocks(t, nil)
	same(t, "writes", 8, len(parts))
	for i := range parts {
		_, input := read(t, parts[:i+1]...)
		same(t, "damage after a whole Write", nil, input.Damage)
	}
}

func TestForeignAttachmentsArePassedOver(t *testing.T) {
	b := little
	attachment := func(magic string, version uint16, size int) []byte {
		return b.block(0x80524345, magic, version, uint16(1), size, "nv")
	}
	_, input := read(t, b.section(), attachment("roce-pcap\x00", 2, 1), attachment("elsewhere\x00", 1, 1), attachment("roce-pcap\x00", 1, -1))
	same(t, "foreign", nil, input.Attachments)
	_, input = read(t, b.section(), attachment("roce-pcap\x00", 1, 1))
	same(t, "ours", map[string][]byte{"n": []byte("v")}, input.Attachments)
}

func TestWriterLimitsAndAllocations(t *testing.T) {
	w, err := capture.NewWriter(io.Discard, capture.Section{})
	must(t, err)
	must(t, w.AddInterface(sampleInterface()))
	for name, err := range map[string]error{
		"unknown interface": w.WritePacket(&capture.Record{Interface: 1}, ""),
		"its statistics":    w.WriteStatistics(1, capture.Statistics{}),
		"large frame":       w.WritePacket(&capture.Record{Data: make([]byte, capture.MaxFrameSize+1)}, ""),
		"large attachment":  w.Attach("a", make([]byte, capture.MaxAttachmentSize+1)),
		"long name":         w.Attach(strings.Repeat("a", 256), nil),
	} {
		if err == nil {
			t.Errorf("%s was accepted", name)
		}
	}
	r := &capture.Record{Data: make([]byte, 129), Direction: capture.Outbound}
	same(t, "allocations", 0, testing.AllocsPerRun(100, func() { _ = w.WritePacket(r, "a comment") }))
}

func TestOtherProgramsReadWhatIsWritten(t *testing.T) {
	name := save(t, t.TempDir(), "out.pcapng", slices.Concat(writtenBlocks(t, make([]byte, capture.MaxAttachmentSize))...))
	t.Run("tshark", func(t *testing.T) {
		same(t, "fields", [][]string{
			{"1", "1700000000.123456789", "1000", "mlx5_0", "lost ? here"},
			{"2", "1700000000.123456790", "16", "mlx5_0", ""},
		}, oracle.Fields(t, name, "frame.number", "frame.time_epoch", "frame.len", "frame.interface_name", "frame.comment"))
	})
	t.Run("capinfos", func(t *testing.T) {
		if out := oracle.Run(t, "capinfos", name); !strings.Contains(out, "about the file") || !strings.Contains(out, "Number of stat entries = 1") {
			t.Error(out)
		}
	})
	t.Run("tcpdump", func(t *testing.T) {
		same(t, "count", "2 packets\n", oracle.Run(t, "tcpdump", "--count", "-r", name))
	})
}

func TestFramesAreNumberedAsInWireshark(t *testing.T) {
	file := slices.Concat(variedPcapng(little, little)...)
	var want, got []string
	for _, row := range oracle.Fields(t, save(t, t.TempDir(), "varied", file), "frame.number", "frame.encap_type") {
		if row[1] != "" { // only packets have one
			want = append(want, row[0])
		}
	}
	frames, _ := read(t, file)
	for _, f := range frames {
		got = append(got, strconv.FormatUint(f.Number, 10))
	}
	same(t, "numbers", want, got)
}
