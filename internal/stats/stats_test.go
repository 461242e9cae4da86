package stats_test

import (
	"encoding/json"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/roce-pcap/roce-pcap/internal/stats"
)

func TestPercentilesAreWithinOnePercent(t *testing.T) {
	dice := rand.New(rand.NewPCG(1, 1))
	var h stats.Histogram
	samples := make([]int64, 10_000)
	for i := range samples {
		samples[i] = int64(math.Exp(25 * dice.Float64()))
		h.Add(samples[i])
	}
	slices.Sort(samples)
	d := h.Distribution()
	near := func(got, want int64) bool { return math.Abs(float64(got-want)) <= 0.01*float64(want) }
	if d.Min != samples[0] || d.Max != samples[9999] || !near(d.P50, samples[4999]) || !near(d.P99, samples[9899]) {
		t.Errorf("got %+v, want a median of %d and a 99th percentile of %d", d, samples[4999], samples[9899])
	}
	for _, b := range d.Buckets {
		from, _ := slices.BinarySearch(samples, b.From)
		to, _ := slices.BinarySearch(samples, b.To)
		if b.Count != uint64(to-from) {
			t.Errorf("bucket %+v holds %d samples", b, to-from)
		}
	}
}

func TestMergedHistogramsAreAsOne(t *testing.T) {
	var whole, merged, empty stats.Histogram
	var parts [3]stats.Histogram
	for i, ns := range []int64{-5, 0, 700, 12_345, 12_345, int64(48 * time.Hour)} {
		whole.Add(ns)
		whole.Add(ns)
		parts[i%3].AddN(ns, 2)
	}
	for _, part := range append(parts[:], empty) {
		merged.Merge(&part)
	}
	if diff := cmp.Diff(whole.Distribution(), merged.Distribution()); diff != "" {
		t.Error(diff)
	}
}

func TestKnownNumbers(t *testing.T) {
	data, err := json.Marshal([]any{stats.Some[int64](math.MinInt64), stats.Some[uint8](255), stats.Some(0.5)})
	if want := `[-9223372036854775808,255,0.5]`; err != nil || string(data) != want {
		t.Errorf("got %s, %v", data, err)
	}
}

func TestTheUnknownIsNull(t *testing.T) {
	type row struct {
		Unknown, Zero stats.Maybe[int]
		Empty, Some   stats.Spread
	}
	written := row{Zero: stats.Some(0)}
	written.Some.Add(2)
	written.Some.Add(4)
	data, err := json.Marshal(written)
	if want := `{"Unknown":null,"Zero":0,"Empty":null,"Some":{"count":2,"min":2,"mean":3,"max":4}}`; err != nil || string(data) != want {
		t.Fatalf("got %s, %v", data, err)
	}
	var read row
	if err := json.Unmarshal(data, &read); err != nil || read != written {
		t.Errorf("read back %+v, %v", read, err)
	}
}
