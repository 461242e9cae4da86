package decode_test

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/gopacket"
	"github.com/google/gopacket/layers"
	"github.com/google/gopacket/pcapgo"

	"github.com/roce-pcap/roce-pcap/capture"
	"github.com/roce-pcap/roce-pcap/decode"
	"github.com/roce-pcap/roce-pcap/decode/bth"
)

// benchFile writes 4 KiB WRITE packets, cut to snap bytes, with an ACK after every seventh.
func benchFile(b *testing.B, ng bool, frames, snap int, wrap func([]byte) []byte) string {
	data := wrap(ethernet(0x0800, roce4(bth.Header{Opcode: bth.WriteMiddle, PKey: 0xffff, DestQP: 9}, pattern(4096))))
	ack := wrap(ethernet(0x0800, roce4(bth.Header{Opcode: bth.Acknowledge, PKey: 0xffff, DestQP: 8}, nil)))
	var file bytes.Buffer
	var write func(r *capture.Record) error
	if ng {
		w, err := capture.NewWriter(&file, capture.Section{})
		must(b, err)
		must(b, w.AddInterface(capture.Interface{LinkType: capture.LinkEthernet}))
		write = func(r *capture.Record) error { return w.WritePacket(r, "") }
	} else {
		w := pcapgo.NewWriterNanos(&file)
		must(b, w.WriteFileHeader(uint32(snap), layers.LinkTypeEthernet))
		write = func(r *capture.Record) error {
			return w.WritePacket(gopacket.CaptureInfo{CaptureLength: len(r.Data), Length: int(r.Length)}, r.Data)
		}
	}
	for i := range frames {
		r := record(data)
		if i%8 == 7 {
			r = record(ack)
		}
		r.Data = r.Data[:min(len(r.Data), snap)]
		must(b, write(r))
	}
	name := filepath.Join(b.TempDir(), "bench")
	must(b, os.WriteFile(name, file.Bytes(), 0o600))
	return name
}

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

// BenchmarkReadAndDecode gives the time per frame, beside that of only reading the same bytes.
func BenchmarkReadAndDecode(b *testing.B) {
	plain := func(frame []byte) []byte { return frame }
	for _, test := range []struct {
		name         string
		ng           bool
		frames, snap int
		wrap         func([]byte) []byte
	}{
		{"headers", false, 400_000, 128, plain},
		{"headers-pcapng", true, 400_000, 128, plain},
		{"headers-erspan", false, 400_000, 178, func(frame []byte) []byte { return erspan2(0, 0, frame) }},
		{"whole", false, 20_000, 9000, plain},
	} {
		b.Run(test.name, func(b *testing.B) {
			name := benchFile(b, test.ng, test.frames, test.snap, test.wrap)
			for mode, pass := range map[string]func(*testing.B, string){"decode": decodeFile, "cat": catFile} {
				b.Run(mode, func(b *testing.B) {
					for b.Loop() {
						pass(b, name)
					}
					b.ReportMetric(float64(b.Elapsed())/float64(b.N*test.frames), "ns/frame")
				})
			}
		})
	}
}

func decodeFile(b *testing.B, name string) {
	source, err := capture.Open(b.Context(), []string{name}, capture.Options{})
	must(b, err)
	defer source.Close()
	d := decode.NewDecoder(decode.Options{})
	var p decode.Packet
	for r, err := source.Next(); err == nil; r, err = source.Next() {
		if d.Decode(r, &p); p.Kind != decode.RoCE {
			b.Fatalf("kind %d", p.Kind)
		}
	}
}

func catFile(b *testing.B, name string) {
	file, err := os.Open(name)
	must(b, err)
	defer file.Close()
	_, err = io.CopyBuffer(struct{ io.Writer }{io.Discard}, struct{ io.Reader }{file}, make([]byte, 128<<10))
	must(b, err)
}
