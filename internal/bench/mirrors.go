package main

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"os"
	"slices"

	"github.com/roce-pcap/roce-pcap/capture"
	"github.com/roce-pcap/roce-pcap/decode"
	"github.com/roce-pcap/roce-pcap/internal/human"
	"github.com/roce-pcap/roce-pcap/internal/pipeline"
)

// mirrors times the usual job in the forms in which a switch or a capture card delivers it.
func mirrors(b *bench) {
	in := b.input("headers", cluster(b.scaled(baseFrames), baseConnections))
	b.heading("analyze: the %s header-only frames as a mirror gives them", human.Number(in.frames()))
	for _, form := range []struct {
		name string
		open func(*bufio.Writer) frameWriter
	}{{"ERSPAN II", erspanWriter}, {"four interfaces", interfacesWriter}} {
		file := in.Files[0] + ".mirrored"
		b.rewrite(in.Files[0], file, form.open)
		times := b.race(b.analyzeCommand(in.Files[0]), b.analyzeCommand(file))
		check(os.Remove(file))
		b.ratio(form.name+" against plain pcap", times[1], times[0], 1.5)
		b.resident(times[1], 64*megabyte)
		b.checkTotals(in.Ledger)
	}
}

type frameWriter func(*capture.Record, *decode.Packet) error

// rewrite copies a file's frames to a new one, in another form.
func (b *bench) rewrite(from, to string, open func(*bufio.Writer) frameWriter) {
	source := b.open(from)
	defer source.Close()
	w, finish := create(to)
	defer finish()
	check(pipeline.Each(b.ctx, source, decode.NewDecoder(decode.Options{}), open(w), nil))
}

// erspanWriter wraps each frame as one session of a switch does.
func erspanWriter(w *bufio.Writer) frameWriter {
	const lengthAt, sequenceAt, ethernetSize = 16, 38, 14
	frame := slices.Concat(
		[]byte{2, 0, 0, 0, 0, 1, 2, 0, 0, 0, 0, 2, 0x08, 0x00},                         // Ethernet
		[]byte{0x45, 0, 0, 0, 0, 0, 0x40, 0, 64, 47, 0, 0, 192, 0, 2, 1, 192, 0, 2, 2}, // IPv4
		[]byte{0x10, 0, 0x88, 0xbe, 0, 0, 0, 0},                                        // GRE, with a sequence number
		[]byte{0x10, 0, 0x18, 1, 0, 0, 0, 0},                                           // session 1, which keeps the frame's tag
	)
	header, write := len(frame), pcapWriter(w)
	return func(r *capture.Record, _ *decode.Packet) error {
		frame = append(frame[:header], r.Data...)
		length := header + int(r.Length)
		binary.BigEndian.PutUint16(frame[lengthAt:], uint16(length-ethernetSize))
		binary.BigEndian.PutUint32(frame[sequenceAt:], uint32(r.ID))
		return write(&capture.Record{Time: r.Time, Data: frame, Length: uint32(length)})
	}
}

// interfacesWriter spreads the senders over the ports of a capture card, in pcapng.
func interfacesWriter(w *bufio.Writer) frameWriter {
	const ports = 4
	out := must(capture.NewWriter(w, capture.Section{}))
	for i := range ports {
		check(out.AddInterface(capture.Interface{Name: fmt.Sprint("port", i), LinkType: capture.LinkEthernet}))
	}
	return func(r *capture.Record, p *decode.Packet) error {
		moved := *r
		moved.Interface = uint16(p.Src[len(p.Src)-1] % ports)
		return out.WritePacket(&moved, "")
	}
}
