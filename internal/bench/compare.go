package main

import (
	"fmt"
	"slices"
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
	shorter, err := b.race(b.compareCommand(small))
	if err != nil {
		return err
	}
	s := twoPoints(b.scaled(baseFrames))
	in, err := b.input("compare", s)
	if err != nil {
		return err
	}
	b.heading("compare: two files of %s frames, %s", human.Number(in.frames()), human.Count(baseConnections, "QP"))
	times, err := b.raceBaseline(b.compareCommand(in), tcpdump(in.Files[0]), tcpdump(in.Files[1]))
	if err != nil {
		return err
	}
	b.ratio("time against tcpdump -r of both", times[0], usage{Wall: times[1].Wall + times[2].Wall}, 2)
	b.resident(times[0], 256*megabyte)
	b.flat("the same against a quarter as many", shorter[0], times[0])
	return b.checkHop(in.Ledger.Hops[0], s.Points[1].Offset)
}

// manyPoints compares a long path of points, each with more connections than a cache holds.
func manyPoints(b *bench) error {
	const points, limit = 16, 3000 * megabyte
	qps := b.scaled(100_000)
	in, err := b.input("points", longPath(points, qps))
	if err != nil {
		return err
	}
	b.heading("compare: %d points of %s frames, %s", len(in.Files), human.Number(in.frames()), human.Count(qps, "QP"))
	if finished, err := b.underCap(limit, b.compareCommand(in)); !finished {
		return err
	}
	var report struct{ Hops []hopCounts }
	if err := readJSON(b.reportPath(), &report); err != nil {
		return err
	}
	if len(report.Hops) != len(in.Ledger.Hops) {
		b.agrees([]string{fmt.Sprintf("%d hops, want %d", len(report.Hops), len(in.Ledger.Hops))})
		return nil
	}
	var wrong []string
	for i, hop := range report.Hops {
		wrong = append(wrong, hop.check(in.Ledger.Hops[i])...)
	}
	b.agrees(wrong)
	return nil
}

func (b *bench) compareCommand(in input) []string {
	return b.ours(slices.Concat([]string{"compare", "--link-speed", "400G"}, in.Files)...)
}

// laneCounts are the counts of one direction in compare's report.
type laneCounts struct {
	Matched       uint64 `json:"matched"`
	Lost          uint64 `json:"lost"`
	CaptureMissed uint64 `json:"capture_missed"`
	Reordered     uint64 `json:"reordered"`
	CEMarked      uint64 `json:"ce_marked"`
}

type hopCounts struct {
	Offset           time.Duration `json:"clock_offset_ns"`
	Forward, Reverse laneCounts
}

func (h hopCounts) check(truth scenario.HopTruth) (wrong []string) {
	check := func(name string, got laneCounts, t scenario.LaneTruth) {
		if want := (laneCounts{t.Matched, t.Lost, t.CaptureMissed, t.Reordered, t.CEMarked}); got != want {
			wrong = append(wrong, fmt.Sprintf("%s is %+v, want %+v", name, got, want))
		}
	}
	check("forward", h.Forward, truth.Forward)
	check("reverse", h.Reverse, truth.Reverse)
	return wrong
}

func (b *bench) checkHop(truth scenario.HopTruth, offset time.Duration) error {
	var report struct{ Hops [1]hopCounts }
	if err := readJSON(b.reportPath(), &report); err != nil {
		return err
	}
	hop := report.Hops[0]
	wrong := hop.check(truth)
	if (hop.Offset - offset).Abs() > time.Microsecond {
		wrong = append(wrong, fmt.Sprintf("clock offset is %v, want %v", hop.Offset, offset))
	}
	b.agrees(wrong)
	return nil
}
