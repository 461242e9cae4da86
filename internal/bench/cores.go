package main

import (
	"errors"
	"fmt"
	"io"
	"runtime"
	"time"

	"github.com/roce-pcap/roce-pcap/capture"
	"github.com/roce-pcap/roce-pcap/internal/pipeline"
)

// cores reports how well the analysis of a file spreads, from its times on one core and on two.
func (b *bench) cores(file string, one, two usage) {
	if runtime.NumCPU() < 2 {
		b.note("one core against two", "not measured: there is only one")
	} else {
		b.aim("one core against two", timesOf(one, two), "at least 1.5", one.Wall.Seconds() >= 1.5*two.Wall.Seconds())
	}
	var runs []usage
	for range b.runs {
		runs = append(runs, usage{Wall: b.readAlone(file)})
	}
	b.ratio("reading, as a share of the CPU time", typical(runs), usage{Wall: one.CPU}, 0.25)
}

// readAlone times the stage that only one core can do, in this process: reading the file and finding its records.
func (b *bench) readAlone(file string) time.Duration {
	source := b.open(file)
	defer source.Close()
	blocks, ok := source.(pipeline.BlockSource)
	if !ok {
		check(fmt.Errorf("%s is not read in blocks", file))
	}
	const most = 4096
	records, buffer, start := make([]capture.Record, 0, most), []byte(nil), time.Now()
	for err := error(nil); !errors.Is(err, io.EOF); {
		check(err)
		records, buffer, err = blocks.ReadBlock(records[:0], buffer, most)
	}
	return time.Since(start)
}
