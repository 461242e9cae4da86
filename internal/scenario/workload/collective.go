package workload

import (
	"math/rand/v2"
	"time"

	"github.com/roce-pcap/roce-pcap/decode/bth"
	"github.com/roce-pcap/roce-pcap/internal/scenario"
)

const (
	// credit is how many grants an NCCL receiver keeps ahead of what it has consumed.
	credit     = 4
	grantSlots = 256
	slotSize   = 512
	nearby     = 3 * us // the round trip between two hosts
)

// Job is NCCL all-reduces among some hosts, with a stretch of computing before each.
type Job struct {
	Seed uint64
	// Hosts lists them in the order of the ring. In a tree, those at 2i+1 and 2i+2 are the children of that at i.
	Hosts []int
	Tree  bool
	// Steps counts the all-reduces, and Size is that of one message.
	Steps, Size int
	// Each host joins a step after Compute, and up to Jitter more.
	Compute, Jitter time.Duration
	// GrantsAhead has the receivers of a ring grant a step's first messages as they consume the last of the step before.
	GrantsAhead bool

	// Straggler joins each step Delay late. If EveryMessage is set, it joins on time and holds up each message instead.
	Straggler    int
	Delay        time.Duration
	EveryMessage bool
	// SlowSender's data takes Slowdown times as long.
	SlowSender, Slowdown int
	// FarSender's link adds Distance each way, and is captured at its end.
	FarSender int
	Distance  time.Duration
}

// edge is the connection on which one host sends to another.
type edge struct {
	*queuePair
	message
	grants       []time.Duration // when each reached the sender
	distance     time.Duration
	sent         int
	free, issued time.Duration // when the sender's link is; when the latest grant went
}

func (j Job) edge(t *Traffic, from, to int) *edge {
	opcodes := scenario.Write.Opcodes()
	opcodes.Last, opcodes.Only = bth.WriteLastImmediate, bth.WriteOnlyImmediate
	e := &edge{queuePair: t.connect(from, to), message: message{opcodes: opcodes, size: j.Size, answer: nearby}}
	if from == j.SlowSender {
		e.gap = wireTime(bth.WriteMiddle, mtu) * time.Duration(j.Slowdown-1)
	}
	if from == j.FarSender {
		e.distance, e.answer = j.Distance, nearby+2*j.Distance
	}
	return e
}

func (e *edge) grant(at time.Duration) {
	e.issued = max(at+e.distance, e.issued+us/2)
	slot := uint64(len(e.grants) % grantSlots)
	e.peer.post(e.issued, message{opcodes: scenario.Write.Opcodes(), size: 64, address: 0x7f00_0000_0100 + slot*slotSize, answer: nearby})
	e.grants = append(e.grants, e.issued+nearby/2)
}

// send sends the next message once it is ready and granted, and returns when it has arrived.
func (e *edge) send(ready time.Duration) time.Duration {
	e.free = e.post(max(ready, e.grants[e.sent], e.free+us), e.message)
	e.sent++
	return e.free + nearby/2 + e.distance
}

// Play returns the job's traffic.
func (j Job) Play() *Traffic {
	t, random, n := &Traffic{}, rand.New(rand.NewPCG(j.Seed, 2)), len(j.Hosts)
	up, down := make([]*edge, n), make([]*edge, n) // from each host to the next or its parent; from its parent
	for i, host := range j.Hosts {
		if !j.Tree {
			up[i] = j.edge(t, host, j.Hosts[(i+1)%n])
		} else if i > 0 {
			up[i], down[i] = j.edge(t, host, j.Hosts[(i-1)/2]), j.edge(t, j.Hosts[(i-1)/2], host)
		}
	}
	var done time.Duration
	for step := range j.Steps {
		joined := make([]time.Duration, n)
		for i, host := range j.Hosts {
			joined[i] = done + j.Compute + time.Duration(random.Int64N(int64(j.Jitter)+1))
			if host == j.Straggler && !j.EveryMessage {
				joined[i] += j.Delay
			}
		}
		if j.Tree {
			done = j.tree(up, down, joined)
		} else {
			done = j.ring(up, joined, step == 0)
		}
	}
	return t
}

// work is how long the host at an index takes over a message.
func (j Job) work(i int) time.Duration {
	if j.Hosts[i] == j.Straggler && j.EveryMessage {
		return j.Delay
	}
	return 2 * us
}

// ring plays one all-reduce, and returns when it is over. ready holds when each host has its next message.
func (j Job) ring(out []*edge, ready []time.Duration, first bool) (done time.Duration) {
	n := len(out)
	messages, in := 2*(n-1), func(i int) *edge { return out[(i+n-1)%n] }
	for i := range n {
		for k := 0; k < credit && (j.GrantsAhead && first || !j.GrantsAhead && k < messages); k++ {
			in(i).grant(ready[i])
		}
	}
	arrived := make([]time.Duration, n)
	for k := range messages {
		for i, e := range out {
			arrived[(i+1)%n] = e.send(ready[i])
		}
		for i := range n {
			ready[i] = max(ready[i], arrived[i], out[i].free) + j.work(i)
			if done = max(done, ready[i]); j.GrantsAhead || k+credit < messages {
				in(i).grant(ready[i])
			}
		}
	}
	return done
}

// tree plays one all-reduce, up to the root and down again, and returns when it is over.
func (j Job) tree(up, down []*edge, ready []time.Duration) (done time.Duration) {
	for i := 1; i < len(up); i++ {
		up[i].grant(ready[(i-1)/2])
		down[i].grant(ready[i])
	}
	for i := len(up) - 1; i > 0; i-- {
		ready[(i-1)/2] = max(ready[(i-1)/2], up[i].send(ready[i]+j.work(i)))
	}
	for i := 1; i < len(down); i++ {
		ready[i] = down[i].send(ready[(i-1)/2] + j.work((i-1)/2))
		done = max(done, ready[i])
	}
	return done
}
