package main

import (
	"fmt"
	"time"

	"github.com/roce-pcap/roce-pcap/internal/human"
	"github.com/roce-pcap/roce-pcap/internal/scenario"
)

// comparePoints joins two captures of one link, taken 37 s and 50 ppm apart.
func comparePoints(b *bench) error {
	small, err := b.input("compare-small", twoPoints(b.scaled(baseFrames/4)))
	if err != nil {
		return err
	}
	s := twoPoints(b.scaled(baseFrames))
	in, err := b.input("compare", s)
	if err != nil {
		return err
	}
	b.heading("compare: two files of %s frames, %s", human.Number(in.frames()), human.Count(baseConnections, "QP"))
	times, err := b.race(b.compareCommand(small), b.compareCommand(in), tcpdump(in.Files[0]), tcpdump(in.Files[1]))
	if err != nil {
		return err
	}
	b.ratio("time against tcpdump -r of both", times[1], usage{Wall: times[2].Wall + times[3].Wall}, 2)
	b.resident(times[1], 256*megabyte)
	b.flat("the same against a quarter as many", times[0], times[1])
	return b.checkHop(in.Ledger.Hops[0], s.Points[1].Offset)
}

func (b *bench) compareCommand(in input) []string {
	return b.ours("compare", in.Files[0], in.Files[1], "--link-speed", "400G")
}

// laneCounts are the counts of one direction in compare's report.
type laneCounts struct {
	Matched       uint64 `json:"matched"`
	Lost          uint64 `json:"lost"`
	CaptureMissed uint64 `json:"capture_missed"`
	Reordered     uint64 `json:"reordered"`
	CEMarked      uint64 `json:"ce_marked"`
}

func (b *bench) checkHop(truth scenario.HopTruth, offset time.Duration) error {
	var report struct {
		Hops [1]struct {
			Offset           time.Duration `json:"clock_offset_ns"`
			Forward, Reverse laneCounts
		}
	}
	if err := readJSON(b.reportPath(), &report); err != nil {
		return err
	}
	hop := report.Hops[0]
	var wrong []string
	check := func(name string, got laneCounts, t scenario.LaneTruth) {
		if want := (laneCounts{t.Matched, t.Lost, t.CaptureMissed, t.Reordered, t.CEMarked}); got != want {
			wrong = append(wrong, fmt.Sprintf("%s is %+v, want %+v", name, got, want))
		}
	}
	check("forward", hop.Forward, truth.Forward)
	check("reverse", hop.Reverse, truth.Reverse)
	if (hop.Offset - offset).Abs() > time.Microsecond {
		wrong = append(wrong, fmt.Sprintf("clock offset is %v, want %v", hop.Offset, offset))
	}
	b.agrees(wrong)
	return nil
}
