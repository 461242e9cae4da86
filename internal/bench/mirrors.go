package main

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"github.com/google/gopacket"
	"github.com/google/gopacket/layers"
	"github.com/google/gopacket/pcapgo"

	"github.com/roce-pcap/roce-pcap/capture"
	"github.com/roce-pcap/roce-pcap/decode"
	"github.com/roce-pcap/roce-pcap/internal/human"
	"github.com/roce-pcap/roce-pcap/internal/pipeline"
)

// mirrors times the usual job in the forms in which a switch or a capture card delivers it.
func mirrors(b *bench) error {
	in, err := b.input("headers", cluster(b.scaled(baseFrames), baseConnections))
	if err != nil {
		return err
	}
	b.heading("analyze: the %s header-only frames as a mirror gives them", human.Number(in.frames()))
	for _, form := range []struct {
		name string
		open func(io.Writer) (frameWriter, error)
	}{{"ERSPAN II", erspanWriter}, {"four interfaces", interfacesWriter}} {
		file, err := b.rewrite(in.Files[0], form.open)
		if err != nil {
			return err
		}
		times, err := b.race(b.analyzeCommand(in.Files[0]), b.analyzeCommand(file))
		if err = errors.Join(err, os.Remove(file)); err != nil {
			return err
		}
		b.ratio(form.name+" against plain pcap", times[1], times[0], 1.5)
		b.resident(times[1], 64*megabyte)
		if err := b.checkTotals(in.Ledger); err != nil {
			return err
		}
	}
	return nil
}

type frameWriter func(*capture.Record, *decode.Packet) error

// rewrite returns the name of a new file that holds the same frames in another form.
func (b *bench) rewrite(name string, open func(io.Writer) (frameWriter, error)) (string, error) {
	source, err := capture.Open(b.ctx, []string{name}, capture.Options{})
	if err != nil {
		return "", err
	}
	defer source.Close()
	file, err := os.Create(name + ".mirrored")
	if err != nil {
		return "", err
	}
	defer file.Close()
	buffer := bufio.NewWriterSize(file, 1<<20)
	write, err := open(buffer)
	if err == nil {
		err = pipeline.Each(b.ctx, source, decode.NewDecoder(decode.Options{}), write, nil)
	}
	return file.Name(), errors.Join(err, buffer.Flush(), file.Sync())
}

// erspanWriter wraps each frame as one session of a switch does.
func erspanWriter(w io.Writer) (frameWriter, error) {
	const lengthAt, sequenceAt, ethernetSize = 16, 38, 14
	frame := slices.Concat(
		[]byte{2, 0, 0, 0, 0, 1, 2, 0, 0, 0, 0, 2, 0x08, 0x00},                         // Ethernet
		[]byte{0x45, 0, 0, 0, 0, 0, 0x40, 0, 64, 47, 0, 0, 192, 0, 2, 1, 192, 0, 2, 2}, // IPv4
		[]byte{0x10, 0, 0x88, 0xbe, 0, 0, 0, 0},                                        // GRE, with a sequence number
		[]byte{0x10, 0, 0x18, 1, 0, 0, 0, 0},                                           // session 1, which keeps the frame's tag
	)
	header, out := len(frame), pcapgo.NewWriterNanos(w)
	return func(r *capture.Record, _ *decode.Packet) error {
		frame = append(frame[:header], r.Data...)
		length := header + int(r.Length)
		binary.BigEndian.PutUint16(frame[lengthAt:], uint16(length-ethernetSize))
		binary.BigEndian.PutUint32(frame[sequenceAt:], uint32(r.ID))
		return out.WritePacket(gopacket.CaptureInfo{Timestamp: time.Unix(0, r.Time), CaptureLength: len(frame), Length: length}, frame)
	}, out.WriteFileHeader(1<<16, layers.LinkTypeEthernet)
}

// interfacesWriter spreads the senders over the ports of a capture card, in pcapng.
func interfacesWriter(w io.Writer) (frameWriter, error) {
	const ports = 4
	out, err := capture.NewWriter(w, capture.Section{})
	for i := 0; i < ports && err == nil; i++ {
		err = out.AddInterface(capture.Interface{Name: fmt.Sprint("port", i), LinkType: capture.LinkEthernet})
	}
	return func(r *capture.Record, p *decode.Packet) error {
		moved := *r
		moved.Interface = uint16(p.Src[len(p.Src)-1] % ports)
		return out.WritePacket(&moved, "")
	}, err
}
