package main

import (
	"errors"
	"os"
	"path/filepath"
	"slices"

	"github.com/roce-pcap/roce-pcap/capture"
	"github.com/roce-pcap/roce-pcap/internal/human"
	"github.com/roce-pcap/roce-pcap/internal/scenario"
)

// collector times one file that holds three switches' mirror sessions against the same frames in three files.
func collector(b *bench) {
	const points = 3
	s := cluster(b.scaled(baseFrames)/points, baseConnections)
	s.Hops, s.Points = scenario.Path(points+1), slices.Repeat(s.Points, points)
	s.Hops[points-1].Forward.Faults = troubles()
	var files []string
	for _, name := range []string{"leaf1", "spine", "leaf2", "all"} {
		files = append(files, filepath.Join(b.dir, "collector-"+name+".pcap"))
		defer os.Remove(files[len(files)-1])
	}
	// Each point's frames go, wrapped in ERSPAN, to a file of its own and to the last one.
	var mirrors scenario.Collector
	ledger := b.writePcaps(s, files, func(to []recordWriter, point int, r *capture.Record) error {
		mirrors.Wrap(point, r)
		return errors.Join(to[point](r), to[points](r))
	})
	var frames uint64
	for _, point := range ledger.Points {
		frames += point.Frames
	}
	b.heading("analyze: one file of %d mirror sessions and %s frames", points, human.Number(frames))
	times := b.race(b.compareCommand(files[:points]), b.analyzeCommand(files[points]))
	b.ratio("time against compare on them apart", times[1], times[0], 1)
	b.resident(times[1], 256*megabyte)
	b.agrees(checkHops(b.hops(), ledger.Hops))
}
