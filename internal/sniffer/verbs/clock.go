//go:build linux && (amd64 || arm64)

package verbs

import (
	"fmt"
	"math"
	"math/bits"
	"time"
)

const (
	// settingPeriod is how often the clocks are compared, in nanoseconds. A crystal 100 ppm off gains 100 us in the first.
	settingPeriod = 1e9
	// maxSlew is the error, in nanoseconds, past which system time is taken to have been set, and is followed at once.
	maxSlew = 2e6
)

// clock turns a card's ticks into system time. It changes its rate to follow
// system time, and does not jump, so that the gaps between frames stay true.
type clock struct {
	read    func() (ticks uint64, err error)
	now     func() int64
	unused  int     // high bits that a stamp lacks
	nominal float64 // nanoseconds a tick

	anchor  reading // a point on the line in use
	perTick float64
	last    reading // the latest comparison
}

// reading is one instant on both clocks.
type reading struct {
	ticks uint64
	time  int64
}

func newClock(kHz, mask uint64, read func() (uint64, error)) (*clock, error) {
	c := &clock{read: read, now: func() int64 { return time.Now().UnixNano() }, unused: bits.LeadingZeros64(mask), nominal: 1e6 / float64(kHz)}
	if err := c.set(); err != nil {
		return nil, fmt.Errorf("the card's clock cannot be read (%w)", err)
	}
	return c, nil
}

// compare takes the quickest of a few readings, which is the one least disturbed.
func (c *clock) compare() (best reading, err error) {
	quickest := int64(math.MaxInt64)
	for range 5 {
		before := c.now()
		ticks, err := c.read()
		if err != nil {
			return best, err
		}
		if took := c.now() - before; took < quickest {
			quickest, best = took, reading{ticks, before + took/2}
		}
	}
	return best, nil
}

// set compares the clocks, and picks the rate that makes them meet at the next comparison.
func (c *clock) set() error {
	now, err := c.compare()
	if err != nil {
		return err
	}
	shown, ticks := c.timeOf(now.ticks), c.ticksBetween(c.last.ticks, now.ticks)
	if behind := float64(now.time - shown); c.perTick == 0 || ticks <= 0 || math.Abs(behind) > maxSlew {
		c.anchor, c.perTick = now, c.nominal
	} else {
		c.anchor, c.perTick = reading{now.ticks, shown}, float64(now.time-c.last.time)/float64(ticks)*(1+behind/settingPeriod)
	}
	c.last = now
	return nil
}

// follow sets the clock if that is due. One that can no longer be read keeps its rate.
func (c *clock) follow(now int64) {
	if since := now - c.last.time; since >= settingPeriod || since < 0 {
		_ = c.set()
	}
}

func (c *clock) ticksBetween(from, to uint64) int64 { return int64((to-from)<<c.unused) >> c.unused }

func (c *clock) timeOf(ticks uint64) int64 {
	return c.anchor.time + int64(float64(c.ticksBetween(c.anchor.ticks, ticks))*c.perTick)
}
