package main

import (
	"fmt"
	"os/exec"
	"strings"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/internal/human"
	"github.com/roce-pcap/roce-pcap/internal/scenario"
)

// analyzeCommand names the link speed, so that pauses are timed as well.
func (b *bench) analyzeCommand(file string) []string {
	return b.ours("analyze", file, "--link-speed", "400G")
}

// checkTotals judges the last report against the ledger, so that a fast wrong answer fails.
func (b *bench) checkTotals(ledger *scenario.Ledger) {
	totals := lastReport[struct{ Totals map[string]uint64 }](b).Totals
	b.agrees(ledger.Points[0].Check(totals))
}

func (b *bench) agrees(disagreements []string) {
	b.judge("disagreements with the ledger", human.Number(len(disagreements)), strings.Join(append([]string{"none"}, disagreements...), "; "), len(disagreements) == 0)
}

// headers is the usual job: a header-only capture of a busy link.
func headers(b *bench) {
	in := b.input("headers", cluster(b.scaled(baseFrames), baseConnections))
	b.heading("analyze: %s header-only frames, %s", human.Number(in.frames()), human.Count(baseConnections, "QP"))
	file := in.Files[0]
	ours := b.analyzeCommand(file)
	times := b.raceBaseline(ours, tcpdump(file), []string{"cat", file}, onCores(1, ours), onCores(2, ours))
	b.ratio("time against tcpdump -r", times[0], times[1], 0.6)
	b.note("time against cat", timesOf(times[0], times[2]))
	b.note("CPU time", human.Duration(int64(times[0].CPU)))
	b.cores(file, times[3], times[4])
	b.resident(times[0], 64*megabyte)
	b.checkTotals(in.Ledger)
	b.allocations(in)
	b.againstTshark(in, times[0])
}

// againstTshark gives tshark only the start of the file, and takes off the time it needs to load.
func (b *bench) againstTshark(in input, ours usage) {
	const name = "frames a second against tshark"
	if _, err := exec.LookPath("tshark"); err != nil {
		b.note(name, "not measured: "+err.Error())
		return // no target rests on tshark
	}
	slice := min(100_000, in.frames())
	var times [2]usage
	for i, count := range []uint64{1, slice} {
		times[i] = must(b.measure(nil, "tshark", "-n", "-r", in.Files[0], "-c", fmt.Sprint(count),
			"-T", "fields", "-e", "infiniband.bth.destqp", "-e", "infiniband.bth.psn"))
	}
	ourRate, theirRate := float64(in.frames())/ours.Wall.Seconds(), float64(slice)/(times[1].Wall-times[0].Wall).Seconds()
	b.note(name, fmt.Sprintf("%.0f (%s / %s)", ourRate/theirRate, human.Number(int(ourRate)), human.Number(int(theirRate))))
}

// long shows that memory does not follow the length of a capture.
func long(b *bench) {
	shorter, _ := b.piped(cluster(b.scaled(baseFrames), baseConnections), b.analyzeCommand("-"))
	longer, ledger := b.piped(cluster(b.scaled(10*baseFrames), baseConnections), b.analyzeCommand("-"))
	b.heading("analyze: %s frames through a pipe", human.Number(ledger.Points[0].Frames))
	b.resident(longer, 64*megabyte)
	b.flat("the same against a tenth as many", shorter, longer)
	b.checkTotals(ledger)
}

// fullFrames has every byte captured, so that every ICRC is checked.
func fullFrames(b *bench) {
	s := cluster(b.scaled(250_000), baseConnections)
	s.Points[0].Snap = 0
	s.Hops[0].Forward.Faults = append(troubles(), scenario.Fault{Do: scenario.Corrupt, Kinds: scenario.Data, OneIn: 10_000})
	in := b.input("full", s)
	b.heading("analyze: %s whole frames of 4 KiB", human.Number(in.frames()))
	times := b.race(b.analyzeCommand(in.Files[0]), []string{"cat", in.Files[0]})
	b.ratio("time against cat", times[0], times[1], 3.5)
	totals := lastReport[struct{ Totals analyze.Totals }](b).Totals
	want := in.Ledger.Points[0].RoCEFrames
	b.judge("ICRCs checked", human.Number(totals.ICRCChecked), "all "+human.Number(want), totals.ICRCChecked == want)
	b.checkTotals(in.Ledger)
}

// crowded has more connections at work than a processor's cache holds.
func crowded(b *bench) {
	qps := b.scaled(100_000)
	in := b.input("qps", cluster(b.scaled(baseFrames), qps))
	b.heading("analyze: %s frames, %s", human.Number(in.frames()), human.Count(qps, "QP"))
	times := b.raceBaseline(b.analyzeCommand(in.Files[0]), tcpdump(in.Files[0]))
	b.note("time against tcpdump -r", timesOf(times[0], times[1]))
	b.resident(times[0], 256*megabyte)
	b.checkTotals(in.Ledger)
}
