package pause

import (
	"cmp"

	"github.com/roce-pcap/roce-pcap/decode/pfc"
)

// slowestClock is the slowest link of unknown speed on which a timer is taken to have run up to the next frame.
const slowestClock = 10e9

// clock runs while one sender pauses one priority.
type clock struct {
	total          int64 // before the latest frame
	began, at      int64 // the time of the first frame of this pause, and of the latest
	sure, possible int64 // how long its timer runs
	pairs          Pairs
}

// Pairs sums up the pauses that ran from an XOFF to an XON, whose length needs no link speed.
type Pairs struct {
	Count          uint64
	Total, Longest int64
}

func (c *clock) add(at int64, quanta uint16, speed uint64) {
	if gap := at - c.at; gap < 0 || gap > c.possible || c.possible == 0 {
		c.total, c.began = c.total+c.sure, at
	} else if c.total += gap; quanta == 0 {
		c.pairs = Pairs{c.pairs.Count + 1, c.pairs.Total + at - c.began, max(c.pairs.Longest, at-c.began)}
	}
	c.at = at
	c.sure = int64(pfc.Duration(uint64(quanta), cmp.Or(speed, fastestLink)))
	c.possible = int64(pfc.Duration(uint64(quanta), cmp.Or(speed, slowestClock)))
}

func (c *clock) read(now int64) int64 { return c.total + max(min(now-c.at, c.sure), 0) }

// Pairs returns those of a port and priority. It has none if another port with that address paused the priority too.
func (t *Tracker) Pairs(port *Port, priority int) Pairs {
	s := t.senders[port.MAC]
	for _, other := range s.ports {
		if other != port && other.Timers[priority] != nil {
			return Pairs{}
		}
	}
	return s.clocks[priority].pairs
}
