//go:build linux && (amd64 || arm64)

package verbs

import (
	"testing"
	"time"
)

func TestClockFollowsSystemTimeWithoutJumps(t *testing.T) {
	const fast, mask = 1 + 80e-6, 1<<41 - 1 // a crystal 80 ppm off, and a counter that wraps after four seconds
	var elapsed, step int64
	system := func() int64 { return 1e18 + elapsed + step }
	ticks := func() uint64 { return (mask - 625e6 + uint64(float64(elapsed)*0.15625*fast)) & mask }
	c := &clock{read: func() (uint64, error) { return ticks(), nil }, now: system, unused: 64 - 41, nominal: 6.4}
	if err := c.set(); err != nil {
		t.Fatal(err)
	}
	for ; elapsed < 20e9; elapsed += 1e7 {
		if elapsed == 10e9 {
			step = -3600e9
		}
		before := c.timeOf(ticks())
		c.follow(system())
		off, most := time.Duration(c.timeOf(ticks())-system()), time.Microsecond
		if elapsed%10e9 < 3e9 { // it is still learning the rate
			most = 81 * time.Microsecond
		}
		if jump := c.timeOf(ticks()) - before; off.Abs() > most || jump != 0 && elapsed != 10e9 {
			t.Fatalf("after %v it is %v off, and jumped by %d ns", time.Duration(elapsed), off, jump)
		}
	}
}
