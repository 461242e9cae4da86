package decode

import "math"

// stampUnit says how a mirror's timestamps count and wrap.
type stampUnit uint8

const (
	unitNone      stampUnit = iota
	unit100us               // ERSPAN III's granularities, in their order
	unit100ns               // wraps at 2^32 ticks
	unitIEEE1588            // nanoseconds; switches differ on whether they wrap at 10^9 or 2^32
	unitCustom              // set on the switch and not stated; tried as IEEE 1588
	unitSubsecond           // nanoseconds within a second
)

func (u stampUnit) resolution() int64 {
	switch u {
	case unit100us:
		return 100_000
	case unit100ns:
		return 100
	}
	return 1
}

// stamp is a reading of a mirror's clock, in nanoseconds since it last wrapped.
type stamp struct {
	value int64
	unit  stampUnit
}

func erspanStamp(ticks uint32, granularity byte) stamp {
	unit := unit100us + stampUnit(granularity)
	return stamp{int64(ticks) * unit.resolution(), unit}
}

// Thresholds for trusting a mirror's clock. Times are in nanoseconds.
const (
	// A new clock must stay within trialTolerance of the capture's for trialSpan,
	// which shows that their rates agree. The tolerance covers interrupt coalescing.
	trialTolerance = 2_000_000
	trialSpan      = 50_000_000
	// After that it may stray by provenTolerance, as when copies queue at the
	// mirror port. More means that a clock was set, and a new trial starts.
	provenTolerance = 100_000_000
	// sameClock is how closely two switches' clocks must agree to be taken for
	// synchronised: about the error of anchoring each on its own.
	sameClock = 50_000

	// A clock is stuck or coarse once it repeats a stamp stuckRepeats times while
	// the capture's runs on by stuckSpan. Only a few frames fit in one real tick.
	stuckRepeats = 16
	stuckSpan    = 50_000

	// Every steerSpan the least delayed frame shows how far the clock has drifted
	// from the capture's. Beyond sameClock it is steered back by one part in
	// steerRatio (200 ppm), which outruns two crystals and barely alters intervals.
	steerSpan  = 100_000_000
	steerRatio = 5000
)

const (
	faultCoarse = "its 100 us ticks are coarser than the capture's"
	faultStuck  = "it stands still, or moves in coarse steps"
	faultRate   = "it disagrees with the capture's clock"
	faultUnit   = "its unit is not stated, and the capture is too short to show it"
)

// clock places a mirror's timestamps on the capture's time line. It is anchored
// at its first frame, and the capture's clock tells how often it has wrapped.
type clock struct {
	unit  stampUnit
	fault string // once set, the clock is not read again
	moved bool
	used  bool

	last     int64 // the latest stamp
	time     int64 // that stamp on the capture's time line
	captured int64 // when it was first captured
	repeats  int

	trialStart int64
	proven     bool

	steerStart int64 // when the current span began
	leastDelay int64 // in that span: the capture's time minus ours
	owed       int64 // correction yet to be applied
	credit     int64 // time run that has not yet earned a nanosecond of it
}

func newClock(s stamp, captured int64) *clock {
	c := &clock{unit: s.unit, last: s.value}
	c.anchor(captured)
	if s.unit == unit100us {
		c.fault = faultCoarse
	}
	return c
}

func (c *clock) anchor(captured int64) {
	c.time, c.captured, c.trialStart, c.proven = captured, captured, captured, false
	c.steerStart, c.leastDelay, c.owed = captured, math.MaxInt64, 0
}

// step returns how far the clock has run since its latest stamp: of the answers
// that wrapping allows, the one nearest to what the capture's clock says.
func (c *clock) step(s stamp, captured int64) int64 {
	const second = 1_000_000_000
	expected := captured - c.time
	nearest := func(period int64) int64 {
		off := s.value - c.last - expected
		if abs(off) > period/2 {
			if off %= period; abs(off) > period/2 {
				off -= period * (off / abs(off))
			}
		}
		return off
	}
	off := nearest(c.unit.resolution() << 32)
	if c.unit == unitSubsecond {
		off = nearest(second)
	} else if c.unit >= unitIEEE1588 && max(s.value, c.last) < second && abs(nearest(second)) < abs(off) {
		off = nearest(second)
	}
	return expected + off
}

// agrees reports whether s could be a reading of this clock.
func (c *clock) agrees(s stamp, captured, within int64) bool {
	return s.unit == c.unit && c.fault == "" && abs(c.time+c.step(s, captured)-captured) <= within
}

// read returns the time of a frame, and whether it is better than the capture's.
func (c *clock) read(s stamp, captured int64) (int64, bool) {
	if c.fault != "" || s.unit != c.unit {
		return 0, false
	}
	if s.value == c.last && abs(captured-c.captured) <= provenTolerance {
		if c.repeats++; c.repeats >= stuckRepeats && captured-c.captured > stuckSpan {
			c.fault = faultStuck
		}
		return c.time, c.used && c.fault == "" && captured-c.captured <= trialTolerance
	}
	step := c.step(s, captured)
	c.moved = c.moved || s.value != c.last
	c.last, c.time, c.captured, c.repeats = s.value, c.time+step, captured, 0
	switch delay := captured - c.time; {
	case !c.proven && abs(delay) > trialTolerance:
		c.fault = faultRate
		return 0, false
	case abs(delay) > provenTolerance:
		c.anchor(captured)
	default:
		c.proven = c.proven || captured-c.trialStart >= trialSpan
		c.steer(step, delay)
	}
	c.used = c.used || c.moved && (c.proven || c.unit != unitCustom)
	return c.time, c.used
}

// steer keeps the clock from drifting away from the capture's, and so from other mirrors'.
func (c *clock) steer(step, delay int64) {
	c.leastDelay = min(c.leastDelay, delay)
	if c.captured-c.steerStart >= steerSpan {
		c.owed = 0
		if abs(c.leastDelay) > sameClock {
			c.owed = c.leastDelay
		}
		c.steerStart, c.leastDelay = c.captured, math.MaxInt64
	}
	if c.owed != 0 {
		c.credit += step
		allowed := max(c.credit/steerRatio, 0)
		correction := min(max(c.owed, -allowed), allowed)
		c.time, c.owed, c.credit = c.time+correction, c.owed-correction, c.credit-allowed*steerRatio
	}
}

// verdict returns why the clock is not in use, or "" if it is.
func (c *clock) verdict() string {
	switch {
	case c.fault == faultCoarse:
		return c.fault
	case !c.moved:
		return faultStuck
	case c.fault == "" && !c.used:
		return faultUnit
	}
	return c.fault
}

func abs(n int64) int64 { return max(n, -n) }
