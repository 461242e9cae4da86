package main

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/google/gopacket"
	"github.com/google/gopacket/layers"
	"github.com/google/gopacket/pcapgo"

	"github.com/roce-pcap/roce-pcap/capture"
	"github.com/roce-pcap/roce-pcap/internal/human"
	"github.com/roce-pcap/roce-pcap/internal/scenario"
)

// collector times one file that holds three switches' mirror sessions against the same frames in three files.
func collector(b *bench) error {
	const points = 3
	s := cluster(b.scaled(baseFrames)/points, baseConnections)
	s.Hops, s.Points = scenario.Path(points+1), slices.Repeat(s.Points, points)
	s.Hops[points-1].Forward.Faults = troubles()
	var files []string
	for _, name := range []string{"leaf1", "spine", "leaf2", "all"} {
		files = append(files, filepath.Join(b.dir, "collector-"+name+".pcap"))
		defer os.Remove(files[len(files)-1])
	}
	ledger, err := writeCollected(s, files)
	if err != nil {
		return err
	}
	var frames uint64
	for _, point := range ledger.Points {
		frames += point.Frames
	}
	b.heading("analyze: one file of %d mirror sessions and %s frames", points, human.Number(frames))
	times, err := b.race(b.compareCommand(input{Files: files[:points]}), b.analyzeCommand(files[points]))
	if err != nil {
		return err
	}
	b.ratio("time against compare on them apart", times[1], times[0], 1)
	b.resident(times[1], 256*megabyte)
	var report struct{ Hops []hopCounts }
	if err := readJSON(b.reportPath(), &report); err != nil {
		return err
	}
	wrong := []string{fmt.Sprintf("%d hops, want %d", len(report.Hops), len(ledger.Hops))}
	if len(report.Hops) == len(ledger.Hops) {
		wrong = slices.Concat(report.Hops[0].check(ledger.Hops[0]), report.Hops[1].check(ledger.Hops[1]))
	}
	b.agrees(wrong)
	return nil
}

// writeCollected writes each point's frames, wrapped in ERSPAN, to a file of its own and to the last one.
func writeCollected(s scenario.Scenario, names []string) (ledger *scenario.Ledger, err error) {
	var writers []*pcapgo.Writer
	for _, name := range names {
		file, failed := os.Create(name)
		if failed != nil {
			return nil, failed
		}
		buffer := bufio.NewWriterSize(file, 1<<20)
		defer func() { err = errors.Join(err, buffer.Flush(), file.Sync(), file.Close()) }()
		writers = append(writers, pcapgo.NewWriterNanos(buffer))
		if err := writers[len(writers)-1].WriteFileHeader(1<<16, layers.LinkTypeEthernet); err != nil {
			return nil, err
		}
	}
	var mirrors scenario.Collector
	return s.Run(func(point int, r *capture.Record) error {
		mirrors.Wrap(point, r)
		info := gopacket.CaptureInfo{Timestamp: time.Unix(0, r.Time), CaptureLength: len(r.Data), Length: int(r.Length)}
		return errors.Join(writers[point].WritePacket(info, r.Data), writers[len(writers)-1].WritePacket(info, r.Data))
	})
}
