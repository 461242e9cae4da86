package compare

import (
	"context"
	"encoding/binary"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/capture"
	"github.com/roce-pcap/roce-pcap/internal/scenario"
)

// lossy has four connections that write across points with unlike clocks. The last hop drops some requests.
func lossy(names ...string) scenario.Scenario {
	s := scenario.Scenario{
		Seed: 7, Duration: 4 * ms, Speed: 25 * scenario.Gbps, Isolated: true, Hops: scenario.Path(len(names) + 1),
		Flows: []scenario.Flow{{Connections: 4, Timeout: 8, Work: scenario.Work{Ops: []scenario.Op{scenario.Write}, Size: 8 << 10}}},
	}
	for i, name := range names {
		s.Points = append(s.Points, scenario.Point{Name: name, Snap: 96, Offset: time.Duration(i) * 37 * time.Second})
	}
	s.Hops[len(names)-1].Forward.Faults = []scenario.Fault{{Do: scenario.Drop, Kinds: scenario.Requests, OneIn: 500}}
	return s
}

// wantLedger holds one direction against the truth.
func wantLedger(t *testing.T, d Direction, want scenario.LaneTruth) {
	t.Helper()
	got := [...]uint64{d.Matched, d.Lost, d.CaptureMissed, d.Reordered, d.Corrupted, d.DSCPChanged, d.CEMarked}
	if wanted := [...]uint64{want.Matched, want.Lost, want.CaptureMissed, want.Reordered, want.Corrupted, want.DSCPChanged, want.CEMarked}; got != wanted {
		t.Errorf("%s to %s: matched, lost, missed, reordered, corrupted, DSCP, CE = %v, want %v", d.Upstream, d.Downstream, got, wanted)
	}
}

func hopNames(r *Result) (names []string) {
	for _, hop := range r.Hops {
		names = append(names, hop.From+">"+hop.To)
	}
	return names
}

func wantExact(t *testing.T, r *Result, ledger *scenario.Ledger) {
	t.Helper()
	for i, hop := range r.Hops {
		wantLedger(t, hop.Forward, ledger.Hops[i].Forward)
		wantLedger(t, hop.Reverse, ledger.Hops[i].Reverse)
	}
}

func TestHardPaths(t *testing.T) {
	ipv6 := func(s *scenario.Scenario) { s.Flows[0].IPv6 = true }
	for name, change := range map[string]func(*scenario.Scenario){
		"long pause": func(s *scenario.Scenario) {
			s.Duration, s.Flows[0].Timeout = 304*ms, 18
			s.Hops[1].Forward.Pause = scenario.Pause{From: 2 * ms, For: 300 * ms}
		},
		"deep queue": func(s *scenario.Scenario) {
			s.Flows[0].Work.Depth, s.Flows[0].Timeout = 256, 14
			s.Hops[1].Forward.Queue = scenario.Queue{Rate: 10 * scenario.Gbps}
		},
		"delay above the time between resends": func(s *scenario.Scenario) {
			s.Hops[1].Delay, s.Flows[0].Timeout, s.Flows[0].IPv6 = 700*us, 8, true
		},
		"software stamps": func(s *scenario.Scenario) { s.Duration, s.Hops[1].Jitter, s.Flows[0].Timeout = 100*ms, 4*ms, 16 },
		"no router":       func(s *scenario.Scenario) { s.Hops[1].Routed = false },
		"mirror copies upstream": func(s *scenario.Scenario) {
			s.Points[0].Faults = []scenario.Fault{{Do: scenario.Duplicate}}
		},
		"mirror copies downstream": func(s *scenario.Scenario) {
			s.Points[1].Faults = []scenario.Fault{{Do: scenario.Duplicate}}
		},
		"reordering": func(s *scenario.Scenario) {
			s.Hops[1].Forward.Faults = []scenario.Fault{{Do: scenario.Reorder, Kinds: scenario.Requests, OneIn: 400, By: 3 * us}}
		},
		"marks and lost CNPs": func(s *scenario.Scenario) {
			s.Hops[1].Forward.Faults = []scenario.Fault{{Do: scenario.MarkCE, Kinds: scenario.Data, OneIn: 20}}
			s.Hops[1].Reverse.Faults = []scenario.Fault{{Do: scenario.Drop, Kinds: scenario.CNPs, OneIn: 3}}
			s.Isolated = false
		},
	} {
		for version, set := range map[string]func(*scenario.Scenario){"IPv4": func(*scenario.Scenario) {}, "IPv6": ipv6} {
			t.Run(name+"/"+version, func(t *testing.T) {
				s := lossy("a", "b")
				set(&s)
				change(&s)
				points, ledger := pointsOf(t, s)
				r := mustRun(t, points)
				wantExact(t, r, ledger)
				if steps := r.Hops[0].ClockSteps; len(steps) > 0 {
					t.Errorf("steps %v on steady clocks", steps)
				}
			})
		}
	}
}

func TestDelayAndDrift(t *testing.T) {
	s := lossy("a", "b")
	s.Duration, s.Flows[0].Work.Gap, s.Points[1].Drift = 2*time.Second, 10*ms, 50
	points, ledger := pointsOf(t, s)
	hop := mustRun(t, points).Hops[0]
	if drift := hop.ClockDrift.Value; drift < 49.5 || drift > 50.5 {
		t.Errorf("drift %v ppm, want 50", drift)
	}
	want := ledger.Hops[0].Forward
	if d := hop.Forward.Delay; abs(d.Min-int64(want.MinDelay)) > 100 || abs(d.Max-int64(want.MaxDelay)) > 100 {
		t.Errorf("delay from %d to %d ns, want %v to %v", d.Min, d.Max, want.MinDelay, want.MaxDelay)
	}
}

func TestMicrosecondStamps(t *testing.T) {
	s := lossy("a", "b")
	s.Flows[0].IPv6, s.Hops[1].Routed, s.Hops[1].Delay = true, false, 600*time.Nanosecond
	all, ledger := record(t, s)
	for _, f := range all {
		for i := range f.records {
			f.records[i].Time -= f.records[i].Time % 1000
		}
	}
	wantExact(t, mustRun(t, all.points()), ledger)
}

// A busy software switch holds packets for up to half a second, in bursts, which must not pass for clock steps.
func TestBurstyDelayIsNoStep(t *testing.T) {
	for _, oneWay := range []bool{false, true} {
		s := lossy("a", "b")
		s.Duration, s.Isolated, s.Flows[0].UC, s.Flows[0].Timeout = 20*time.Second, false, oneWay, 20
		s.Flows[0].Connections, s.Flows[0].Work.Gap, s.Hops[1].Jitter = 1, 100*ms, 500*ms
		s.Hops[1].Forward.Faults[0].OneIn = 50
		points, ledger := pointsOf(t, s)
		r := mustRun(t, points)
		wantExact(t, r, ledger)
		if steps := r.Hops[0].ClockSteps; len(steps) > 0 || ledger.Dropped == 0 {
			t.Errorf("steps %v on steady clocks, and %d drops", steps, ledger.Dropped)
		}
	}
}

func TestClockSteps(t *testing.T) {
	for _, size := range []time.Duration{5 * ms, -5 * ms, time.Hour, -time.Hour} {
		for point := range 3 {
			all, ledger := record(t, lossy("a", "leaf", "b"))
			stepped := all[point].records
			for i := len(stepped) / 2; i < len(stepped); i++ {
				stepped[i].Time += int64(size)
			}
			r := mustRun(t, all.points())
			wantExact(t, r, ledger)
			steps := r.Hops[point/2].ClockSteps
			if len(steps) != 1 || steps[0].Point != all[point].name || abs(steps[0].Size-int64(size)) > 1000 {
				t.Errorf("%s stepped by %v: found %v", all[point].name, size, steps)
			}
			if longest := r.Hops[point/2].Forward.Delay.Max; longest > int64(5*us) {
				t.Errorf("%s stepped by %v: a delay of %d ns", all[point].name, size, longest)
			}
		}
	}
}

// After a wrap, the same PSN and IP ID come again. Only the ACKs' MSN tells the laps apart.
func TestIdentitiesThatComeAgain(t *testing.T) {
	const msn, lap = 14 + 20 + 8 + 12 + 1, int64(1400 * ms)
	all, ledger := record(t, lossy("a", "b"))
	for _, f := range all {
		for _, r := range slices.Clone(f.records) {
			r.Time, r.Data = r.Time+lap, slices.Clone(r.Data)
			if r.Length == 62 {
				r.Data[msn]++
			}
			f.records = append(f.records, r)
		}
	}
	all[0].records = all[0].records[len(all[0].records)/8:]
	hop := mustRun(t, all.points()).Hops[0]
	once := ledger.Hops[0].Forward.Lost
	if hop.Forward.Lost <= once || hop.Forward.Lost > 2*once || hop.Forward.Delay.Max > int64(5*us) || len(hop.ClockSteps) > 0 {
		t.Errorf("%d lost of %d a lap, longest delay %d ns, steps %v", hop.Forward.Lost, once, hop.Forward.Delay.Max, hop.ClockSteps)
	}
}

func TestPointsInAnotherOrder(t *testing.T) {
	for _, routed := range []bool{true, false} {
		s := lossy("a", "leaf", "b")
		s.Hops[1].Routed, s.Hops[2].Routed = routed, routed
		p, ledger := pointsOf(t, s)
		r := mustRun(t, []Point{p[0], p[2], p[1]})
		if !r.Reordered || !slices.Equal(hopNames(r), []string{"a>leaf", "leaf>b"}) {
			t.Fatalf("the hops are %v", hopNames(r))
		}
		wantExact(t, r, ledger)

		if r = mustRun(t, []Point{p[2], p[1], p[0]}); r.Reordered {
			t.Errorf("the reverse order was changed to %v", hopNames(r))
		}
		wantLedger(t, r.Hops[0].Reverse, ledger.Hops[1].Forward)
	}
}

func TestMiddlePointSeesSomeFlows(t *testing.T) {
	s := lossy("a", "spine", "b")
	s.Flows = append(s.Flows, s.Flows[0])
	s.Flows[1].SrcPort = 50_000
	s.Hops[2].Forward.Faults[0].SrcPort = 50_000
	s.Points[1].Faults = []scenario.Fault{{Do: scenario.Drop, SrcPort: 50_000}}
	s.Isolated = false
	points, ledger := pointsOf(t, s)
	r := mustRun(t, points)
	if !slices.Equal(hopNames(r), []string{"a>spine", "a>b", "spine>b"}) || ledger.Dropped == 0 {
		t.Fatalf("the hops are %v, with %d drops", hopNames(r), ledger.Dropped)
	}
	for i, lost := range []uint64{0, ledger.Dropped, 0} {
		if d := r.Hops[i].Forward; d.Lost != lost || d.CaptureMissed+d.OnlyDownstream+d.Unjudged > 0 {
			t.Errorf("%s to %s: %+v, and %d unjudged; want %d lost", d.Upstream, d.Downstream, d.Counts, d.Unjudged, lost)
		}
	}
}

func TestLateMiddlePointIsNotBypassed(t *testing.T) {
	s := lossy("a", "spine", "b")
	s.Flows[0].Setup, s.Points[1].From = scenario.Handshake, ms
	points, _ := pointsOf(t, s)
	if r := mustRun(t, points); len(r.Hops) != 2 {
		t.Errorf("the hops are %v", hopNames(r))
	}
}

// inVXLAN wraps a frame, with ECN bits of its own outside.
func inVXLAN(r *capture.Record, ecn byte) {
	outer := make([]byte, 14+20+8+8)
	put := binary.BigEndian.PutUint16
	put(outer[12:], 0x0800)
	copy(outer[14:], []byte{0x45, ecn, 0, 0, 0, 0, 0, 0, 64, 17, 0, 0, 172, 16, 0, 1, 172, 16, 0, 2})
	put(outer[16:], uint16(r.Length)+36)
	put(outer[36:], 4789)
	put(outer[38:], uint16(r.Length)+16)
	outer[42], outer[48] = 0x08, 9
	r.Data, r.Length = append(outer, r.Data...), r.Length+uint32(len(outer))
}

func TestOverlayOnOneHop(t *testing.T) {
	all, ledger := record(t, lossy("a", "spine", "b"))
	for i := range all[1].records {
		inVXLAN(&all[1].records[i], 2)
	}
	wantExact(t, mustRun(t, all.points()), ledger)
}

func TestNotECTUnderCE(t *testing.T) {
	s := lossy("spine", "b")
	s.Flows[0].Class = &scenario.Class{NotECT: true}
	all, _ := record(t, s)
	for i := range all[0].records {
		inVXLAN(&all[0].records[i], 3)
	}
	if d := mustRun(t, all.points()).Hops[0].Forward; d.Lost == 0 || d.Pattern.NotECTUnderCE != d.Lost {
		t.Errorf("%d of %d lost packets were Not-ECT under CE, want all", d.Pattern.NotECTUnderCE, d.Lost)
	}
}

func TestSnapLengthCutsTheAETH(t *testing.T) {
	s := lossy("a", "b")
	s.Points[0].Snap = 14 + 20 + 8 + 12
	points, ledger := pointsOf(t, s)
	wantExact(t, mustRun(t, points), ledger)
}

func TestShortCaptureAgainstLongOne(t *testing.T) {
	s := lossy("a", "b")
	s.Duration, s.Points[1].From, s.Points[1].Until = 60*ms, 30*ms, 30*ms+4*us
	points, ledger := pointsOf(t, s)
	wantExact(t, mustRun(t, points), ledger)
}

func TestNothingInCommon(t *testing.T) {
	s := lossy("a", "b")
	s.Points[0].Until, s.Points[1].From = ms, 2*ms
	points, _ := pointsOf(t, s)
	if r := mustRun(t, points); len(r.Hops) > 0 || len(r.Points) != 2 {
		t.Errorf("%d points, and the hops %v", len(r.Points), hopNames(r))
	}
}

func TestFullBacklogBlamesNobody(t *testing.T) {
	s := lossy("a", "b")
	s.Hops[1].Forward.Faults, s.Hops[1].Delay, s.Flows[0].Work.Depth = nil, 200*us, 64
	points, _ := pointsOf(t, s)
	r, err := Follow(context.Background(), []Capture{points[0].Capture(), points[1].Capture()}, Options{unmatched: 100})
	if err != nil {
		t.Fatal(err)
	}
	if d := r.Hops[0].Forward; d.Lost+r.Hops[0].Reverse.Lost > 0 || d.OverLimit == 0 {
		t.Errorf("%+v, and %d over the limit", d.Counts, d.OverLimit)
	}
}

// interrupting cancels a context once a pass has read so many frames.
type interrupting struct {
	capture.Source
	left   int
	cancel func()
}

func (s *interrupting) Next() (*capture.Record, error) {
	if s.left--; s.left == 0 {
		s.cancel()
	}
	return s.Source.Next()
}

func TestInterrupt(t *testing.T) {
	s := lossy("a", "b")
	s.Duration, s.Hops[1].Forward.Faults = 15*ms, nil
	for pass := 1; pass <= 2; pass++ {
		points, ledger := pointsOf(t, s)
		ctx, cancel := context.WithCancel(context.Background())
		open, opened := points[1].Open, 0
		points[1].Open = func(ctx context.Context) (capture.Source, error) {
			source, err := open(ctx)
			if opened++; opened == pass {
				source = &interrupting{source, 20_000, cancel}
			}
			return source, err
		}
		r, err := Run(ctx, points, analyze.Options{})
		cancel()
		if err != nil {
			t.Fatal(err)
		}
		d := r.Hops[0].Forward
		if !r.Interrupted || d.Lost > 0 || d.Matched >= ledger.Hops[0].Forward.Matched || pass == 2 && d.Matched == 0 {
			t.Errorf("pass %d: interrupted %v, %+v", pass, r.Interrupted, d.Counts)
		}
	}
}

func TestFileThatShrinks(t *testing.T) {
	all, _ := record(t, lossy("a", "b"))
	points := all.points()
	open, opened := points[1].Open, 0
	points[1].Open = func(ctx context.Context) (capture.Source, error) {
		if opened++; opened > 1 {
			all[1].records = all[1].records[:10]
		}
		return open(ctx)
	}
	if _, err := Run(context.Background(), points, analyze.Options{}); err == nil || !strings.HasPrefix(err.Error(), "b: it has shrunk") {
		t.Errorf("error %v", err)
	}
}

func TestRepeatable(t *testing.T) {
	points, _ := pointsOf(t, randomScenario(3, false))
	if !reflect.DeepEqual(mustRun(t, points).Hops, mustRun(t, points).Hops) {
		t.Error("two runs differ")
	}
}

func TestNoAllocationPerFrame(t *testing.T) {
	allocations := func(d time.Duration) (float64, int) {
		s := lossy("a", "b")
		s.Duration, s.Hops[1].Forward.Faults = d, nil
		all, _ := record(t, s)
		return testing.AllocsPerRun(1, func() { mustRun(t, all.points()) }), len(all[0].records)
	}
	few, short := allocations(5 * ms)
	many, long := allocations(25 * ms)
	if each := (many - few) / float64(long-short); each > 0.02 {
		t.Errorf("%.3f allocations a frame", each)
	}
}

func BenchmarkRun(b *testing.B) {
	s := lossy("a", "b")
	s.Duration, s.Speed, s.Flows[0].Connections, s.Flows[0].Timeout = 10*ms, 400*scenario.Gbps, 1000, 14
	all, _ := record(b, s)
	for b.Loop() {
		mustRun(b, all.points())
	}
	b.ReportMetric(float64(b.Elapsed())/float64(b.N*(len(all[0].records)+len(all[1].records))), "ns/frame")
}
