package analyze

import (
	"math"
	"time"

	"github.com/roce-pcap/roce-pcap/decode"
)

const (
	// clockStep is the least backward jump that counts. Queues of one capture interleave by less.
	clockStep = int64(time.Millisecond)
	// The resolution is tested on the first resolutionStride frames and each such frame after, as a division is slow.
	resolutionStride = 64
)

// clock watches the capture's timestamps.
type clock struct {
	first, earliest, latest, previous int64
	resolution                        int64
	steps                             uint64
	firstStep                         FrameRef
}

func (c *clock) tick(p *decode.Packet, frames uint64) {
	if frames < resolutionStride || frames%resolutionStride == 0 || p.Time < c.previous {
		c.examine(p, frames)
	}
	c.previous, c.latest = p.Time, max(c.latest, p.Time)
}

func (c *clock) examine(p *decode.Packet, frames uint64) {
	if frames == 1 {
		*c = clock{first: p.Time, earliest: p.Time, latest: p.Time, previous: p.Time, resolution: int64(time.Second)}
	}
	c.earliest = min(c.earliest, p.Time)
	for p.Time%c.resolution != 0 && (p.Time-c.first)%c.resolution != 0 {
		c.resolution /= 10
	}
	if c.previous-p.Time > clockStep {
		if c.steps++; c.steps == 1 {
			c.firstStep = refTo(p)
		}
	}
}

// nextExamined returns the first frame after that many whose time may show a finer resolution.
func (c *clock) nextExamined(frames uint64) uint64 {
	switch {
	case c.resolution == 1:
		return math.MaxUint64
	case frames < resolutionStride:
		return frames + 1
	}
	return frames - frames%resolutionStride + resolutionStride
}
