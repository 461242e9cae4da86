package compare

import (
	"context"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/internal/scenario"
)

var seeds = flag.Int("seeds", 40, "how many random scenarios the property tests run")

const (
	us = time.Microsecond
	ms = time.Millisecond
)

// pointsOf runs a scenario once, and returns its points, each read from memory.
func pointsOf(t testing.TB, s scenario.Scenario) ([]Point, *scenario.Ledger) {
	t.Helper()
	files, ledger := record(t, s)
	return files.points(), ledger
}

func mustRun(t testing.TB, points []Point) *Result {
	t.Helper()
	result, err := Run(context.Background(), points, analyze.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return result
}

// randomScenario has two or three points with random clocks and windows, and
// random drops in the network and in the captures.
func randomScenario(seed uint64, provable bool) scenario.Scenario {
	r := rand.New(rand.NewPCG(seed, 4))
	between := func(low, high time.Duration) time.Duration { return low + time.Duration(r.Int64N(int64(high-low))) }
	s := scenario.Scenario{Seed: seed, Duration: 3 * ms, Isolated: provable, Speed: 10 * scenario.Gbps}
	for i := range 2 + r.IntN(2) {
		p := scenario.Point{
			Name: fmt.Sprint("p", i), Snap: []int{0, 96, 128}[r.IntN(3)],
			Offset: between(-time.Hour, time.Hour) >> r.IntN(30), Drift: 200 * (r.Float64() - 0.5),
		}
		if r.IntN(2) == 0 {
			p.From, p.Until = between(0, ms), between(2*ms, 3*ms)
		}
		s.Points = append(s.Points, p)
	}
	s.Hops = scenario.Path(len(s.Points) + 1)
	for i := 1; i < len(s.Points); i++ {
		hop := &s.Hops[i]
		hop.Delay, hop.Jitter, hop.Routed = between(us, 20*us), between(1, 3*us), r.IntN(2) == 0
		for _, lane := range []*scenario.Lane{&hop.Forward, &hop.Reverse} {
			if r.IntN(3) > 0 {
				lane.Faults = []scenario.Fault{{Do: scenario.Drop, Kinds: scenario.Transport, OneIn: 100 + r.IntN(300)}}
			}
		}
	}
	// A packet that two captures in a row miss, or that one misses before the
	// network drops it, leaves no trace to tell. So one capture has drops.
	if r.IntN(3) > 0 {
		lossy, kinds := r.IntN(len(s.Points)), scenario.Transport
		if provable {
			kinds = scenario.Requests
		}
		s.Points[lossy].Faults = []scenario.Fault{{Do: scenario.Drop, Kinds: kinds, OneIn: 100 + r.IntN(400)}}
	}
	for i := range 1 + r.IntN(3) {
		work := scenario.Work{Ops: []scenario.Op{scenario.Write, scenario.Send, scenario.Read}[:1+r.IntN(3)], Size: 64, MaxSize: 16 << 10}
		f := scenario.Flow{
			Connections: 1 + r.IntN(4), Near: []int{i + 1}, Work: work, Timeout: 6, Style: scenario.Style(r.IntN(2)),
			PSN: scenario.FirstPSN(r.IntN(3)), IPv6: r.IntN(2) == 0, ConstantID: r.IntN(4) == 0, Setup: scenario.Setup(r.IntN(2)),
		}
		if r.IntN(3) == 0 {
			f.Back = work
		}
		s.Flows = append(s.Flows, f)
	}
	return s
}

// unplacedAfter counts the packets that were last seen at a direction's start, and that the next hop may have dropped as well.
func unplacedAfter(hops []Hop, d *Direction) (n uint64) {
	for i := range hops {
		for _, next := range hops[i].Directions() {
			for _, f := range next.Flows {
				n += f.Unplaced * one(next.Upstream == d.Downstream && f.UnplacedAfter == d.Upstream)
			}
		}
	}
	return n
}

func TestMatchesTheLedger(t *testing.T) {
	var lost, missed uint64
	for seed := range uint64(*seeds) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			s := randomScenario(seed, true)
			points, ledger := pointsOf(t, s)
			hops := mustRun(t, points).Hops
			if len(hops) != len(ledger.Hops) {
				t.Fatalf("%d hops, want %d", len(hops), len(ledger.Hops))
			}
			for i, hop := range hops {
				checkClock(t, hop, s.Points[i], s.Points[i+1])
				for direction, want := range []scenario.LaneTruth{ledger.Hops[i].Forward, ledger.Hops[i].Reverse} {
					d := hop.Directions()[direction]
					d.Lost += unplacedAfter(hops, d)
					got := [...]uint64{d.Matched, d.Lost, d.CaptureMissed, d.Reordered, d.Duplicated, d.OverLimit}
					if wanted := [...]uint64{want.Matched, want.Lost, want.CaptureMissed, 0, 0, 0}; got != wanted {
						t.Errorf("%s to %s: matched, lost, missed, reordered, duplicated, over limit = %v, want %v", d.Upstream, d.Downstream, got, wanted)
					}
					lost, missed = lost+d.Lost, missed+d.CaptureMissed
				}
			}
		})
	}
	if lost == 0 || missed == 0 {
		t.Errorf("the scenarios held %d losses and %d capture misses", lost, missed)
	}
}

// Where the captures miss ACKs, READ data and resends too, not every absence can
// be explained. Each is still counted once, and no drop is put down to a capture
// whose upstream neighbour is whole.
func TestEveryAbsenceIsCounted(t *testing.T) {
	for seed := range uint64(*seeds / 2) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			s := randomScenario(seed, false)
			points, ledger := pointsOf(t, s)
			hops := mustRun(t, points).Hops
			if len(hops) != len(ledger.Hops) {
				t.Fatalf("%d hops, want %d", len(hops), len(ledger.Hops))
			}
			for i, hop := range hops {
				for direction, want := range []scenario.LaneTruth{ledger.Hops[i].Forward, ledger.Hops[i].Reverse} {
					d := hop.Directions()[direction]
					d.Lost += unplacedAfter(hops, d)
					if len(s.Points[i+direction].Faults) > 0 {
						continue
					}
					if d.Matched != want.Matched || d.Lost+d.CaptureMissed != want.Lost+want.CaptureMissed || d.Lost < want.Lost {
						t.Errorf("%s to %s: %+v, want %+v", d.Upstream, d.Downstream, d.Counts, want)
					}
				}
			}
		})
	}
}

func checkClock(t *testing.T, hop Hop, from, to scenario.Point) {
	t.Helper()
	// Drift moves the offset by this much at most before the first shared packet.
	const drifted = 400 * time.Nanosecond
	if off := hop.ClockOffset.Value - int64(to.Offset-from.Offset); !hop.ClockOffset.Known || abs(off) > hop.ClockUncertainty.Value+int64(drifted) {
		t.Errorf("%s to %s: the offset %v is off by %d ns, with an uncertainty of %v", hop.From, hop.To, hop.ClockOffset, off, hop.ClockUncertainty)
	}
	if off := hop.ClockDrift.Value - (to.Drift - from.Drift); hop.ClockDrift.Known && math.Abs(off) > hop.DriftUncertainty.Value {
		t.Errorf("%s to %s: the drift is off by %.1f ppm, with an uncertainty of %v", hop.From, hop.To, off, hop.DriftUncertainty)
	}
	if len(hop.ClockSteps) > 0 {
		t.Errorf("%s to %s: steps %v on steady clocks", hop.From, hop.To, hop.ClockSteps)
	}
}
