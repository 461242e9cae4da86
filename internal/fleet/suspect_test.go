package fleet_test

import (
	"math/rand/v2"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/internal/fleet"
	"github.com/roce-pcap/roce-pcap/internal/rules"
	"github.com/roce-pcap/roce-pcap/internal/scenario"
	"github.com/roce-pcap/roce-pcap/internal/testkit/fabric"
)

func ring(n, sick int) []fabric.Stream {
	var streams []fabric.Stream
	for from := 1; from <= n; from++ {
		s := fabric.Stream{From: from, To: from%n + 1}
		if s.From == sick || s.To == sick {
			s.Out = fabric.Drop(30)
		}
		streams = append(streams, s)
	}
	return streams
}

func TestSuspects(t *testing.T) {
	touches := func(s *fabric.Stream, host int) bool { return s.From == host || s.To == host }
	for _, test := range []struct {
		name    string
		streams []fabric.Stream
		want    []string
		doubt   string // of a host that is only noted
	}{
		{name: "healthy", streams: fabric.Mesh(4)},
		{name: "one sick host of five", streams: fabric.Mesh(5, 2), want: []string{"node2"}},
		{name: "one of three", streams: changed(fabric.Mesh(3, 3), func(s *fabric.Stream) { s.Messages = 60 }), want: []string{"node3"}},
		{name: "two of six", streams: fabric.Mesh(6, 2, 5), want: []string{"node2", "node5"}},
		{name: "in a ring, and not its neighbours", streams: ring(8, 4), want: []string{"node4"}},
		{name: "above a lossy background", want: []string{"node1"}, streams: changed(fabric.Mesh(6), func(s *fabric.Stream) {
			if s.Out = fabric.Drop(3000); touches(s, 1) {
				s.Out = fabric.Drop(30)
			}
		})},
		{name: "one that answers nobody", want: []string{"node4"}, streams: append(fabric.Mesh(3), changed(
			[]fabric.Stream{{From: 1, To: 4}, {From: 2, To: 4}, {From: 3, To: 4}},
			func(s *fabric.Stream) { s.Out = []scenario.Fault{{Do: scenario.Drop, From: 200_000}} })...)},
		{name: "one bad pair, both ways", streams: changed(fabric.Mesh(5), func(s *fabric.Stream) {
			if touches(s, 1) && touches(s, 2) {
				s.Out = fabric.Drop(20)
			}
		})},
		{name: "one bad pair and a stray loss", doubt: "one pair", streams: changed(fabric.Mesh(5), func(s *fabric.Stream) {
			if touches(s, 1) && touches(s, 2) {
				s.Out = fabric.Drop(10)
			} else if s.From == 3 && s.To == 1 {
				s.Out = []scenario.Fault{{Do: scenario.Drop, Kinds: scenario.Requests, OneIn: 50, Limit: 1}}
			}
		})},
		{name: "every pair alike", streams: fabric.Mesh(5, 1, 2, 3, 4, 5)},
		{name: "the busiest, at the same rate as the rest", streams: changed(fabric.Mesh(5), func(s *fabric.Stream) {
			if s.Out, s.Messages = fabric.Drop(300), 5; touches(s, 1) {
				s.Messages = 150
			}
		})},
		{name: "the hub of a star", doubt: "avoids it", streams: changed(
			[]fabric.Stream{{From: 1, To: 2}, {From: 1, To: 3}, {From: 1, To: 4}}, func(s *fabric.Stream) { s.Out = fabric.Drop(30) })},
		{name: "an incast target", doubt: "incast", streams: changed(fabric.Mesh(5, 1), func(s *fabric.Stream) {
			if s.To == 1 {
				s.Messages = 80
			}
		})},
		{name: "an incast target whose own packets are lost too", want: []string{"node1"}, streams: changed(fabric.Mesh(5, 1), func(s *fabric.Stream) {
			if s.To == 1 {
				s.Messages = 80
			} else if s.From == 1 {
				s.Out = fabric.Drop(20)
			}
		})},
	} {
		t.Run(test.name, func(t *testing.T) {
			r := merge(t, simulate(t, test.streams...))
			wantNamed(t, r, rules.SuspectHost, test.want...)
			if test.doubt != "" && (len(r.Suspects) != 1 || !strings.Contains(r.Suspects[0].Doubt, test.doubt)) {
				t.Errorf("suspects %+v, want one with a doubt about %q", r.Suspects, test.doubt)
			}
		})
	}
}

// However uneven the traffic, loss that strikes every frame alike names no host. A host at fifty times that rate is named.
func TestEvenLossNamesNobody(t *testing.T) {
	for seed := range uint64(30) {
		for _, sick := range []int{0, 2} {
			random := rand.New(rand.NewPCG(seed, 0))
			var flows []analyze.Flow
			for _, s := range fabric.Mesh(5 + random.IntN(10)) {
				frames, losses := 2000+random.IntN(20_000)/(s.From*s.To), uint64(0)
				if s.From == 1 {
					frames *= 10
				}
				for range frames {
					if n := random.IntN(10_000); n < 1 || n < 50 && (s.From == sick || s.To == sick) {
						losses++
					}
				}
				flows = append(flows, analyze.Flow{
					Route: analyze.Route{Src: fabric.Address(s.From), Dst: fabric.Address(s.To)}, Frames: uint64(frames),
					Incidents: map[analyze.EventKind]*analyze.Tally{analyze.Loss: {Count: losses}},
				})
			}
			r := merge(t, []node{{fleet.Origin{Host: "spine"}, &analyze.Result{Flows: flows}}})
			if sick == 0 {
				wantNamed(t, r, rules.SuspectHost)
			} else {
				wantNamed(t, r, rules.SuspectHost, "10.0.0.2")
			}
		}
	}
}

// A bad uplink spoils whole pairs all over a ring. Some of them meet at a host, which is no more to blame than the others.
func TestScatteredBadPairsNameNobody(t *testing.T) {
	const hosts = 400
	for _, test := range []struct{ bad, want []int }{
		{[]int{7, 8, 50, 90, 130, 170, 210, 250, 290, 330, 350, 370}, nil},
		{[]int{7, 8, 50}, []int{8}},
	} {
		var nodes []node
		for _, s := range ring(hosts, 0) {
			flow := analyze.Flow{Route: analyze.Route{Src: fabric.Address(s.From), Dst: fabric.Address(s.To)}, Frames: 10_000}
			if slices.Contains(test.bad, s.From) {
				flow.Incidents = map[analyze.EventKind]*analyze.Tally{analyze.Loss: {Count: 100}}
			}
			nodes = append(nodes, node{
				fleet.Origin{Host: fabric.Name(s.From), Addresses: []netip.Addr{flow.Src}}, &analyze.Result{Flows: []analyze.Flow{flow}},
			})
		}
		var want []string
		for _, n := range test.want {
			want = append(want, fabric.Name(n))
		}
		wantNamed(t, merge(t, nodes), rules.SuspectHost, want...)
	}
}

func TestSuspectIsNarrowedToItsDevice(t *testing.T) {
	nodes := simulate(t, fabric.Mesh(6, 2)...)
	nodes[1].Host, nodes[1].Device = "node1", "rxe1"
	r := merge(t, nodes)
	if s := r.Suspects; len(s) != 1 || s[0].Host != "node1" || s[0].Device != "rxe1" || len(s[0].Reports) == 0 {
		t.Errorf("suspects %+v, want node1's rxe1, with reports", s)
	}
}

func TestIncast(t *testing.T) {
	mark := []scenario.Fault{{Do: scenario.MarkCE, Kinds: scenario.Data, OneIn: 10}}
	into := func(hosts, messages int, faults []scenario.Fault) []fabric.Stream {
		return changed(fabric.Mesh(hosts), func(s *fabric.Stream) {
			if s.To == 1 {
				s.Messages, s.Out = messages, faults
			}
		})
	}
	for _, test := range []struct {
		name          string
		streams       []fabric.Stream
		target, alarm bool
	}{
		{"marked", into(5, 80, mark), true, false},
		{"lossy", into(5, 80, fabric.Drop(50)), true, true},
		{"busy, but not congested", into(5, 80, nil), false, false},
		{"marked, but no busier than the rest", into(5, 20, mark), false, false},
		{"only two senders", into(3, 80, mark), false, false},
	} {
		t.Run(test.name, func(t *testing.T) {
			r := merge(t, simulate(t, test.streams...))
			if got := len(r.Incast) == 1 && r.Incast[0].Host == "node1" && len(r.Incast[0].Senders) == 4; got != test.target || !got && len(r.Incast) > 0 {
				t.Errorf("incast targets %+v, want node1: %v", r.Incast, test.target)
			}
			if got := len(named(r, rules.Incast)) > 0; got != test.alarm {
				t.Errorf("a warning: %v, want %v", got, test.alarm)
			}
		})
	}
}
