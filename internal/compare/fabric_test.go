package compare

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/roce-pcap/roce-pcap/capture"
	"github.com/roce-pcap/roce-pcap/internal/scenario"
)

// randomFabric has up to two leaves at each end and three spines, drops and rewrites on random edges, and perhaps one capture that misses requests.
func randomFabric(seed uint64) scenario.Fabric {
	r := rand.New(rand.NewPCG(seed, 9))
	f := scenario.Fabric{Scenario: scenario.Scenario{Seed: seed, Duration: ms, Isolated: true, Speed: 10 * scenario.Gbps, Hops: scenario.Path(4)}}
	for tier, kind := range []string{"near", "spine", "far"} {
		f.Points = append(f.Points, scenario.Point{Snap: 96})
		var switches []scenario.Switch
		for i := range 1 + r.IntN(2+tier%2) {
			s := scenario.Switch{Name: fmt.Sprint(kind, i), Offset: time.Duration(r.Int64N(int64(time.Hour))) >> r.IntN(30)}
			for direction, faults := range []*[]scenario.Fault{&s.Forward, &s.Reverse} {
				if tier == 2-2*direction { // it leads to the hosts
					continue
				}
				if r.IntN(3) == 0 {
					*faults = append(*faults, scenario.Fault{Do: scenario.Drop, Kinds: scenario.Transport, OneIn: 30 + r.IntN(100)})
				}
				if r.IntN(5) == 0 {
					*faults = append(*faults, scenario.Fault{Do: scenario.SetDSCP, To: uint8(r.IntN(8))})
				}
			}
			switches = append(switches, s)
		}
		f.Tiers = append(f.Tiers, switches)
	}
	if tier := f.Tiers[r.IntN(3)]; r.IntN(2) == 0 {
		tier[r.IntN(len(tier))].Misses = []scenario.Fault{{Do: scenario.Drop, Kinds: scenario.Requests, OneIn: 100 + r.IntN(200)}}
	}
	work := scenario.Work{Ops: []scenario.Op{scenario.Write, scenario.Send, scenario.Read}[:1+r.IntN(3)], Size: 64, MaxSize: 8 << 10}
	f.Flows = []scenario.Flow{{
		Connections: 4 + r.IntN(8), Near: scenario.Hosts(2), Far: scenario.Hosts(2), Work: work, Timeout: 6,
		Style: scenario.Style(r.IntN(2)), IPv6: r.IntN(3) == 0, Setup: scenario.Setup(r.IntN(2)),
	}}
	return f
}

// arrangements are the ways in which a fabric's captures reach the user. Each takes the switches' own files.
func arrangements() map[string]func(f scenario.Fabric, all files, r *rand.Rand) []Capture {
	joined := func(all files, edit func(at int, r *capture.Record)) []Capture {
		one := &file{name: "all"}
		for at, f := range all {
			for _, r := range f.records {
				edit(at, &r)
				one.keep(&r)
			}
			one.interfaces = append(one.interfaces, f.name)
		}
		slices.SortStableFunc(one.records, func(a, b capture.Record) int { return cmp.Compare(a.Time, b.Time) })
		return []Capture{one.capture()}
	}
	return map[string]func(scenario.Fabric, files, *rand.Rand) []Capture{
		"files": func(_ scenario.Fabric, all files, r *rand.Rand) (captures []Capture) {
			for _, at := range r.Perm(len(all)) {
				captures = append(captures, all[at].capture())
			}
			return captures
		},
		"interfaces": func(_ scenario.Fabric, all files, _ *rand.Rand) []Capture {
			return joined(all, func(at int, r *capture.Record) { r.Interface = uint16(at) })
		},
		"collector": func(f scenario.Fabric, all files, _ *rand.Rand) []Capture {
			var collector scenario.Collector
			return joined(all, func(at int, r *capture.Record) {
				r.Time -= int64(f.Switches()[at].Offset)
				collector.Wrap(at, r)
			})
		},
	}
}

func recordFabric(t testing.TB, f scenario.Fabric) (all files, truth map[scenario.Edge]scenario.LaneTruth) {
	t.Helper()
	switches := f.Switches()
	for _, s := range switches {
		all = append(all, &file{name: s.Name})
	}
	truth, err := f.Play(func(at int, r *capture.Record) error {
		r.Time += int64(switches[at].Offset)
		all[at].keep(r)
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return all, truth
}

func mustFollow(t testing.TB, captures ...Capture) *Result {
	t.Helper()
	result, err := Follow(context.Background(), captures, Options{})
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func TestFabricsMatchTheLedgerOnEveryEdge(t *testing.T) {
	var lost, forks uint64
	for seed := range uint64(*seeds / 4) {
		f := randomFabric(seed)
		all, truth := recordFabric(t, f)
		names := map[string]string{}
		for i, s := range f.Switches() {
			names[s.Name], names[fmt.Sprint("10.255.0.", i+1)] = s.Name, s.Name
		}
		for name, arrange := range arrangements() {
			t.Run(fmt.Sprint(seed, "/", name), func(t *testing.T) {
				r, edges := mustFollow(t, arrange(f, all, rand.New(rand.NewPCG(seed, 1)))...), 0
				for i := range r.Hops {
					for _, d := range r.Hops[i].Directions() {
						want := truth[scenario.Edge{From: names[d.Upstream], To: names[d.Downstream]}]
						got := [...]uint64{d.Matched, d.Lost + unplacedAfter(r.Hops, d), d.CaptureMissed, d.DSCPChanged, d.Reordered, d.Duplicated}
						if wanted := [...]uint64{want.Matched, want.Lost, want.CaptureMissed, want.DSCPChanged, 0, 0}; got != wanted {
							t.Errorf("%s to %s: matched, lost, missed, DSCP, reordered, duplicated = %v, want %v", d.Upstream, d.Downstream, got, wanted)
						}
						edges, lost = edges+int(one(d.Matched > 0)), lost+d.Lost
					}
				}
				if forks += one(len(r.Hops) > 2); edges != len(truth) {
					t.Errorf("%d edges, want %d: %v", edges, len(truth), hopNames(r))
				}
			})
		}
	}
	if lost == 0 || forks == 0 {
		t.Errorf("the fabrics held %d losses and %d forks", lost, forks)
	}
}

// twoSpines has eight connections between two hosts, and no fault.
func twoSpines() scenario.Fabric {
	s := lossy("", "", "")
	s.Hops, s.Flows[0].Connections, s.Isolated = scenario.Path(4), 8, false
	return scenario.Fabric{Scenario: s, Tiers: [][]scenario.Switch{{{Name: "leaf1"}}, {{Name: "spine1"}, {Name: "spine2"}}, {{Name: "leaf2"}}}}
}

func followFabric(t *testing.T, f scenario.Fabric) (*Result, map[scenario.Edge]scenario.LaneTruth) {
	t.Helper()
	all, truth := recordFabric(t, f)
	return mustRun(t, all.points()), truth
}

func TestCNPsTakeTheirOwnPath(t *testing.T) {
	f := twoSpines()
	f.Tiers[0][0].Forward = []scenario.Fault{{Do: scenario.MarkCE, Kinds: scenario.Data, OneIn: 20}}
	r, truth := followFabric(t, f)
	for _, hop := range r.Hops {
		wantLedger(t, hop.Reverse, truth[scenario.Edge{From: hop.To, To: hop.From}])
	}
	if len(r.Hops) != 4 || r.Whole.Totals.CNP == 0 {
		t.Errorf("the hops are %v, with %d CNPs", hopNames(r), r.Whole.Totals.CNP)
	}

	// No spine sees them, so nothing tells which they would have taken.
	f.Tiers[2][0].Reverse = []scenario.Fault{{Do: scenario.Drop, Kinds: scenario.CNPs}}
	r, _ = followFabric(t, f)
	var lost uint64
	for _, hop := range r.Hops {
		for _, d := range hop.Directions() {
			lost += d.Lost * one(d.Upstream == "leaf2" && d.Downstream == "leaf1")
		}
	}
	if sent := r.Whole.Totals.CNP; lost < sent*9/10 || sent == 0 {
		t.Errorf("%d of %d CNPs were lost between the leaves; the hops are %v", lost, sent, hopNames(r))
	}
}

func TestAMiddleCapturesMissIsNotChargedToTheHopBefore(t *testing.T) {
	f := twoSpines()
	f.Tiers[1] = []scenario.Switch{{
		Name: "spine", Forward: []scenario.Fault{{Do: scenario.Drop, Kinds: scenario.Requests, OneIn: 150}},
		Misses: []scenario.Fault{{Do: scenario.Drop, Kinds: scenario.Requests, OneIn: 10}},
	}}
	r, truth := followFabric(t, f)
	first, second := r.Hops[0].Forward, r.Hops[1].Forward
	if want := truth[scenario.Edge{From: "spine", To: "leaf2"}].Lost; first.Lost > 0 || second.Lost != want || second.Unplaced == 0 {
		t.Errorf("%d lost before the spine, and %d after it with %d unplaced; want %d after it", first.Lost, second.Lost, second.Unplaced, want)
	}

	f.Tiers[0][0].Forward = f.Tiers[1][0].Forward
	if r, _ = followFabric(t, f); r.Hops[0].Forward.Lost == 0 {
		t.Error("as many drops before the spine as after it were put down to its capture")
	}
}

func TestSprayedPacketsAreJudgedBetweenThePointsThatSeeAll(t *testing.T) {
	s := lossy("leaf1", "spines", "leaf2")
	all, ledger := record(t, s)
	spines := files{{name: "spine1"}, {name: "spine2"}}
	random := rand.New(rand.NewPCG(1, 2))
	for _, r := range all[1].records {
		spines[random.IntN(2)].keep(&r)
	}
	for _, between := range []files{spines, spines[:1]} {
		r := mustRun(t, slices.Concat(all[:1], between, all[2:]).points())
		if d := r.Hops[0].Forward; len(r.Hops) != 1 || d.Lost != ledger.Dropped || d.CaptureMissed > 0 {
			t.Errorf("with %d spines the hops are %v, and the first has %+v; want %d lost", len(between), hopNames(r), d.Counts, ledger.Dropped)
		}
	}
}

func TestTheWholeCountsATransmissionOnce(t *testing.T) {
	f := twoSpines()
	f.Tiers[1][1].Forward = []scenario.Fault{{Do: scenario.Drop, Kinds: scenario.Requests, OneIn: 300}}
	f.Tiers[1][0].Misses = []scenario.Fault{{Do: scenario.Drop, OneIn: 50}}
	all, _ := recordFabric(t, f)
	r := mustFollow(t, arrangements()["collector"](f, all, nil)...)
	whole, leaf := r.Whole.Totals, r.Points[0].Totals // which every packet passes
	if whole.RoCEFrames != leaf.RoCEFrames || whole.NAKSequence != leaf.NAKSequence || whole.ResentRequests != leaf.ResentRequests ||
		whole.PairedConnections != 8 || whole.Frames != whole.RoCEFrames+whole.MirrorDuplicates || leaf.NAKSequence == 0 {
		t.Errorf("the whole has %+v, and the first leaf %+v", whole, leaf)
	}
}

func TestAPointThatBeginsLateIsFound(t *testing.T) {
	s := lossy("a", "b", "c")
	s.Duration, s.Points[1].Offset, s.Points[2].Offset = 12*ms, 0, time.Minute
	all, ledger := record(t, s)
	r := mustFollow(t, arrangements()["interfaces"](scenario.Fabric{}, all, nil)...)
	if len(r.Hops) != 2 {
		t.Fatalf("the hops are %v", hopNames(r))
	}
	wantExact(t, r, ledger)
}

// Two hosts' captures that mergecap has put on one interface differ only in MACs and TTL.
func TestPointsOnOneInterface(t *testing.T) {
	all, ledger := record(t, lossy("a", "b"))
	r := mustFollow(t, (&file{name: "both", records: slices.Concat(all[1].records, all[0].records)}).capture())
	if !slices.Equal(hopNames(r), []string{"TTL 64>TTL 63"}) {
		t.Fatalf("the hops are %v", hopNames(r))
	}
	wantExact(t, r, ledger)
}

// A switch that does not route leaves its mirror's direction as the only difference. Both directions run from ingress to egress.
func TestIngressAndEgress(t *testing.T) {
	s := lossy("in", "out")
	s.Hops[1].Routed, s.Points[1].Offset = false, 0
	all, ledger := record(t, s)
	span := &file{name: "span"}
	for at, f := range all {
		for _, r := range f.records {
			const sourceSide = 6 + 3 // in the simulator's MACs: 1 for the near hosts
			if r.Direction = capture.Outbound; int(r.Data[sourceSide]) == at+1 {
				r.Direction = capture.Inbound
			}
			span.keep(&r)
		}
	}
	slices.SortStableFunc(span.records, func(a, b capture.Record) int { return cmp.Compare(a.Time, b.Time) })
	r, want := mustFollow(t, span.capture()), ledger.Hops[0]
	if d := r.Hops[0].Forward; hopNames(r)[0] != "ingress>egress" || d.Matched != want.Forward.Matched+want.Reverse.Matched || d.Lost != want.Forward.Lost || d.DelayRelative {
		t.Errorf("the hops are %v, and the first has %+v; want %+v", hopNames(r), d.Counts, want)
	}
}

func TestBunchedStampsFallBackOnTheOrderGiven(t *testing.T) {
	for _, bunch := range []time.Duration{5 * us, 20 * us, 100 * us} {
		s := lossy("a", "b")
		s.Hops[1].Routed = false
		all, ledger := record(t, s)
		for i := range all[1].records {
			all[1].records[i].Time += int64(bunch) - all[1].records[i].Time%int64(bunch)
		}
		wantExact(t, mustRun(t, all.points()), ledger)
	}
}

func TestUnrelatedTrafficChangesNoFlow(t *testing.T) {
	for seed := range uint64(*seeds / 8) {
		s := randomScenario(seed, false)
		for i := range s.Points {
			s.Points[i].From, s.Points[i].Until, s.Points[i].Drift = 0, 0, 0
		}
		other := s
		other.Flows = []scenario.Flow{{Near: []int{99}, Far: []int{99}, Timeout: 6, Start: ms, Work: scenario.Work{Ops: []scenario.Op{scenario.Write}, Size: 4096, Messages: 100}}}
		all, _ := record(t, s)
		more, _ := record(t, other)
		alone := mustRun(t, all.points())
		for i, f := range all {
			f.records = slices.Concat(f.records, more[i].records)
			slices.SortStableFunc(f.records, func(a, b capture.Record) int { return cmp.Compare(a.Time, b.Time) })
		}
		for i, hop := range mustRun(t, all.points()).Hops {
			for k, d := range hop.Directions() {
				for _, want := range alone.Hops[i].Directions()[k].Flows {
					got := d.Flows[slices.IndexFunc(d.Flows, func(f Flow) bool { return f.Route == want.Route })]
					if got.Counts != want.Counts || got.LossRuns != want.LossRuns || got.Prompted != want.Prompted {
						t.Errorf("seed %d, %s: %+v, and alone %+v", seed, want.Name(), got.Counts, want.Counts)
					}
				}
			}
		}
	}
}
