package compare

import (
	"fmt"
	"testing"

	"github.com/roce-pcap/roce-pcap/internal/scenario"
)

// Seeds is how many random scenarios the property tests run.
func Seeds() uint64 { return uint64(*seeds) }

// RandomChain compares a random chain, one of whose captures may miss any kind of packet. It also returns the edges that could drop.
func RandomChain(t *testing.T, seed uint64) (*Result, map[scenario.Edge]bool) {
	s, drops := randomScenario(seed, false), map[scenario.Edge]bool{}
	for i := 1; i < len(s.Points); i++ {
		from, to := fmt.Sprint("p", i-1), fmt.Sprint("p", i)
		drops[scenario.Edge{From: from, To: to}], drops[scenario.Edge{From: to, To: from}] = s.Hops[i].Forward.Faults != nil, s.Hops[i].Reverse.Faults != nil
	}
	for i := range s.Flows {
		s.Flows[i].Timeout = 8 // longer than any queue, so that only a drop causes one
	}
	points, _ := pointsOf(t, s)
	return mustRun(t, points), drops
}

// RandomFabric does the same for a random leaf-spine fabric, whose edges did drop.
func RandomFabric(t *testing.T, seed uint64) (*Result, map[scenario.Edge]bool) {
	all, truth := recordFabric(t, randomFabric(seed))
	drops := map[scenario.Edge]bool{}
	for edge, lane := range truth {
		drops[edge] = lane.Lost+lane.Unjudged > 0
	}
	return mustRun(t, all.points()), drops
}
