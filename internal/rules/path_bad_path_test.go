package rules_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/capture"
	"github.com/roce-pcap/roce-pcap/internal/compare"
	"github.com/roce-pcap/roce-pcap/internal/finding"
	"github.com/roce-pcap/roce-pcap/internal/rules"
	"github.com/roce-pcap/roce-pcap/internal/scenario"
)

// eightPorts has a connection from each of the source ports 50000 to 50007.
func eightPorts(seed uint64) scenario.Scenario {
	s := acrossPoints("a", "b")
	flow := s.Flows[0]
	s.Seed, s.Duration, s.Flows, flow.Connections, flow.Work.Gap, flow.Timeout = seed, 3*time.Millisecond, nil, 1, 40*time.Microsecond, 8
	for port := range uint16(8) {
		flow.SrcPort, flow.Start = 50_000+port, time.Duration(port)*5*time.Microsecond
		s.Flows = append(s.Flows, flow)
	}
	return s
}

// badPathsOf returns the summaries of the bad paths that the two points show together, and that each shows alone.
func badPathsOf(t *testing.T, s scenario.Scenario) (summaries [3]string) {
	t.Helper()
	r := comparedPoints(t, s)
	for i, facts := range []*rules.Facts{rules.OfPath(r, rules.Expect{}), rules.OfCapture(r.Points[0].Result, rules.Expect{}), rules.OfCapture(r.Points[1].Result, rules.Expect{})} {
		for _, f := range rules.Judge(facts) {
			if f.ID == rules.BadPath {
				summaries[i] += f.Summary
			}
		}
	}
	return summaries
}

func TestBadPathNamesThePorts(t *testing.T) {
	for name, c := range map[string]struct {
		fault scenario.Fault
		shown int // by the first so many of both points, the sender's and the receiver's
	}{
		"loss":  {scenario.Fault{Do: scenario.Drop, Kinds: scenario.Requests, OneIn: 30}, 3},
		"delay": {scenario.Fault{Do: scenario.Reorder, Kinds: scenario.Requests, By: 40 * time.Microsecond}, 2},
	} {
		s := eightPorts(1)
		for _, port := range []uint16{50_002, 50_005} {
			c.fault.SrcPort = port
			s.Hops[1].Forward.Faults = append(s.Hops[1].Forward.Faults, c.fault)
		}
		for i, summary := range badPathsOf(t, s) {
			if strings.Contains(summary, "source ports 50002 and 50005:") != (i < c.shown) {
				t.Errorf("%s, view %d: %q", name, i, summary)
			}
		}
	}
}

func TestChanceMakesNoBadPath(t *testing.T) {
	for seed := range uint64(12) {
		s := eightPorts(seed)
		s.Isolated = false
		s.Hops[1].Forward.Faults = []scenario.Fault{{Do: scenario.Drop, Kinds: scenario.Requests, OneIn: 200 << (seed % 4), Burst: 1 + 3*int(seed%3)}}
		if summaries := badPathsOf(t, s); summaries != [3]string{} {
			t.Errorf("seed %d: %q", seed, summaries)
		}
	}
}

func TestPortsThatWereIdleAreNotHealthy(t *testing.T) {
	s := eightPorts(1)
	s.Hops[1].Forward.Faults = []scenario.Fault{{Do: scenario.Drop, Kinds: scenario.Requests, OneIn: 20, Until: time.Millisecond}}
	for i := range s.Flows[2:] {
		s.Flows[2+i].Start += 1500 * time.Microsecond
	}
	if summaries := badPathsOf(t, s); summaries != [3]string{} {
		t.Errorf("%q", summaries)
	}
}

func TestSpinesThatSeeOneDirectionRaiseNothing(t *testing.T) {
	f := scenario.FabricIncidents()[0].Fabric
	f.Duration, f.Flows[0].Timeout, f.Tiers[1][1].Forward = 5*time.Millisecond, 8, nil
	var points []compare.Point
	for i, s := range f.Switches() {
		points = append(points, compare.Point{Name: s.Name, Open: func(context.Context) (capture.Source, error) { return f.SwitchSource(s.Name, i), nil }})
	}
	r, err := compare.Run(t.Context(), points, analyze.Options{})
	if err != nil {
		t.Fatal(err)
	}
	facts := rules.OfPath(r, rules.Expect{})
	found := slices.DeleteFunc(rules.Judge(facts), func(f finding.Finding) bool { return f.ID == rules.Bottleneck })
	if coverage := facts.Coverage(); len(found) > 0 || !coverage.Complete {
		t.Errorf("found %+v, with the gaps %+v", found, coverage.Gaps)
	}
}

func TestComparisonCoverage(t *testing.T) {
	const ms = time.Millisecond
	for _, c := range []struct {
		name   string
		change func(*scenario.Scenario)
		gap    string
	}{
		{"whole", func(*scenario.Scenario) {}, ""},
		{"ragged ends", func(s *scenario.Scenario) { s.Points[0].From, s.Points[1].Until = ms/2, 7*ms/2 }, ""},
		{"a brief capture", func(s *scenario.Scenario) { s.Points[1].Until = ms }, "unjudged"},
		{"no answers at any point", func(s *scenario.Scenario) {
			for i := range s.Points {
				s.Points[i].Faults = []scenario.Fault{{Do: scenario.Drop, Kinds: scenario.ACKs}}
			}
		}, "one-direction"},
		{"hosts that only one point serves", func(s *scenario.Scenario) {
			s.Flows = append(s.Flows, s.Flows[0])
			s.Flows[1].Far, s.Flows[1].SrcPort, s.Flows[1].Connections = []int{2}, 50_000, 8
			s.Points[1].Faults = []scenario.Fault{{Do: scenario.Drop, SrcPort: 50_000}}
		}, ""},
		{"most connections on another path", func(s *scenario.Scenario) {
			s.Flows = append(s.Flows, s.Flows[0])
			s.Flows[1].SrcPort, s.Flows[1].Connections = 50_000, 8
			s.Points[1].Faults = []scenario.Fault{{Do: scenario.Drop, SrcPort: 50_000}}
		}, "other-path"},
	} {
		s := acrossPoints("a", "b")
		c.change(&s)
		gap := ""
		if gaps := rules.OfPath(comparedPoints(t, s), rules.Expect{}).Coverage().Gaps; len(gaps) > 0 {
			gap = gaps[0].Reason
		}
		if gap != c.gap {
			t.Errorf("%s: the gap is %q, want %q", c.name, gap, c.gap)
		}
	}
}

func TestAMissBetweenOtherHostsChangesNoVerdict(t *testing.T) {
	verdicts := map[string]bool{}
	for _, misses := range []int{0, 20} {
		s := acrossPoints("a", "b")
		s.Isolated, s.Flows = false, append(s.Flows, s.Flows[0])
		s.Flows[0].UC, s.Flows[0].SrcPort = true, 50_000
		s.Flows[1].Near, s.Flows[1].Far, s.Flows[1].SrcPort = []int{2}, []int{2}, 50_001
		s.Hops[1].Forward.Faults = []scenario.Fault{{Do: scenario.Drop, SrcPort: 50_000, From: time.Millisecond, Limit: 2}}
		if misses > 0 {
			s.Points[1].Faults = []scenario.Fault{{Do: scenario.Drop, Kinds: scenario.Requests, SrcPort: 50_001, From: time.Millisecond, Limit: misses}}
		}
		f := rules.Judge(rules.OfPath(comparedPoints(t, s), rules.Expect{}))[0]
		verdicts[fmt.Sprint(placedID(f), " ", f.Count, " ", f.Culprit)] = true
	}
	if len(verdicts) != 1 || !verdicts["packet-loss@a-b 2 a -> b"] {
		t.Errorf("the verdicts are %v", verdicts)
	}
}
