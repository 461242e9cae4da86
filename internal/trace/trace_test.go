package trace

import (
	"bytes"
	"context"
	"encoding/json"
	"math"
	"testing"
	"time"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/capture"
	"github.com/roce-pcap/roce-pcap/internal/report"
	"github.com/roce-pcap/roce-pcap/internal/scenario/workload"
)

func TestTraceHoldsTheMessagesWaitsAndEvents(t *testing.T) {
	traffic, ledger := workload.Transfer{Messages: 50, Size: 32 << 10, Depth: 1, RoundTrip: 50 * time.Microsecond, Reaction: 500, RefuseOneIn: 10}.Play()
	open := func(context.Context, report.Point) (capture.Source, error) {
		return traffic.Source(workload.View{}), nil
	}
	result, err := analyze.Run(t.Context(), traffic.Source(workload.View{}), analyze.Options{})
	if err != nil {
		t.Fatal(err)
	}
	var out bytes.Buffer
	if cut, err := Write(t.Context(), &out, &report.Report{Result: result}, open); cut || err != nil {
		t.Fatal(cut, err)
	}
	var file struct{ TraceEvents []event }
	if err := json.Unmarshal(out.Bytes(), &file); err != nil {
		t.Fatal(err)
	}
	counts, spent, ends, named := map[string]uint64{}, map[string]float64{}, map[int]float64{}, map[int]bool{}
	for _, e := range file.TraceEvents {
		named[e.Thread] = named[e.Thread] || e.Name == "thread_name"
		if counts[e.Category]++; e.Phase != "M" && !named[e.Thread] {
			t.Errorf("%+v is on a track with no name", e)
		}
		if e.Phase != "X" {
			continue
		}
		if e.Time < ends[e.Thread]-1e-6 {
			t.Errorf("%+v overlaps the slice before it", e)
		}
		ends[e.Thread], spent[e.Name] = e.Time+*e.Duration, spent[e.Name]+*e.Duration
	}
	if naks := result.Totals.NAKRNR; counts["message"] != 50 || naks == 0 || counts["nak"] != naks || counts["resend"] != naks || counts["event"] != uint64(len(result.Events)) {
		t.Errorf("got %v for %d RNR NAKs", counts, naks)
	}
	for _, state := range []string{"window", "rnr"} {
		if want := float64(ledger[state].Microseconds()); math.Abs(spent[state]/want-1) > 0.05 {
			t.Errorf("%s lasts %.0f us, want %.0f", state, spent[state], want)
		}
	}
}
