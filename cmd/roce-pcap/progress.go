package main

import (
	"os"
	"time"

	"github.com/schollz/progressbar/v3"
)

// progressAfter keeps the bar out of reads that end before anyone could wonder.
const progressAfter = 500 * time.Millisecond

// progress shows how far a long read has come, on a terminal only.
type progress struct {
	enabled bool
	start   time.Time
	bar     *progressbar.ProgressBar
}

func newProgress() *progress {
	return &progress{enabled: redraws(os.Stderr), start: time.Now()}
}

// update takes the bytes read, and their total or 0. A bar that cannot be drawn is no reason to stop.
func (p *progress) update(done, total int64) {
	if !p.enabled || time.Since(p.start) < progressAfter {
		return
	}
	if p.bar == nil {
		if total == 0 {
			total = -1
		}
		p.bar = progressbar.NewOptions64(total,
			progressbar.OptionSetWriter(os.Stderr), progressbar.OptionSetDescription("reading"),
			progressbar.OptionShowBytes(true), progressbar.OptionThrottle(100*time.Millisecond),
			progressbar.OptionSetWidth(30), progressbar.OptionSetSpinnerChangeInterval(0), progressbar.OptionClearOnFinish())
	}
	_ = p.bar.Set64(done)
}

func (p *progress) clear() {
	if p.bar != nil {
		_ = p.bar.Clear()
	}
}
