package capture_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"github.com/roce-pcap/roce-pcap/capture"
)

// builder writes the parts of a capture file by hand, in one byte order.
type builder struct{ order binary.ByteOrder }

var little, big = builder{binary.LittleEndian}, builder{binary.BigEndian}

// fields takes an int for a uint32.
func (b builder) fields(values ...any) (out []byte) {
	for _, value := range values {
		switch v := value.(type) {
		case int:
			value = uint32(v)
		case string:
			value = []byte(v)
		}
		var err error
		if out, err = binary.Append(out, b.order, value); err != nil {
			panic(err)
		}
	}
	return out
}

func pad(data []byte) []byte { return append(data, make([]byte, -len(data)&3)...) }

func (b builder) pcapHeader(magic, link uint32) []byte {
	return b.fields(magic, uint16(2), uint16(4), 0, 0, 128, link)
}

func (b builder) pcapRecord(seconds, fraction uint32, length int, data string) []byte {
	return b.fields(seconds, fraction, len(data), length, data)
}

func (b builder) block(kind uint32, values ...any) []byte {
	body := pad(b.fields(values...))
	return b.fields(kind, len(body)+12, body, len(body)+12)
}

func (b builder) option(code uint16, value any) []byte {
	data := b.fields(value)
	return pad(b.fields(code, uint16(len(data)), data))
}

func (b builder) section() []byte {
	return b.block(0x0a0d0d0a, 0x1a2b3c4d, uint16(1), uint16(0), int64(-1))
}

func (b builder) port(link uint16, options ...[]byte) []byte {
	return b.block(1, link, uint16(0), 0, slices.Concat(options...))
}

func (b builder) packet(port int, ticks uint64, data string, options ...[]byte) []byte {
	return b.block(6, port, uint32(ticks>>32), uint32(ticks), len(data), len(data), pad([]byte(data)), slices.Concat(options...))
}

func (b builder) statistics(port int, options ...[]byte) []byte {
	return b.block(5, port, 0, 0, slices.Concat(options...))
}

const microseconds, nanoseconds = 0xa1b2c3d4, 0xa1b23c4d

// timed is a pcap file with a frame at each time, holding name.
func timed(name string, times ...uint32) []byte {
	file := little.pcapHeader(nanoseconds, 1)
	for _, time := range times {
		file = append(file, little.pcapRecord(0, time, len(name), name)...)
	}
	return file
}

func gzipped(data []byte) []byte {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = w.Write(data)
	_ = w.Close()
	return out.Bytes()
}

func zstded(data []byte) []byte {
	w, _ := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1))
	return w.EncodeAll(data, nil)
}

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func save(tb testing.TB, dir, name string, data []byte) string {
	name = filepath.Join(dir, name)
	must(tb, os.WriteFile(name, data, 0o600))
	return name
}

// frame is a record that outlives the next one.
type frame struct {
	Number    uint64
	Time      int64
	Data      string
	Length    uint32
	Interface uint16
	Link      capture.LinkType
	Direction capture.Direction
}

func frameOf(r *capture.Record) frame {
	return frame{r.ID.Number(), r.Time, string(r.Data), r.Length, r.Interface, r.LinkType, r.Direction}
}

func drain(tb testing.TB, source capture.Source) (frames []frame) {
	tb.Helper()
	for {
		switch r, err := source.Next(); {
		case errors.Is(err, io.EOF):
			must(tb, source.Close())
			return frames
		case !errors.Is(err, capture.ErrIdle):
			must(tb, err)
			frames = append(frames, frameOf(r))
		}
	}
}

func tryRead(tb testing.TB, r io.Reader) ([]frame, capture.Input, error) {
	tb.Helper()
	source, err := capture.Open(tb.Context(), []string{"-"}, capture.Options{Stdin: r})
	if err != nil {
		return nil, capture.Input{}, err
	}
	frames := drain(tb, source)
	return frames, source.Inputs()[0], nil
}

func read(tb testing.TB, parts ...[]byte) ([]frame, capture.Input) {
	tb.Helper()
	frames, input, err := tryRead(tb, bytes.NewReader(slices.Concat(parts...)))
	must(tb, err)
	return frames, input
}

func same[T any](tb testing.TB, what string, want, got T) {
	tb.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateComparable(netip.Addr{})); diff != "" {
		tb.Errorf("%s (-want +got):\n%s", what, diff)
	}
}
