package rules

import "time"

// DefaultStormAfter is the shortest time at which switches' PFC watchdogs commonly act.
const DefaultStormAfter = 100 * time.Millisecond

// Expect is how the fabric is meant to be set up. An empty list expects nothing.
type Expect struct {
	DSCP, PCP, CNPDSCP []int
	ECT                bool
	// StormAfter is the unbroken pause that makes a storm; 0 means DefaultStormAfter.
	StormAfter time.Duration
}

// lossy reports whether the design is stated, and has no lossless class.
func (x Expect) lossy() bool { return x.ECT && len(x.PCP)+len(x.DSCP) == 0 }
