package main

import (
	"bufio"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/google/gopacket"
	"github.com/google/gopacket/layers"
	"github.com/google/gopacket/pcapgo"

	"github.com/roce-pcap/roce-pcap/capture"
	"github.com/roce-pcap/roce-pcap/internal/scenario"
)

// input is a scenario's captures, one for each point, and their truth.
type input struct {
	Recipe string // a hash of the scenario, which tells whether kept files will do
	Files  []string
	Ledger *scenario.Ledger
}

func (in input) frames() uint64 { return in.Ledger.Points[0].Frames }

// input writes the scenario to NAME-POINT.pcap, unless an earlier run did.
func (b *bench) input(name string, s scenario.Scenario) (input, error) {
	recipe, err := json.Marshal(s)
	if err != nil {
		return input{}, err
	}
	in := input{Recipe: fmt.Sprintf("%x", sha256.Sum256(recipe))}
	index := filepath.Join(b.dir, name+".json")
	if kept := (input{}); readJSON(index, &kept) == nil && kept.Recipe == in.Recipe {
		return kept, nil
	}
	_ = os.Remove(index) // it must not vouch for files that are half rewritten
	var writers []io.Writer
	for _, point := range s.Points {
		file, err := os.Create(filepath.Join(b.dir, name+"-"+point.Name+".pcap"))
		if err != nil {
			return input{}, err
		}
		defer file.Close()
		in.Files, writers = append(in.Files, file.Name()), append(writers, file)
	}
	if in.Ledger, err = b.writePcap(s, writers...); err != nil {
		return input{}, err
	}
	for _, w := range writers {
		// Otherwise the kernel would write them back while the commands are timed.
		if err := w.(*os.File).Sync(); err != nil {
			return input{}, err
		}
	}
	data, err := json.MarshalIndent(in, "", "  ")
	if err != nil {
		return input{}, err
	}
	return in, os.WriteFile(index, data, 0o666)
}

// writePcap writes classic pcap, which is what tcpdump reads fastest.
func (b *bench) writePcap(s scenario.Scenario, points ...io.Writer) (*scenario.Ledger, error) {
	const bufferSize, maxSnap = 1 << 20, 1 << 16
	var buffers []*bufio.Writer
	var writers []*pcapgo.Writer
	for i, w := range points {
		buffers = append(buffers, bufio.NewWriterSize(w, bufferSize))
		writers = append(writers, pcapgo.NewWriterNanos(buffers[i]))
		if err := writers[i].WriteFileHeader(maxSnap, layers.LinkTypeEthernet); err != nil {
			return nil, err
		}
	}
	ledger, err := s.Run(func(point int, r *capture.Record) error {
		if r.ID.Number()%4096 == 0 && b.ctx.Err() != nil {
			return b.ctx.Err()
		}
		info := gopacket.CaptureInfo{Timestamp: time.Unix(0, r.Time), CaptureLength: len(r.Data), Length: int(r.Length)}
		return writers[point].WritePacket(info, r.Data)
	})
	for _, buffer := range buffers {
		err = errors.Join(err, buffer.Flush())
	}
	return ledger, err
}

// piped runs a command with a one-point scenario on its standard input, which needs no disk.
func (b *bench) piped(s scenario.Scenario, args []string) (usage, *scenario.Ledger, error) {
	reader, writer, err := os.Pipe()
	if err != nil {
		return usage{}, nil, err
	}
	var ledger *scenario.Ledger
	written := make(chan error)
	go func() {
		var err error
		ledger, err = b.writePcap(s, writer)
		written <- errors.Join(err, writer.Close())
	}()
	u, err := b.measure(reader, args...)
	_ = reader.Close() // ends the writer, if the command did not read it all
	err = errors.Join(err, <-written)
	return u, ledger, err
}

func readJSON(path string, into any) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	return json.Unmarshal(data, into)
}
