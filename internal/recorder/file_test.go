package recorder

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/roce-pcap/roce-pcap/capture"
)

func TestPacketsAreWrittenAsTheWriterWould(t *testing.T) {
	var want bytes.Buffer
	writer, _ := capture.NewWriter(&want, capture.Section{})
	_ = writer.AddInterface(capture.Interface{})
	want.Reset()
	f := &file{buffer: bytes.Repeat([]byte{0xff}, 1000)[:0]}
	for size := range 10 {
		r := &capture.Record{Data: bytes.Repeat([]byte{7}, size), Length: 1500, Time: 1_769_900_400_123_456_789}
		_ = writer.WritePacket(r, "")
		f.writePacket(r)
	}
	if !bytes.Equal(f.buffer, want.Bytes()) || f.buffered != 10 {
		t.Errorf("got  %x\nwant %x", f.buffer, want.Bytes())
	}
}

// A write can fail at any byte.
func TestMendKeepsExactlyTheWholeBlocks(t *testing.T) {
	var stream bytes.Buffer
	writer, _ := capture.NewWriter(&stream, capture.Section{})
	ends := []int{0, stream.Len()}
	_ = writer.AddInterface(capture.Interface{LinkType: capture.LinkEthernet})
	ends = append(ends, stream.Len())
	for size := range 4 {
		_ = writer.WritePacket(&capture.Record{Data: make([]byte, size)}, "")
		ends = append(ends, stream.Len())
	}
	path := filepath.Join(t.TempDir(), "out")
	for written := range stream.Len() + 1 {
		_ = os.Remove(path) // from the round before
		f, err := create(path)
		if err != nil {
			t.Fatal(err)
		}
		_, _ = f.File.Write(stream.Bytes()[:written])
		f.salvage(stream.Bytes()[:written])
		f.mend()
		_ = f.Close()
		next, _ := slices.BinarySearch(ends, written+1)
		got, _ := os.ReadFile(path)
		if !bytes.Equal(got, stream.Bytes()[:ends[next-1]]) || int(f.size) != len(got) || int(f.frames) != max(next-3, 0) {
			t.Fatalf("of %d bytes it kept %d and counted %d frames; blocks end at %v", written, len(got), f.frames, ends)
		}
	}
}

func TestExpand(t *testing.T) {
	t.Setenv("SLURMD_NODENAME", "gpu/07")
	if got := Expand("run/{host}-{device}-{other}.pcapng", "mlx5_0:2"); got != "run/gpu-07-mlx5_0-2-{other}.pcapng" {
		t.Errorf("got %q", got)
	}
}

// --force deletes these, so a near miss must never be among them.
func TestEarlierPartsAreOnlyOurOwn(t *testing.T) {
	dir := t.TempDir()
	for _, name := range []string{
		"a.part00001.pcapng", "a.part123456.pcapng",
		"a.pcapng", "a.part1.pcapng", "a.part00001.pcap", "aa.part00001.pcapng", "a.part00001.pcapng.bak", "a-20260101.pcapng",
	} {
		if err := os.WriteFile(filepath.Join(dir, name), nil, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	path := filepath.Join(dir, "a.pcapng")
	if got, want := earlierParts(path), []string{partName(path, 1), partName(path, 123456)}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
