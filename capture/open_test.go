package capture_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/roce-pcap/roce-pcap/capture"
)

func counting(n int) []uint32 {
	times := make([]uint32, n)
	for i := range times {
		times[i] = uint32(i + 1)
	}
	return times
}

func TestCompression(t *testing.T) {
	file := timed("a frame's bytes", counting(50_000)...)
	want, _ := read(t, file)
	for name, pack := range map[string]func([]byte) []byte{"gzip": gzipped, "zstd": zstded} {
		packed := slices.Concat(pack(file[:1000]), pack(file[1000:]))
		got, input := read(t, packed)
		if !slices.Equal(want, got) || input.Compression != name || input.Damage != nil {
			t.Errorf("%s: %d frames of %+v", name, len(got), input)
		}
		got, input = read(t, packed[:len(packed)/2])
		if len(got) < 10_000 || !slices.Equal(want[:len(got)], got) || input.Damage == nil || input.Damage.Cause != "the file is cut short" {
			t.Errorf("%s cut short: %d frames, damage %+v", name, len(got), input.Damage)
		}
		packed[len(packed)-1]++
		if _, input = read(t, packed); input.Damage == nil || !strings.Contains(input.Damage.Cause, name+" data is damaged") {
			t.Errorf("%s with a wrong checksum: damage %+v", name, input.Damage)
		}
	}
	if got, _ := read(t, little.fields(0x184d2a50, 4, "skip"), zstded(file)); len(got) != len(want) {
		t.Errorf("zstd after a skippable frame: %d frames", len(got))
	}
}

func TestRefusals(t *testing.T) {
	dir := t.TempDir()
	good := save(t, dir, "good", timed("a", 1))
	for cause, content := range map[string]string{
		"looks like text":         "12:00:00.000 IP 192.0.2.1 > 192.0.2.2: UDP\n",
		"looks like a zip":        "PK\x03\x04\x14\x00",
		"looks like a tar":        string(gzipped(slices.Concat(make([]byte, 257), []byte("ustar")))),
		"looks like xz":           "\xfd7zXZ\x00",
		"compressed twice":        string(gzipped(gzipped(timed("a")))),
		"gzip data is damaged":    "\x1f\x8b" + strings.Repeat("?", 20),
		"above the limit of 128":  "\x28\xb5\x2f\xfd\x00\xa8\x09\x00\x00x",
		"pcap version 9":          string(little.fields(uint32(microseconds), 9, 0, 0, 0, 1)),
		"not a pcap or pcapng fi": "\x00\x01",
	} {
		name := save(t, dir, "bad", []byte(content))
		for _, names := range [][]string{{name}, {good, name}} {
			if _, err := capture.Open(t.Context(), names, capture.Options{}); err == nil || !strings.HasPrefix(err.Error(), name+": ") || !strings.Contains(err.Error(), cause) {
				t.Errorf("%s: got %v", cause, err)
			}
		}
	}
	for cause, names := range map[string][]string{
		"is a directory":    {dir},
		"absent: ":          {filepath.Join(dir, "absent")},
		"the file is empty": {save(t, dir, "empty", nil), save(t, dir, "also empty", nil)},
		"inside its header": {save(t, dir, "stub", timed("a")[:10])},
		"0 capture files":   nil,
	} {
		if _, err := capture.Open(t.Context(), names, capture.Options{}); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%s: got %v", cause, err)
		}
	}
}

func TestMerge(t *testing.T) {
	dir := t.TempDir()
	late := save(t, dir, "late", gzipped(timed("L", 5, 5, 9)))
	names := []string{
		late, save(t, dir, "early", timed("E", 1, 3, 5)), "-", save(t, dir, "empty", nil), save(t, dir, "no frames", timed("N")),
		save(t, dir, "cut", timed("C", 4, 6)[:50]), filepath.Join(dir, ".") + string(filepath.Separator) + "./late", "-",
	}
	source, err := capture.Open(t.Context(), names, capture.Options{Stdin: bytes.NewReader(timed("S", 2, 7))})
	must(t, err)
	var order []string
	for r, err := source.Next(); !errors.Is(err, io.EOF); r, err = source.Next() {
		must(t, err)
		order = append(order, fmt.Sprintf("%s%d:%d.%d", r.Data, r.Time, r.ID.Input(), r.ID.Number()))
	}
	same(t, "order", "E1:1.1 S2:2.1 E3:1.2 C4:5.1 E5:1.3 L5:0.1 L5:0.2 S7:2.2 L9:0.3", strings.Join(order, " "))
	var inputs []string
	for _, input := range source.Inputs() {
		inputs = append(inputs, fmt.Sprint(filepath.Base(input.Name), " ", input.Frames, " ", input.Damage != nil))
	}
	same(t, "inputs", []string{"late 3 false", "early 3 false", "- 2 false", "empty 0 true", "no frames 0 false", "cut 1 true"}, inputs)
}

func openDescriptors() int {
	entries, _ := os.ReadDir("/proc/self/fd") // none where there is no such folder
	return len(entries)
}

func TestManyRotatedFiles(t *testing.T) {
	const rings, files, each = 5, 1000, 10
	dir, random := t.TempDir(), rand.New(rand.NewPCG(1, 1))
	var names []string
	var size, done, total int64
	for _, i := range random.Perm(files) {
		times := counting(each)
		for j := range times {
			times[j] = uint32((i/rings*each+j)*rings + i%rings)
		}
		file := gzipped(timed("x", times...))
		names, size = append(names, save(t, dir, fmt.Sprint(i), file)), size+int64(len(file))
	}
	before := openDescriptors()
	source, err := capture.Open(t.Context(), names, capture.Options{Progress: func(d, t int64) { done, total = d, t }})
	must(t, err)
	for want := range int64(files * each) {
		r, err := source.Next()
		must(t, err)
		if r.Time != want || want%500 == 0 && openDescriptors() > before+rings+2 {
			t.Fatalf("time %d, want %d; %d descriptors", r.Time, want, openDescriptors()-before)
		}
	}
	same(t, "the rest", nil, drain(t, source))
	same(t, "progress", [2]int64{size, size}, [2]int64{done, total})
}

func TestTooManyFilesAtOnce(t *testing.T) {
	dir := t.TempDir()
	var names []string
	for i := range 257 {
		names = append(names, save(t, dir, fmt.Sprint(i), timed("x", 1, 2)))
	}
	source, err := capture.Open(t.Context(), names, capture.Options{})
	must(t, err)
	defer source.Close()
	if _, err := source.Next(); err == nil || !strings.Contains(err.Error(), "more than 256 files") {
		t.Errorf("got %v", err)
	}
}

func TestAFileThatVanishesMidway(t *testing.T) {
	dir := t.TempDir()
	names := []string{save(t, dir, "a", timed("a", 1)), save(t, dir, "b", timed("b", 2))}
	source, err := capture.Open(t.Context(), names, capture.Options{})
	must(t, err)
	must(t, os.Remove(names[1]))
	if frames := drain(t, source); len(frames) != 1 || source.Inputs()[1].Damage == nil {
		t.Errorf("%d frames of %+v", len(frames), source.Inputs())
	}
}

func TestQuietPipe(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	r, w := io.Pipe()
	defer w.Close()
	file := timed("frame", 1)
	send := func(data []byte) { go func() { _, _ = w.Write(data) }() }
	send(file[:30])
	source, err := capture.Open(ctx, []string{"-"}, capture.Options{Stdin: r})
	must(t, err)
	defer source.Close()
	if _, err := source.Next(); !errors.Is(err, capture.ErrIdle) {
		t.Fatalf("inside a record: got %v", err)
	}
	next := func() (*capture.Record, error) {
		for {
			if record, err := source.Next(); !errors.Is(err, capture.ErrIdle) {
				return record, err
			}
		}
	}
	send(file[30:])
	if record, err := next(); err != nil || string(record.Data) != "frame" {
		t.Fatalf("got %v, %v", record, err)
	}
	go cancel()
	if _, err := next(); !errors.Is(err, context.Canceled) || source.Inputs()[0].Damage != nil {
		t.Errorf("got %v, damage %+v", err, source.Inputs()[0].Damage)
	}
	if _, err := capture.Open(ctx, []string{"-"}, capture.Options{Stdin: r}); !errors.Is(err, context.Canceled) {
		t.Errorf("Open: got %v", err)
	}
}

func TestNextDoesNotAllocate(t *testing.T) {
	const frames = 100_000
	b, dir := little, t.TempDir()
	pcap := save(t, dir, "pcap", timed("some bytes", counting(frames)...))
	ng := save(t, dir, "ng", slices.Concat(b.section(), b.port(1), bytes.Repeat(b.packet(0, 1, "some bytes", b.option(2, 1)), frames)))
	for _, names := range [][]string{{pcap}, {ng}, {pcap, ng}} {
		source, err := capture.Open(t.Context(), names, capture.Options{})
		must(t, err)
		allocations := testing.AllocsPerRun(9, func() {
			for range frames / 10 {
				if _, err := source.Next(); err != nil {
					t.Fatal(err)
				}
			}
		})
		same(t, "allocations", 0, allocations)
		must(t, source.Close())
	}
}

func TestPathsStandInForNames(t *testing.T) {
	paths := map[string]string{"ticket.tgz/a.pcap": save(t, t.TempDir(), "spooled", timed("a", 1)), "fifo": "-"}
	source, err := capture.Open(t.Context(), []string{"ticket.tgz/a.pcap", "fifo"}, capture.Options{Paths: paths, Stdin: bytes.NewReader(timed("b", 2))})
	must(t, err)
	same(t, "frames", 2, len(drain(t, source)))
	same(t, "names", "ticket.tgz/a.pcap fifo", source.Inputs()[0].Name+" "+source.Inputs()[1].Name)
}
