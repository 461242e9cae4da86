package main

import (
	"bufio"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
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
func (b *bench) input(name string, s scenario.Scenario) input {
	in := input{Recipe: fmt.Sprintf("%x", sha256.Sum256(must(json.Marshal(s))))}
	index := filepath.Join(b.dir, name+".json")
	if kept := (input{}); readJSON(index, &kept) == nil && kept.Recipe == in.Recipe {
		return kept
	}
	_ = os.Remove(index) // it must not vouch for files that are half rewritten
	for _, point := range s.Points {
		in.Files = append(in.Files, filepath.Join(b.dir, name+"-"+point.Name+".pcap"))
	}
	in.Ledger = b.writePcaps(s, in.Files, func(to []recordWriter, point int, r *capture.Record) error { return to[point](r) })
	check(os.WriteFile(index, must(json.MarshalIndent(in, "", "  ")), 0o666))
	return in
}

func (b *bench) open(file string) capture.Source {
	return must(capture.Open(b.ctx, []string{file}, capture.Options{}))
}

const bufferSize = 1 << 20

// create returns a new file. finish syncs it, or the kernel would write it back while the commands are timed.
func create(name string) (w *bufio.Writer, finish func()) {
	file := must(os.Create(name))
	w = bufio.NewWriterSize(file, bufferSize)
	return w, func() { check(errors.Join(w.Flush(), file.Sync(), file.Close())) }
}

type recordWriter func(*capture.Record) error

// pcapWriter writes classic pcap, which is what tcpdump reads fastest.
func pcapWriter(w *bufio.Writer) recordWriter {
	const maxSnap = 1 << 16
	out := pcapgo.NewWriterNanos(w)
	_ = out.WriteFileHeader(maxSnap, layers.LinkTypeEthernet) // Flush repeats the error
	return func(r *capture.Record) error {
		info := gopacket.CaptureInfo{Timestamp: time.Unix(0, r.Time), CaptureLength: len(r.Data), Length: int(r.Length)}
		return out.WritePacket(info, r.Data)
	}
}

// writePcaps plays a scenario into new files. deal gives each frame to those that are to hold it.
func (b *bench) writePcaps(s scenario.Scenario, names []string, deal func([]recordWriter, int, *capture.Record) error) *scenario.Ledger {
	var files []recordWriter
	for _, name := range names {
		w, finish := create(name)
		defer finish()
		files = append(files, pcapWriter(w))
	}
	return must(s.Run(func(point int, r *capture.Record) error {
		if r.ID.Number()%4096 == 0 {
			check(b.ctx.Err())
		}
		return deal(files, point, r)
	}))
}

// piped runs a command with a one-point scenario on its standard input, which needs no disk.
func (b *bench) piped(s scenario.Scenario, args []string) (u usage, ledger *scenario.Ledger) {
	reader, writer, err := os.Pipe()
	check(err)
	written := make(chan error)
	go func() {
		buffer := bufio.NewWriterSize(writer, bufferSize)
		write := pcapWriter(buffer)
		var err error
		ledger, err = s.Run(func(_ int, r *capture.Record) error { return cmp.Or(b.ctx.Err(), write(r)) })
		written <- errors.Join(err, buffer.Flush(), writer.Close())
	}()
	u, err = b.measure(reader, args...)
	_ = reader.Close() // ends the writer, if the command did not read it all
	check(errors.Join(err, <-written))
	return u, ledger
}

func readJSON(path string, into any) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	return json.Unmarshal(data, into)
}
