package rules_test

import (
	"context"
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

// acrossPoints is healthy traffic from a to b. Hops[1] lies between the first two points.
func acrossPoints(names ...string) scenario.Scenario {
	s := scenario.Scenario{
		Seed: 3, Duration: 4 * time.Millisecond, Speed: 25 * scenario.Gbps, Isolated: true, Hops: scenario.Path(len(names) + 1),
		Flows: []scenario.Flow{{Connections: 4, VLAN: 100, Timeout: 7, Work: scenario.Work{Ops: []scenario.Op{scenario.Write}, Size: 8 << 10}}},
	}
	for i, name := range names {
		s.Points = append(s.Points, scenario.Point{Name: name, Offset: time.Duration(i) * time.Minute})
	}
	return s
}

func comparedPoints(t *testing.T, s scenario.Scenario) *compare.Result {
	t.Helper()
	var points []compare.Point
	for i, p := range s.Points {
		points = append(points, compare.Point{Name: p.Name, Open: func(context.Context) (capture.Source, error) { return s.Source(i), nil }})
	}
	r, err := compare.Run(context.Background(), points, analyze.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return r
}

// placedID is a finding's ID with its hop or point, in brackets if it is only a note.
func placedID(f finding.Finding) string {
	s := f.ID + "@" + f.Point
	if f.Point == "" {
		s += strings.Join(f.Hop, "-")
	}
	if f.Severity == finding.Info {
		return "(" + s + ")"
	}
	return s
}

func TestPathFindings(t *testing.T) {
	const ms = time.Millisecond
	type (
		setup  = func(*scenario.Scenario)
		fault  = scenario.Fault
		faults = []scenario.Fault
	)
	forward := func(hop int, f ...fault) setup { return func(s *scenario.Scenario) { s.Hops[hop].Forward.Faults = f } }
	reverse := func(hop int, f ...fault) setup { return func(s *scenario.Scenario) { s.Hops[hop].Reverse.Faults = f } }
	misses := func(point int, kinds scenario.Kind, oneIn int) setup {
		return func(s *scenario.Scenario) {
			s.Points[point].Faults = append(s.Points[point].Faults, fault{Do: scenario.Drop, Kinds: kinds, OneIn: oneIn})
		}
	}
	drops := fault{Do: scenario.Drop, Kinds: scenario.Requests, OneIn: 700}
	marks := forward(1, fault{Do: scenario.MarkCE, Kinds: scenario.Data, OneIn: 3, From: 2 * ms, Until: 3 * ms})
	uc := func(s *scenario.Scenario) { s.Flows[0].UC, s.Isolated = true, false }
	three := func(s *scenario.Scenario) { *s = acrossPoints("a", "leaf", "b") }
	twoPorts := func(s *scenario.Scenario) {
		s.Flows = append(s.Flows, s.Flows[0])
		s.Flows[1].SrcPort, s.Flows[1].Connections = 50_000, 1
	}

	for _, c := range []struct {
		name   string
		setups []setup
		want   string
		// says must be in the findings' text, or not if it starts with "!".
		says string
	}{
		{"healthy", nil, "", ""},
		{"one drop is one finding", []setup{forward(1, drops)}, "packet-loss@a-b", "Cost:"},
		{"random drops show no pattern", []setup{forward(1, drops)}, "packet-loss@a-b", "!Pattern"},
		{"the guilty hop", []setup{three, forward(2, drops)}, "packet-loss@leaf-b", ""},
		{"loss before the first point", []setup{forward(0, drops)}, "packet-loss@a", "outside the stretch"},
		{"loss after the last point", []setup{forward(2, drops)}, "packet-loss@b", "after b"},
		{"loss on the hop and beyond", []setup{forward(1, drops), forward(2, drops)}, "packet-loss@a-b packet-loss@b", ""},
		{"loss inside and outside the window", []setup{forward(1, drops), func(s *scenario.Scenario) { s.Points[1].From = 2 * ms }},
			"packet-loss@a-b packet-loss@a", "outside what both captures cover"},
		{"lost ACKs carry the timeouts", []setup{reverse(1, fault{Do: scenario.Drop, Kinds: scenario.ACKs, OneIn: 50}),
			func(s *scenario.Scenario) { s.Flows[0].Work.Depth = 1 }}, "packet-loss@b-a", "ACK timer"},
		{"one ECMP path", []setup{twoPorts, forward(1, fault{Do: scenario.Drop, Kinds: scenario.Requests, SrcPort: 50_000, OneIn: 100})},
			"packet-loss@a-b bad-path@a-b", "source port 50000"},
		{"loss on every port", []setup{twoPorts, forward(1, fault{Do: scenario.Drop, Kinds: scenario.Requests, OneIn: 100})}, "packet-loss@a-b", ""},
		{"a drop that the middle capture missed", []setup{three, misses(1, scenario.Requests, 12), forward(2, fault{Do: scenario.Drop, Kinds: scenario.Requests, OneIn: 100}),
			func(s *scenario.Scenario) { s.Isolated = false }}, "packet-loss@leaf-b (capture-loss@leaf)", "the hop before it is not blamed"},
		{"a full queue", []setup{func(s *scenario.Scenario) {
			s.Flows[0].IgnoreCNP, s.Flows[0].Connections, s.Flows[0].Work.Depth = true, 1, 16
			s.Hops[1].Forward.Queue = scenario.Queue{Rate: 10 * scenario.Gbps, MarkAbove: 20 << 10, DropAbove: 60 << 10}
		}}, "packet-loss@a-b", "points to congestion"},
		{"black hole", []setup{forward(1, fault{Do: scenario.Drop, Above: 1500}), func(s *scenario.Scenario) {
			s.Flows[0].MTU, s.Flows[0].Work.Size = 4096, 9000
		}}, "mtu-black-hole@a-b", "IP MTU of at least 4156"},
		{"a few large packets lost", []setup{forward(1, fault{Do: scenario.Drop, Above: 1500, OneIn: 200}), func(s *scenario.Scenario) {
			s.Flows[0].MTU, s.Flows[0].Work.Size = 4096, 9000
		}}, "packet-loss@a-b", ""},
		{"the path dies", []setup{twoPorts, func(s *scenario.Scenario) { s.Duration, s.Flows[0].Timeout = 8*ms, 14 },
			forward(1, fault{Do: scenario.Drop, From: 2 * ms}), func(s *scenario.Scenario) { s.Flows[0].Back = s.Flows[0].Work }},
			"no-response@a no-response@b", "path died on the hop from a to b"},
		{"reordering is not loss", []setup{forward(1, fault{Do: scenario.Reorder, Kinds: scenario.Requests, OneIn: 700, By: 3 * time.Microsecond})},
			"reordering@a-b", "late, not lost"},
		{"harmless reordering", []setup{forward(1, fault{Do: scenario.Reorder, Kinds: scenario.Requests, OneIn: 700, By: 3 * time.Microsecond}),
			func(s *scenario.Scenario) { s.Flows[0].OutOfOrder = true }}, "(reordering@a-b)", ""},
		{"corruption is not loss", []setup{forward(1, fault{Do: scenario.Corrupt, Kinds: scenario.Requests, OneIn: 700})}, "icrc-error@a-b", ""},
		{"corruption that the sender's capture cannot check", []setup{forward(1, fault{Do: scenario.Corrupt, Kinds: scenario.Requests, OneIn: 700}),
			func(s *scenario.Scenario) { s.Points[0].Snap = 96 }}, "icrc-error@b", ""},
		{"trimming is not a rewrite", []setup{forward(1, fault{Do: scenario.Trim, Kinds: scenario.Requests, OneIn: 700})}, "packet-trimmed@a-b", ""},
		{"duplicates", []setup{forward(1, fault{Do: scenario.Duplicate, Kinds: scenario.Requests, OneIn: 700}),
			func(s *scenario.Scenario) { s.Flows[0].IPv6 = true }}, "(packet-duplicated@a-b)", ""},
		{"duplicates that look like a mirror's", []setup{forward(1, fault{Do: scenario.Duplicate, Kinds: scenario.Requests, OneIn: 700})},
			"(packet-duplicated@a-b)", ""},
		{"a mirror's copies", []setup{func(s *scenario.Scenario) { s.Points[1].Faults = faults{{Do: scenario.Duplicate}} }}, "(mirror-duplicates@b)", ""},
		{"a UC gap is loss", []setup{uc, forward(1, drops)}, "packet-loss@a-b", ""},
		{"a UC gap is the upstream capture's", []setup{uc, misses(0, scenario.Requests, 700)}, "(capture-loss@a)", ""},
		{"a UC gap is the middle capture's", []setup{three, uc, misses(1, scenario.Requests, 700)}, "(capture-loss@leaf)", ""},
		{"a capture that misses ACKs too", []setup{misses(0, scenario.Transport, 100)}, "(unexplained-gap@b-a) (capture-loss@a)", "not blamed"},
		{"a lossy capture does not hide drops", []setup{misses(1, scenario.Transport, 100), forward(1, drops)}, "packet-loss@a-b (capture-loss@b)", ""},
		{"congestion control that works", []setup{marks}, "", ""},
		{"lost CNPs", []setup{marks, reverse(1, fault{Do: scenario.Drop, Kinds: scenario.CNPs})}, "cnp-lost@b-a", "None got through"},
		{"lost CNPs past the marking hop", []setup{three, marks, reverse(2, fault{Do: scenario.Drop, Kinds: scenario.CNPs})}, "cnp-lost@b-leaf", ""},
		{"no CNP is sent", []setup{marks, func(s *scenario.Scenario) { s.Flows[0].NoCNP = true }}, "ce-without-cnp@b", ""},
		{"DSCP", []setup{forward(1, fault{Do: scenario.SetDSCP, To: 0})}, "dscp-remarked@a-b", "DSCP 26 -> 0"},
		{"DSCP of CNPs", []setup{marks, reverse(1, fault{Do: scenario.SetDSCP, Kinds: scenario.CNPs, To: 0})}, "dscp-remarked@b-a", "Only CNPs"},
		{"DSCP set to what it was", []setup{forward(1, fault{Do: scenario.SetDSCP, To: 26})}, "", ""},
		{"PCP", []setup{forward(1, fault{Do: scenario.SetPCP, To: 1})}, "pcp-remarked@a-b", "PCP 3 -> 1"},
		{"PCP without a tag", []setup{forward(1, fault{Do: scenario.SetPCP, To: 1}), func(s *scenario.Scenario) { s.Flows[0].VLAN = 0 }}, "", ""},
		{"ECN cleared", []setup{forward(1, fault{Do: scenario.ClearECN})}, "ecn-cleared@a-b", "ECT(0) -> Not-ECT"},
		{"ECN never set", []setup{func(s *scenario.Scenario) { s.Flows[0].Class = &scenario.Class{NotECT: true} }}, "(not-ect@a)", ""},
		{"no common traffic", []setup{func(s *scenario.Scenario) { s.Points[0].Until, s.Points[1].From = ms, 2*ms }}, "no-common-traffic@a-b", ""},
		{"a brief overlap", []setup{func(s *scenario.Scenario) { s.Points[0].Until, s.Points[1].From = 2*ms, 2*ms-ms/20 }}, "(partial-analysis@a-b)", "different times"},
		{"another path", []setup{twoPorts, func(s *scenario.Scenario) { s.Points[1].Faults = faults{{Do: scenario.Drop, SrcPort: 50_000}} }},
			"(other-path@a-b)", ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			s := acrossPoints("a", "b")
			for _, set := range c.setups {
				set(&s)
			}
			found := rules.Judge(rules.OfPath(comparedPoints(t, s), rules.Expect{}))
			var ids, texts []string
			for _, f := range slices.DeleteFunc(found, func(f finding.Finding) bool { return f.ID == rules.Bottleneck }) {
				ids, texts = append(ids, placedID(f)), slices.Concat(texts, []string{f.Summary}, f.Details, []string{f.Next})
				if _, known := rules.Lookup(f.ID); !known || f.Next == "" {
					t.Errorf("%s has no rule, or no next check", f.ID)
				}
			}
			text := strings.Join(texts, "\n")
			says, negated := strings.CutPrefix(c.says, "!")
			if got := strings.Join(ids, " "); got != c.want || strings.Contains(text, says) == negated {
				t.Errorf("found %q, want %q saying %q:\n%s", got, c.want, c.says, text)
			}
		})
	}
}

func TestPathLoop(t *testing.T) {
	s := acrossPoints("a", "leaf", "b")
	s.Hops[2].Forward.Faults = []scenario.Fault{{Do: scenario.MarkCE, Kinds: scenario.Data, OneIn: 3, From: 2 * time.Millisecond}}
	legs := rules.PathLoop(comparedPoints(t, s))[0]
	if !strings.HasSuffix(legs.Mark.Why, "on the hop from leaf to b") || legs.CNP.State != rules.Working || legs.Rate.State != rules.Working {
		t.Errorf("a loop that works: %+v", legs)
	}
	s.Hops[1].Reverse.Faults = []scenario.Fault{{Do: scenario.Drop, Kinds: scenario.CNPs}}
	legs = rules.PathLoop(comparedPoints(t, s))[0]
	if legs.CNP.State != rules.Broken || !strings.Contains(legs.CNP.Why, "the hop from leaf to a dropped") || legs.Rate.State != rules.Idle {
		t.Errorf("lost CNPs: %+v", legs)
	}
}
