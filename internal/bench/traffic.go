package main

import (
	"fmt"
	"time"

	"github.com/roce-pcap/roce-pcap/internal/scenario"
)

const (
	baseFrames      = 5_000_000
	baseConnections = 1000
	headerSnap      = 128
	pathMTU         = 4096
	linkSpeed       = 400 * scenario.Gbps
)

// cluster is about that many frames between 16 hosts and 16 others on a full
// 400 Gb/s link. One point sees them after a hop that drops and marks a few,
// and before a switch that pauses the senders now and then.
func cluster(frames, qps int) scenario.Scenario {
	const packetsPerMessage = 16 // and one more frame asks for or acknowledges them
	const framesPerPause = 25_000
	s := scenario.Scenario{
		Seed: 1, Speed: linkSpeed, Isolated: true,
		Hops:   scenario.Path(2),
		Points: []scenario.Point{{Name: "leaf", Snap: headerSnap}},
		Flows: []scenario.Flow{{
			Connections: qps, Near: scenario.Hosts(16), Far: scenario.Hosts(16), MTU: pathMTU, VLAN: 100,
			Work: scenario.Work{
				Ops:      []scenario.Op{scenario.Write, scenario.Write, scenario.Write, scenario.Write, scenario.Send, scenario.Read},
				Size:     packetsPerMessage * pathMTU,
				Messages: 1 + frames/qps/(packetsPerMessage+1),
			},
		}},
	}
	s.Hops[0].Forward.Faults = troubles()
	s.Hops[1].Forward.Pause = scenario.Pause{From: time.Millisecond, For: 60 * time.Microsecond, Every: time.Millisecond, Repeats: frames / framesPerPause}
	return s
}

func troubles() []scenario.Fault {
	return []scenario.Fault{
		{Do: scenario.Drop, Kinds: scenario.Data, OneIn: 10_000},
		{Do: scenario.MarkCE, Kinds: scenario.Data, OneIn: 200},
	}
}

// twoPoints moves the cluster's troubles between two points whose clocks disagree.
func twoPoints(frames int) scenario.Scenario {
	s := cluster(frames, baseConnections)
	pause := s.Hops[1].Forward.Pause
	s.Hops = scenario.Path(3)
	s.Hops[1].Forward = scenario.Lane{Faults: troubles(), Pause: pause}
	s.Points = []scenario.Point{
		{Name: "sender", Snap: headerSnap},
		{
			Name: "receiver", Snap: headerSnap, Offset: 37 * time.Second, Drift: 50,
			Faults: []scenario.Fault{{Do: scenario.Drop, Kinds: scenario.Requests, OneIn: 20_000}},
		},
	}
	return s
}

// allGaps lacks every second request and all responses, so that no gap is ever settled.
func allGaps(frames int) scenario.Scenario {
	s := cluster(2*frames, baseConnections)
	s.Hops = scenario.Path(2)
	s.Flows[0].Work.Ops = []scenario.Op{scenario.Write}
	s.Points[0].Faults = []scenario.Fault{{Do: scenario.Drop, OddPSN: true}, {Do: scenario.Drop, Kinds: scenario.ACKs}}
	return s
}

// shortLived has connections that each send two small messages and fall silent.
func shortLived(qps int) scenario.Scenario {
	s := cluster(0, qps)
	s.Hops = scenario.Path(2)
	f := &s.Flows[0]
	f.Stagger, f.Timeout, f.Work.Size, f.Work.Messages = 200*time.Nanosecond, 8, 256, 2
	return s
}

// longPath shows short connections to many points in a row, with drops between the middle two.
func longPath(points, qps int) scenario.Scenario {
	s := shortLived(qps)
	s.Hops, s.Points = scenario.Path(points+1), nil
	s.Hops[points/2].Forward.Faults = troubles()
	for i := range points {
		s.Points = append(s.Points, scenario.Point{Name: fmt.Sprint("p", i), Snap: headerSnap})
	}
	return s
}

// backwards has a clock that loses two seconds in each.
func backwards(frames int) scenario.Scenario {
	s := cluster(frames, baseConnections)
	s.Points[0].Drift = -2e6
	return s
}
