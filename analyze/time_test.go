package analyze_test

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/analyze/stats"
	"github.com/roce-pcap/roce-pcap/internal/scenario/workload"
)

const microsecond = time.Microsecond

func timeOf(t *testing.T, traffic *workload.Traffic, view workload.View) *analyze.Result {
	t.Helper()
	r, err := analyze.Run(context.Background(), traffic.Source(view), analyze.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return r
}

// randomTransfer mixes the limits that headers can tell apart.
func randomTransfer(seed uint64) workload.Transfer {
	random := rand.New(rand.NewPCG(seed, 0))
	between := func(low, high time.Duration) time.Duration {
		return low + time.Duration(random.Int64N(int64(high-low)))
	}
	w := workload.Transfer{
		Seed: seed, Messages: 100, Size: 4096 * (2 + random.IntN(30)), Depth: 1 << random.IntN(6), Batch: 1 + random.IntN(16),
		RoundTrip: between(4*microsecond, 120*microsecond), Reaction: between(300, 1500),
	}
	if random.IntN(3) == 0 {
		w.Think = between(50*microsecond, 300*microsecond)
	}
	switch random.IntN(6) {
	case 0:
		w.Gap = between(200, 3*microsecond)
	case 1:
		w.Rivals, w.Elsewhere, w.Messages = 1+random.IntN(4), random.IntN(2) == 0, 40
	case 2:
		w.Read, w.Gap = true, time.Duration(seed%2)*2*microsecond
	}
	if random.IntN(3) == 0 {
		w.PauseEvery = between(100*microsecond, 400*microsecond)
		w.PauseFor = between(w.PauseEvery/10, w.PauseEvery*3/4)
	}
	switch random.IntN(6) {
	case 0:
		w.LoseOneIn = 15 + random.IntN(200)
	case 1:
		w.RefuseOneIn = 5 + random.IntN(20)
	}
	return w
}

func firstConnection(t *testing.T, r *analyze.Result) *analyze.Connection {
	t.Helper()
	i := slices.IndexFunc(r.Connections, func(c analyze.Connection) bool { return c.Start == r.Capture.Start.Value })
	if i < 0 || r.Connections[i].Time == nil {
		t.Fatalf("the first connection has no account: %+v", r.Connections)
	}
	return &r.Connections[i]
}

// farthest returns the state whose share is farthest from the ledger's, and by how many points.
func farthest(a *analyze.Account, ledger workload.Ledger) (worst analyze.State, points float64) {
	var total time.Duration
	for _, d := range ledger {
		total += d
	}
	for _, state := range analyze.States() {
		if off := 100 * math.Abs(float64(a.Of(state))/float64(a.Duration)-float64(ledger[string(state)])/float64(total)); off > points {
			worst, points = state, off
		}
	}
	return worst, points
}

func TestAccountIsWithinFivePointsOfTheSimulators(t *testing.T) {
	large, worst := map[analyze.State]int{}, 0.0
	for seed := range uint64(300) {
		w := randomTransfer(seed)
		traffic, ledger := w.Play()
		c := firstConnection(t, timeOf(t, traffic, workload.View{}))
		state, points := farthest(c.Time, ledger)
		if points > 5 {
			t.Errorf("%s is %.1f points off\n%+v\n got %+v\nwant %v", state, points, w, *c.Time, ledger)
		}
		var sum int64
		for _, state := range analyze.States() {
			if sum += c.Time.Of(state); 5*c.Time.Of(state) >= c.Duration {
				large[state]++
			}
		}
		if sum != c.Duration || c.Time.Duration != c.Duration {
			t.Errorf("seed %d: the states sum to %d, and the life is %d", seed, sum, c.Duration)
		}
		if sender := workload.Address(1); (c.Src != sender) != w.Read || c.Fetched != w.Read {
			t.Errorf("seed %d: the row %s does not point the way that the data flows", seed, c.Name())
		}
		worst = max(worst, points)
	}
	if t.Logf("at worst %.1f points off", worst); len(large) < len(analyze.States())-1 {
		t.Errorf("want every state but unknown to take a fifth of some run, got %v", large)
	}
}

func TestLongCapturesShareTheLinkBySampledWindows(t *testing.T) {
	w := workload.Transfer{Messages: 1200, Size: 64 << 10, Depth: 64, RoundTrip: 5 * microsecond, Batch: 200, Think: 4 * time.Millisecond, Rivals: 3, Elsewhere: true}
	traffic, ledger := w.Play()
	c := firstConnection(t, timeOf(t, traffic, workload.View{}))
	if state, points := farthest(c.Time, ledger); points > 5 || c.Duration < 40e6 {
		t.Errorf("%s is %.1f points off: got %+v, want %v", state, points, *c.Time, ledger)
	}
}

func TestTimestampsInMicrosecondsServeAndCoarserOnesAreOwnedUpTo(t *testing.T) {
	traffic, ledger := workload.Transfer{Messages: 100, Size: 64 << 10, Depth: 2, RoundTrip: 40 * microsecond, Reaction: 500}.Play()
	c := firstConnection(t, timeOf(t, traffic, workload.View{Resolution: microsecond}))
	if state, points := farthest(c.Time, ledger); points > 5 || len(c.Time.Caveats) > 0 || c.InFlight.Value != 2 {
		t.Errorf("%s is %.1f points off, with %v and %v in flight", state, points, c.Time.Caveats, c.InFlight)
	}
	r := timeOf(t, traffic, workload.View{Resolution: time.Millisecond})
	if c := r.Connections[0]; !slices.Contains(c.Time.Caveats, analyze.CoarseClock) || r.Flows[0].Peak.Known || len(r.Receivers) > 0 {
		t.Errorf("milliseconds gave the caveats %v and the peak %v", c.Time.Caveats, r.Flows[0].Peak)
	}
}

func TestPeakIsThatOfTheBurst(t *testing.T) {
	traffic, _ := workload.Transfer{Messages: 400, Size: 64 << 10, Depth: 64, RoundTrip: 5 * microsecond, Batch: 50, Think: time.Second}.Play()
	r := timeOf(t, traffic, workload.View{})
	peak := r.Receivers[0].Peak
	if math.Abs(peak.Rate/workload.Speed-1) > 0.01 || peak.Rate != r.Flows[0].Peak.Value || peak.Start != r.Flows[0].PeakAt.Value || peak.Senders[0] != workload.Address(1) {
		t.Errorf("got %+v, and %v for the flow", peak, r.Flows[0].Peak)
	}
}

func TestServicesSplitLatencyByKind(t *testing.T) {
	for protocol, rpc := range map[string]bool{"nvme-of": false, "rpc": true} {
		s := workload.Storage{Servers: []time.Duration{2 * time.Millisecond}, RPC: rpc, Batches: 30, Depth: 3, Size: 256 << 10}
		r := timeOf(t, s.Play(), workload.View{})
		if len(r.Services) != 1 {
			t.Fatalf("%s: got %+v", protocol, r.Services)
		}
		got := r.Services[0]
		if got.Protocol != protocol || got.Server != workload.Address(workload.FirstServer) || got.Latency.Count != 90 {
			t.Errorf("%s: got %+v", protocol, got)
		}
		var kinds []string
		for _, k := range got.Kinds {
			kinds = append(kinds, fmt.Sprint(k.Latency.Count, " ", k.Kind))
			// 64 frames take 21.4 us, and a READ a round trip more.
			if k.Transfer < 21e3 || k.Transfer > 25e3 || math.Abs(float64(k.ServerTime)/2e6-1) > 0.05 {
				t.Errorf("%s %s: %d ns in the server and %d in transfer", protocol, k.Kind, k.ServerTime, k.Transfer)
			}
		}
		if !slices.Equal(kinds, []string{"60 read", "30 write"}) {
			t.Errorf("%s: got %v", protocol, kinds)
		}
	}
}

func TestOtherTrafficIsNoCollectiveOrService(t *testing.T) {
	for _, size := range []int{16, 64, 512} {
		traffic, _ := workload.Transfer{Messages: 50, Size: size, Depth: 4, RoundTrip: 5 * microsecond, Rivals: 1}.Play()
		if r := timeOf(t, traffic, workload.View{}); r.Collective != nil || len(r.Services) > 0 {
			t.Errorf("%d bytes: got %+v and %+v", size, r.Collective, r.Services)
		}
	}
}

func TestManySlowPairsWithNoHostInCommonAreNoException(t *testing.T) {
	for slow, want := range map[int]int{1: 1, 3: 3, 5: 0} {
		var flows []*analyze.Flow
		for i := range 12 {
			f := &analyze.Flow{Route: analyze.Route{Src: workload.Address(i), Dst: workload.Address(100 + i)}}
			rate := stats.Some(100e9)
			if i < slow {
				rate.Value = 5e9
			}
			f.Pace, flows = &analyze.Pace{Transfer: rate, TransferAlone: rate}, append(flows, f)
		}
		analyze.StandTransfers(flows)
		if got := len(slices.DeleteFunc(flows, func(f *analyze.Flow) bool { return f.Pace.SlowTransfer == nil })); got != want {
			t.Errorf("of %d slow pairs in 12, %d stand out, want %d", slow, got, want)
		}
	}
}
