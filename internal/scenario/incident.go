package scenario

import (
	"fmt"
	"slices"
	"time"

	"github.com/roce-pcap/roce-pcap/capture"
	"github.com/roce-pcap/roce-pcap/internal/human"
)

const (
	us = time.Microsecond
	ms = time.Millisecond

	headersOnly = 128 // the snap length of the incidents' captures
	kiB         = 1024
)

// Incident is a named story, and the traffic that tells it.
type Incident struct {
	Name  string
	Story string // one line, no full stop
	// Flags are what an engineer would add to the command to look into it, each as one word.
	Flags []string
	// Finding is the alarm that it must raise, if any, and Explains the others that its story accounts for.
	Finding  string
	Explains []string

	// The traffic is one of these three. Collected says that a fabric's switches mirror
	// to one collector, and have no files of their own.
	Scenario  Scenario
	Fabric    Fabric
	Mirror    func(name string) capture.Source
	Collected bool
}

// Play returns the incident's captures. truth is a sentence from the simulator's ledger, or empty.
func (in Incident) Play() (files []File, truth string) {
	file := func(point string, source func(name string) capture.Source) File {
		name := point + ".pcapng"
		return File{point, name, func() capture.Source { return source(name) }}
	}
	switch {
	case in.Mirror != nil:
		return []File{file("mirror", in.Mirror)}, ""
	case in.Collected:
		return []File{file("collector", in.Fabric.CollectorSource)}, ""
	case in.Fabric.Tiers != nil:
		for i, s := range in.Fabric.Switches() {
			files = append(files, file(s.Name, func(name string) capture.Source { return in.Fabric.SwitchSource(name, i) }))
		}
		return files, ""
	}
	ledger, missed := in.Scenario.Ledger(), uint64(0)
	for i, point := range ledger.Points {
		files, missed = append(files, in.Scenario.file(i)), missed+point.CaptureMissed.Most
	}
	if missed > 0 {
		truth = fmt.Sprintf("In truth the network lost %s, and the capture missed %s.",
			human.Count(ledger.Dropped, "packet"), human.Number(missed))
	}
	return files, truth
}

// Incidents returns the incidents that a [Scenario] tells, the default first.
func Incidents() []Incident {
	return slices.Concat(transportIncidents(), congestionIncidents(), pauseIncidents(), pathIncidents())
}

// training is the traffic that most incidents start from: two hosts writing
// gradients to two others for 20 ms, at about a quarter of the link's rate.
func training(points ...string) Scenario {
	s := Scenario{
		Seed:     1,
		Duration: 20 * ms,
		Hops:     Path(len(points) + 1),
		Flows: []Flow{{
			Connections: 8, Near: []int{11, 12}, Far: []int{21, 22}, MTU: 4096, VLAN: 100, Setup: Handshake,
			Work: Work{Ops: []Op{Write, Write, Write, Send}, Size: 16 * kiB, MaxSize: 128 * kiB, Rate: 25 * Gbps, Gap: 180 * us},
		}},
	}
	for _, name := range points {
		s.Points = append(s.Points, Point{Name: name, Snap: headersOnly})
	}
	// The first and last hops hold the fabric where there is no point beyond them.
	if len(points) == 1 {
		s.Hops = Path(4)[1:3]
	}
	return s
}

// with returns s after a change.
func (s Scenario) with(change func(*Scenario)) Scenario {
	change(&s)
	return s
}

// onForward returns s with faults on a hop's forward lane.
func (s Scenario) onForward(hop int, faults ...Fault) Scenario {
	s.Hops[hop].Forward.Faults = faults
	return s
}

// onePair narrows the traffic to one pair of hosts.
func onePair(s *Scenario) {
	f := &s.Flows[0]
	f.Connections, f.Near, f.Far = 4, f.Near[:1], f.Far[:1]
}

// sickPair gives the connections of a third sender their own source port, which faults can pick out.
func sickPair(s *Scenario) {
	sick := s.Flows[0]
	sick.Connections, sick.Near, sick.Far, sick.SrcPort = 1, []int{13}, []int{21}, sickPort
	sick.Work.Gap = 40 * us
	s.Flows = append(s.Flows, sick)
}

const sickPort = 52_814

func transportIncidents() []Incident {
	return []Incident{{
		Name: "loss", Finding: "packet-loss",
		Story: "a bad link drops one sender's packets, and the mirror misses some that arrived",
		Scenario: training("leaf").with(sickPair).
			onForward(0, Fault{Do: Drop, Kinds: Data, SrcPort: sickPort, OneIn: 700}).
			with(func(s *Scenario) {
				s.Isolated = true
				s.Points[0].Faults = []Fault{{Do: Drop, Kinds: Data, OneIn: 500, Until: 19 * ms}}
			}),
	}, {
		Name:  "healthy",
		Story: "writes, reads and atomics run both ways, and nothing is wrong",
		Scenario: training("leaf").with(func(s *Scenario) {
			s.Flows[0].Back = Work{Ops: []Op{Read, Send, Atomic}, Size: 64, MaxSize: 32 * kiB, Gap: 400 * us}
		}),
	}, {
		Name: "reordering", Finding: "reordering",
		Story: "one flow's packets overtake each other, and the receiver asks for them again",
		Scenario: training("leaf").with(sickPair).with(func(s *Scenario) { s.Isolated = true }).
			onForward(0, Fault{Do: Reorder, By: 2 * us, Kinds: Data, SrcPort: sickPort, OneIn: 400}),
	}, {
		Name: "mtu-black-hole", Finding: "mtu-black-hole",
		Story: "hosts send 4,096-byte packets into a switch port with an MTU of 1,500",
		Scenario: training("sender").with(onePair).with(func(s *Scenario) {
			s.Flows[0].Work = Work{Ops: []Op{Send}, Size: 64, MaxSize: 5 * kiB, Gap: 20 * us}
		}).onForward(1, Fault{Do: Drop, Above: 1518}),
	}, {
		Name: "receiver-not-ready", Finding: "receiver-not-ready",
		Story: "an application posts its receive buffers too late",
		Scenario: training("leaf").with(onePair).with(func(s *Scenario) {
			s.Flows[0].Work.Ops, s.Flows[0].Work.NotReadyOneIn = []Op{Send}, 12
		}),
	}, {
		Name: "dead-peer", Finding: "no-response",
		Story:    "a receiver stops answering, and its sender retries until it gives up",
		Scenario: training("sender").with(onePair).onForward(1, Fault{Do: Drop, From: 12 * ms}),
	}, {
		Name: "connect-rejected", Finding: "connect-failed",
		Story: "a client connects to a port on which nothing listens",
		Scenario: training("leaf").with(sickPair).with(func(s *Scenario) {
			s.Flows[1].Setup, s.Flows[1].Start = Rejected, 5*ms
		}),
	}}
}

// congested sends one pair's traffic at full rate into a 40 Gb/s bottleneck that marks CE.
func congested(hop int, points ...string) Scenario {
	s := training(points...).with(onePair)
	s.Duration = 10 * ms
	s.Flows[0].Work = Work{Ops: []Op{Write}, Size: 128 * kiB, Depth: 2, Rate: 20 * Gbps, Gap: 20 * us}
	s.Hops[hop].Forward.Queue = Queue{Rate: 40 * Gbps, MarkAbove: 100 * kiB}
	return s
}

func congestionIncidents() []Incident {
	return []Incident{{
		Name:     "congestion",
		Story:    "a queue builds, and marks, CNPs and rate cuts keep it short, as they should",
		Scenario: congested(1, "sender", "receiver"),
	}, {
		Name: "ce-without-cnp", Finding: "ce-without-cnp",
		Story:    "a switch marks congestion, and the receiver never sends a CNP",
		Scenario: congested(0, "receiver").with(func(s *Scenario) { s.Flows[0].NoCNP = true }),
	}, {
		Name: "cnp-lost", Finding: "cnp-lost",
		Story: "the receiver sends CNPs, and the fabric drops them on the way back",
		Scenario: congested(1, "sender", "receiver").with(func(s *Scenario) {
			s.Hops[1].Reverse.Faults = []Fault{{Do: Drop, Kinds: CNPs}}
		}),
	}, {
		Name: "cnp-ignored", Finding: "cnp-ignored",
		Story: "CNPs reach the sender, and it does not slow down",
		Scenario: training("sender").with(onePair).with(func(s *Scenario) {
			s.Duration = 10 * ms
			s.Flows[0].Work, s.Flows[0].IgnoreCNP = Work{Ops: []Op{Write}, Size: 128 * kiB, Rate: 20 * Gbps}, true
		}).onForward(1, Fault{Do: MarkCE, Kinds: Data, OneIn: 3, From: 4 * ms, Until: 7 * ms}),
	}, {
		Name: "not-ect", Finding: "not-ect", Flags: []string{"--expect-ect"},
		Story: "the hosts have ECN turned off, so no switch can mark their packets",
		Scenario: training("leaf").with(onePair).with(func(s *Scenario) {
			s.Flows[0].Class = Lossless()
			s.Flows[0].Class.NotECT = true
		}),
	}, {
		Name: "wrong-class", Finding: "qos-mismatch", Flags: []string{"--expect-dscp=26", "--expect-pcp=3"},
		Story: "one host was never given the traffic class, and sends in the lossy queue",
		Scenario: training("leaf").with(sickPair).with(func(s *Scenario) {
			s.Flows[1].Class, s.Flows[1].FarClass = &Class{CNPDSCP: 48, CNPPCP: 6}, Lossless()
		}),
	}, {
		Name: "trimming", Finding: "packet-trimmed",
		Story: "a full switch cuts packets down to their headers instead of dropping them",
		Scenario: training("receiver").with(onePair).with(func(s *Scenario) { s.Isolated = true }).
			onForward(0, Fault{Do: Trim, Kinds: Data, Above: 4096, OneIn: 900, Burst: 2}),
	}}
}

// paused has a tap on a host's cable while the switch pauses it.
func paused(pause Pause) Scenario {
	s := training("tap").with(onePair)
	s.Hops[0] = Path(2)[0]
	s.Hops[1].Forward.Pause, s.Hops[1].Forward.DCBX = pause, 1<<losslessPriority
	return s
}

func pauseIncidents() []Incident {
	return []Incident{{
		Name: "pfc-storm", Finding: "pfc-storm",
		Story: "a stuck port pauses the lossless priority for 300 ms without a break",
		Scenario: paused(Pause{From: 60 * ms, For: 300 * ms}).with(func(s *Scenario) {
			s.Duration, s.Flows[0].Timeout, s.Flows[0].Work.Gap = 420*ms, 18, 2*ms
		}),
	}, {
		Name: "pfc-ignored", Finding: "pfc-ignored",
		Story:    "a switch sends pause frames, and the host, with PFC off, keeps sending",
		Scenario: paused(Pause{From: 3 * ms, For: 150 * us, Every: 4 * ms, Repeats: 3, Ignored: true}),
	}, {
		Name: "pfc-without-ecn", Finding: "pfc-without-ecn", Explains: []string{"pfc-excess"},
		Story: "a switch's ECN threshold is above its pause threshold, so it never marks",
		Scenario: paused(Pause{}).with(func(s *Scenario) {
			s.Duration = 10 * ms
			s.Flows[0].Work = Work{Ops: []Op{Write}, Size: 128 * kiB}
			s.Hops[1].Forward.Queue = Queue{Rate: 40 * Gbps, PauseAbove: 200 * kiB, MarkAbove: 1500 * kiB}
		}),
	}, {
		Name: "pfc-wrong-priority", Finding: "pfc-wrong-priority", Flags: []string{"--expect-pcp=3"},
		Story:    "a switch pauses priority 4, while RoCE runs on 3",
		Scenario: paused(Pause{Priority: 4, From: 3 * ms, For: 100 * us, Every: 4 * ms, Repeats: 3}),
	}, {
		Name: "global-pause", Finding: "global-pause",
		Story:    "a port uses 802.3x pause instead of PFC, which stops every priority",
		Scenario: paused(Pause{Global: true, From: 3 * ms, For: 100 * us, Every: 4 * ms, Repeats: 3}),
	}}
}

func pathIncidents() []Incident {
	return []Incident{{
		Name: "three-points", Finding: "packet-loss", Explains: []string{"dscp-remarked"},
		Story: "the hop after the spine resets the DSCP and drops packets; no two clocks agree",
		Scenario: training("sender", "spine", "receiver").with(onePair).with(func(s *Scenario) {
			s.Isolated = true
			spine, receiver := &s.Points[1], &s.Points[2]
			spine.Offset, spine.Drift, spine.From = 37*time.Second, 12, 1*ms
			spine.Faults = []Fault{{Do: Drop, Kinds: Data, OneIn: 600}}
			receiver.Offset, receiver.Drift = -1400*us, -8
		}).onForward(2, Fault{Do: SetDSCP, To: 0}, Fault{Do: Drop, Kinds: Data, OneIn: 800, From: 2 * ms}),
	}}
}
