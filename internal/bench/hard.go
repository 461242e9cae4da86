package main

import (
	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/internal/human"
	"github.com/roce-pcap/roce-pcap/internal/scenario"
)

// hardCaptures runs the inputs that could make state grow without end, each under a memory cap.
func hardCaptures(b *bench) error {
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
		in, err := b.input(hard.name, hard.scenario)
		if err != nil {
			return err
		}
		b.heading("analyze: %s frames, %s", human.Number(in.frames()), hard.title)
		u, err := b.measure(nil, capped(hard.limit, b.analyzeCommand(in.Files[0]))...)
		if b.ctx.Err() != nil {
			return b.ctx.Err()
		}
		if err != nil {
			b.judge("finishes under the cap", "no", err.Error(), false)
			continue
		}
		b.resident(u, hard.limit)
		b.note("time", human.Duration(int64(u.Wall)))
		// Connections past the limit are counted, and not followed.
		paired := &in.Ledger.Points[0].PairedConnections
		paired.Evident = min(paired.Evident, analyze.DefaultMaxConnections*9/10)
		if err := b.checkTotals(in.Ledger); err != nil {
			return err
		}
	}
	return nil
}
