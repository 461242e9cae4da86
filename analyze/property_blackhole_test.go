package analyze_test

import (
	"slices"
	"testing"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/internal/scenario"
)

// Large READ data that is dropped beyond the point is a black hole only if the drops never stop.
func TestREADBlackHoleTakesEveryRetry(t *testing.T) {
	for _, c := range []struct {
		drops int // 0 for all
		want  bool
	}{{0, true}, {4, false}} {
		s := scenario.Scenario{
			Hops: scenario.Path(2), Points: []scenario.Point{{Name: "responder"}},
			Flows: []scenario.Flow{{MTU: 4096, Work: scenario.Work{Ops: []scenario.Op{scenario.Read}, Size: 4200, Messages: 1}}},
		}
		s.Hops[0].Reverse.Faults = []scenario.Fault{{Do: scenario.Drop, Above: 1518, Limit: c.drops}}
		events := analyzeSimulated(t, s.Source(0)).Events
		if got := slices.ContainsFunc(events, func(e analyze.Event) bool { return e.Kind == analyze.BlackHole }); got != c.want {
			t.Errorf("with a limit of %d drops, black hole is %v: %+v", c.drops, got, events)
		}
	}
}
