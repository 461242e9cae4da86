package main

import (
	"fmt"
	"slices"
	"time"

	"github.com/roce-pcap/roce-pcap/internal/human"
	"github.com/roce-pcap/roce-pcap/internal/scenario"
)

// comparePoints joins two captures of one link, taken 37 s and 50 ppm apart.
func comparePoints(b *bench) {
	small := b.input("compare-small", twoPoints(b.scaled(baseFrames/4)))
	shorter := b.race(b.compareCommand(small.Files))
	s := twoPoints(b.scaled(baseFrames))
	in := b.input("compare", s)
	b.heading("compare: two files of %s frames, %s", human.Number(in.frames()), human.Count(baseConnections, "QP"))
	times := b.raceBaseline(b.compareCommand(in.Files), tcpdump(in.Files[0]), tcpdump(in.Files[1]))
	b.ratio("time against tcpdump -r of both", times[0], usage{Wall: times[1].Wall + times[2].Wall}, 2)
	b.resident(times[0], 256*megabyte)
	b.flat("the same against a quarter as many", shorter[0], times[0])
	hops, offset := b.hops(), s.Points[1].Offset
	wrong := checkHops(hops, in.Ledger.Hops)
	if len(hops) > 0 && (hops[0].Offset-offset).Abs() > time.Microsecond {
		wrong = append(wrong, fmt.Sprintf("clock offset is %v, want %v", hops[0].Offset, offset))
	}
	b.agrees(wrong)
}

// manyPoints compares a long path of points, each with more connections than a cache holds.
func manyPoints(b *bench) {
	const points, limit = 16, 3000 * megabyte
	qps := b.scaled(100_000)
	in := b.input("points", longPath(points, qps))
	b.heading("compare: %d points of %s frames, %s", len(in.Files), human.Number(in.frames()), human.Count(qps, "QP"))
	if b.underCap(limit, b.compareCommand(in.Files)) {
		b.agrees(checkHops(b.hops(), in.Ledger.Hops))
	}
}

func (b *bench) compareCommand(files []string) []string {
	return b.ours(slices.Concat([]string{"compare", "--link-speed", "400G"}, files)...)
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

func (b *bench) hops() []hopCounts { return lastReport[struct{ Hops []hopCounts }](b).Hops }

// checkHops returns a line for each direction that disagrees with the ledger.
func checkHops(hops []hopCounts, truth []scenario.HopTruth) (wrong []string) {
	if len(hops) != len(truth) {
		return []string{fmt.Sprintf("%d hops, want %d", len(hops), len(truth))}
	}
	checkLane := func(name string, got laneCounts, t scenario.LaneTruth) {
		if want := (laneCounts{t.Matched, t.Lost, t.CaptureMissed, t.Reordered, t.CEMarked}); got != want {
			wrong = append(wrong, fmt.Sprintf("%s is %+v, want %+v", name, got, want))
		}
	}
	for i, hop := range hops {
		checkLane("forward", hop.Forward, truth[i].Forward)
		checkLane("reverse", hop.Reverse, truth[i].Reverse)
	}
	return wrong
}
