package analyze_test

import (
	"math/rand/v2"
	"time"

	"github.com/roce-pcap/roce-pcap/internal/scenario"
)

// dice makes the random choices of one scenario.
type dice struct{ *rand.Rand }

func oneOf[T any](d dice, choices ...T) T { return choices[d.IntN(len(choices))] }

func (d dice) chance(oneIn int) bool { return d.IntN(oneIn) == 0 }

func (d dice) traffic(seed uint64) scenario.Scenario {
	snap := oneOf(d, 128, 128, 128, 0)
	s := scenario.Scenario{
		Seed: seed, Hops: scenario.Path(4),
		Points: []scenario.Point{{Name: "near", Snap: snap}, {Name: "middle", Snap: snap}, {Name: "far", Snap: snap}},
	}
	for range 1 + d.IntN(2) {
		s.Flows = append(s.Flows, d.flow())
	}
	return s
}

func (d dice) flow() scenario.Flow {
	f := scenario.Flow{
		Connections: oneOf(d, 1, 1, 2, 4), Near: scenario.Hosts(1 + d.IntN(2)),
		Style: oneOf(d, scenario.ConnectX, scenario.SoftRoCE),
		MTU:   oneOf(d, 256, 1024, 4096), VLAN: 100,
		Setup: oneOf(d, scenario.OutOfBand, scenario.OutOfBand, scenario.Handshake),
		PSN:   oneOf(d, scenario.RandomPSN, scenario.RandomPSN, scenario.RandomPSN, scenario.NearWrap),
		IPv6:  d.chance(3), ConstantID: d.chance(3),
		AckDelay: oneOf(d, 0, 0, 3*time.Microsecond),
		Timeout:  oneOf(d, 8, 14),
	}
	if f.Work = d.work(f.MTU); d.chance(3) {
		f.Back = d.work(f.MTU)
	}
	return f
}

func (d dice) work(mtu int) scenario.Work {
	w := scenario.Work{
		MaxSize: mtu * oneOf(d, 1, 4, 12), Messages: 5 + d.IntN(60), Depth: oneOf(d, 1, 2, 4, 16),
		Gap: oneOf(d, 0, 0, 2*time.Microsecond), Rate: oneOf[uint64](d, 0, 10*scenario.Gbps),
	}
	for range 1 + d.IntN(3) {
		w.Ops = append(w.Ops, oneOf(d, scenario.Write, scenario.Write, scenario.Send, scenario.Read, scenario.Read, scenario.Atomic))
	}
	return w
}

// add puts a fault on both lanes of some hop.
func (d dice) add(s *scenario.Scenario, f scenario.Fault) {
	hop := &s.Hops[d.IntN(len(s.Hops))]
	hop.Forward.Faults, hop.Reverse.Faults = append(hop.Forward.Faults, f), append(hop.Reverse.Faults, f)
}

// setApart gives PSNs of their own to the connections that no source port pairs.
// A capture that lacks some of their packets could not tell them apart otherwise.
func setApart(s *scenario.Scenario) {
	for i := range s.Flows {
		if f := &s.Flows[i]; f.Style == scenario.SoftRoCE {
			f.PSN = scenario.RandomPSN
		}
	}
}

func (d dice) windows(s *scenario.Scenario) {
	setApart(s)
	for i := range s.Points {
		p := &s.Points[i]
		p.From = time.Duration(d.IntN(30_000))
		p.Until = p.From + time.Duration(20_000+d.IntN(200_000))
	}
}

// lookAlike has many connections count from the same PSN, as NCCL's do.
func (d dice) lookAlike(s *scenario.Scenario) {
	for i := range s.Flows {
		s.Flows[i].PSN, s.Flows[i].Connections = scenario.AlwaysZero, 4
	}
}

func (d dice) mirrorCopies(s *scenario.Scenario) {
	for i := range s.Points {
		s.Points[i].Faults = []scenario.Fault{{Do: scenario.Duplicate}}
	}
}

func (d dice) captureDrops(s *scenario.Scenario) {
	setApart(s)
	for i := range s.Points {
		miss := scenario.Fault{Do: scenario.Drop, Kinds: scenario.Transport, OneIn: oneOf(d, 20, 100), Burst: oneOf(d, 1, 1, 4)}
		if s.Isolated {
			miss.Burst = 1
		}
		s.Points[i].Faults = []scenario.Fault{miss}
	}
}

func (d dice) isolatedLoss(s *scenario.Scenario) {
	s.Isolated = true
	for range 1 + d.IntN(2) {
		d.add(s, scenario.Fault{Do: scenario.Drop, Kinds: scenario.Data, OneIn: oneOf(d, 20, 100)})
	}
}

func (d dice) heavyLoss(s *scenario.Scenario) {
	for range 1 + d.IntN(2) {
		d.add(s, scenario.Fault{Do: scenario.Drop, Kinds: scenario.Transport, OneIn: oneOf(d, 30, 100), Burst: oneOf(d, 1, 1, 3)})
	}
}

func (d dice) reordering(s *scenario.Scenario) {
	s.Isolated = true
	d.add(s, scenario.Fault{Do: scenario.Reorder, By: oneOf[time.Duration](d, 200, 1000), Kinds: scenario.Data, OneIn: 30})
}

func (d dice) notReady(s *scenario.Scenario) {
	for i := range s.Flows {
		w := &s.Flows[i].Work
		w.Ops, w.NotReadyOneIn, s.Flows[i].Timeout = append(w.Ops, scenario.Send), 10, 14
	}
}

func (d dice) lostACKs(s *scenario.Scenario) {
	s.Isolated = true
	d.add(s, scenario.Fault{Do: scenario.Drop, Kinds: scenario.ACKs, OneIn: 10})
}

// writesOnly replaces every flow's operations.
func writesOnly(s *scenario.Scenario) {
	for i := range s.Flows {
		s.Flows[i].Work.Ops, s.Flows[i].Back.Ops = []scenario.Op{scenario.Write}, nil
	}
}

// adaptiveRouting reorders freely, between cards that take packets in any order.
func (d dice) adaptiveRouting(s *scenario.Scenario) {
	writesOnly(s)
	for i := range s.Flows {
		s.Flows[i].OutOfOrder = true
	}
	d.add(s, scenario.Fault{Do: scenario.Reorder, By: oneOf[time.Duration](d, 200, 2000), Kinds: scenario.Data, OneIn: oneOf(d, 3, 30)})
}

func (d dice) unreliable(s *scenario.Scenario) {
	writesOnly(s)
	for i := range s.Flows {
		s.Flows[i].UC, s.Flows[i].Setup = true, scenario.OutOfBand
	}
	d.heavyLoss(s)
}

// congestion has a bottleneck that marks, and every leg of the loop at work. Senders are held
// back only by their rate: one that waits for its own ACKs need not show a cut.
func (d dice) congestion(s *scenario.Scenario) {
	for i := range s.Flows {
		f := &s.Flows[i]
		f.Timeout, f.Back, f.Work.Messages = 14, scenario.Work{}, 3*f.Work.Messages
		f.Work.Depth, f.Work.Gap, f.Work.Rate = f.Work.Messages, 0, 10*scenario.Gbps
	}
	hop := &s.Hops[1+d.IntN(2)]
	hop.Forward.Queue = scenario.Queue{Rate: oneOf[uint64](d, 5, 25) * scenario.Gbps, MarkAbove: oneOf(d, 4_000, 40_000)}
	hop.Reverse.Queue = hop.Forward.Queue
}

// pauses has the first switch pause the near hosts, which obey. Only the point
// on that link is kept: beyond it, READ data held back looks like READ data lost.
func (d dice) pauses(s *scenario.Scenario) {
	s.Points, s.Hops = s.Points[:1], s.Hops[:2]
	for i := range s.Flows {
		s.Flows[i].Timeout = oneOf(d, 8, 14)
	}
	s.Hops[1].Forward.Pause = scenario.Pause{From: 20 * time.Microsecond, For: time.Duration(1000 + d.IntN(3_000_000)), Every: 4 * time.Millisecond, Repeats: 2}
}

// selectiveRepeat drops WRITEs between cards that resend only what is missing.
func (d dice) selectiveRepeat(s *scenario.Scenario) {
	writesOnly(s)
	setApart(s)
	for i := range s.Flows {
		s.Flows[i].Selective = true
	}
	hop := &s.Hops[d.IntN(len(s.Hops))]
	s.Isolated = true
	hop.Forward.Faults = append(hop.Forward.Faults, scenario.Fault{
		Do: scenario.Drop, Kinds: scenario.Data, OneIn: oneOf(d, 10, 50), Burst: oneOf(d, 1, 1, 2),
	})
}

// sprayedLoss is selectiveRepeat on a path that reorders freely.
func (d dice) sprayedLoss(s *scenario.Scenario) {
	d.selectiveRepeat(s)
	for i := range s.Flows {
		s.Flows[i].NAKDelay = 10 * time.Microsecond
	}
	d.add(s, scenario.Fault{Do: scenario.Reorder, By: oneOf[time.Duration](d, 200, 2000), Kinds: scenario.Data, OneIn: oneOf(d, 3, 30)})
}

// longLink has a round trip that is longer than the cards' adaptive timer.
func (d dice) longLink(s *scenario.Scenario) {
	writesOnly(s)
	setApart(s)
	for i := range s.Flows {
		s.Flows[i].Timeout, s.Flows[i].Adaptive = 14, oneOf[time.Duration](d, 2, 4, 10)*time.Millisecond
	}
	s.Hops[1+d.IntN(2)].Delay = oneOf[time.Duration](d, 8, 20) * time.Millisecond
}
