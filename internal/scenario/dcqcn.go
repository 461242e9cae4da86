package scenario

// A plain DCQCN: a CNP halves the rate, and quiet periods win it back.
const (
	cnpInterval    = 4_000  // ns between one connection's CNPs, as min_time_between_cnps
	cutInterval    = 50_000 // ns between rate cuts
	recoveryPeriod = 55_000 // ns without a CNP for each step up
	fastRecovery   = 5      // steps toward the old rate before the target itself rises
	increaseShare  = 0.02   // of the full rate, added to the target at each later step
	floorShare     = 0.01   // of the full rate
)

// pacer spaces one queue pair's data packets.
type pacer struct {
	full, rate, target float64 // bits per second
	sendAt             int64
	cutAt              int64 // the earliest time for another cut
	stepAt             int64
	steps              int
}

func newPacer(rate uint64) pacer {
	return pacer{full: float64(rate), rate: float64(rate), target: float64(rate)}
}

func (p *pacer) sent(now int64, bytes int) {
	p.climb(now)
	p.sendAt = now + wireTime(bytes, p.rate)
}

func (p *pacer) notified(now int64) {
	p.climb(now)
	p.stepAt, p.steps = now+recoveryPeriod, 0
	if now >= p.cutAt {
		p.cutAt = now + cutInterval
		p.target, p.rate = p.rate, max(p.rate/2, p.full*floorShare)
	}
}

// climb takes the recovery steps that have come due.
func (p *pacer) climb(now int64) {
	for ; p.rate < p.full && p.stepAt <= now; p.stepAt += recoveryPeriod {
		if p.steps++; p.steps > fastRecovery {
			p.target += p.full * increaseShare
		}
		p.rate = min((p.rate+p.target)/2, p.full)
	}
}
