package main

import (
	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/internal/human"
	"github.com/roce-pcap/roce-pcap/internal/scenario"
)

// hardCaptures runs the inputs that could make state grow without end, each under a memory cap.
func hardCaptures(b *bench) {
	frames, qps := b.scaled(baseFrames), b.scaled(1_200_000)
	for _, hard := range []struct {
		name, title string
		scenario    scenario.Scenario
		limit       int64
	}{
		{"gaps", "every packet follows a gap", allGaps(frames), 256 * megabyte},
		{"million", human.Count(qps, "QP"), shortLived(qps), 2000 * megabyte},
		{"backwards", "the clock runs backwards", backwards(frames), 256 * megabyte},
	} {
		in := b.input(hard.name, hard.scenario)
		b.heading("analyze: %s frames, %s", human.Number(in.frames()), hard.title)
		if !b.underCap(hard.limit, b.analyzeCommand(in.Files[0])) {
			continue
		}
		// Connections past the limit are counted, and not followed.
		paired := &in.Ledger.Points[0].PairedConnections
		paired.Evident = min(paired.Evident, analyze.DefaultMaxConnections*9/10)
		b.checkTotals(in.Ledger)
	}
}

// underCap runs a command once, with no more memory than the limit, and judges whether it finishes.
func (b *bench) underCap(limit int64, args []string) (finished bool) {
	u, err := b.measure(nil, capped(limit, args)...)
	check(b.ctx.Err())
	if err != nil {
		b.judge("finishes under the cap", "no", err.Error(), false)
	} else {
		b.resident(u, limit)
		b.note("time", human.Duration(int64(u.Wall)))
	}
	return err == nil
}
