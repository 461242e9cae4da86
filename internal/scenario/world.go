package scenario

import (
	"cmp"
	"math/rand/v2"

	"github.com/roce-pcap/roce-pcap/decode/bth"
)

const (
	defaultSpeed = 100 * Gbps
	defaultMTU   = 1024
	firstQP      = 0x100
)

// world is a scenario in motion.
type world struct {
	Scenario
	clock
	random *rand.Rand
	ledger *Ledger

	hosts  map[host]*host
	links  [2]link   // by side, as are lanes and books
	lanes  [2][]lane // in the order that packets cross them
	books  [2][]laneBook
	points []point
	// switches and edges are set for a [Fabric].
	switches [][]box
	edges    map[edgeKey]*laneBook

	spare []*packet
	frame [maxFrame]byte
	icrc  bth.ICRC
}

// newWorld panics on a scenario that makes no sense, since only code writes them.
func newWorld(s Scenario) *world {
	if len(s.Points) == 0 || len(s.Hops) != len(s.Points)+1 {
		panic("scenario: there must be a point, and one more hop than points")
	}
	s.Speed = cmp.Or(s.Speed, defaultSpeed)
	w := &world{
		Scenario: s,
		random:   rand.New(rand.NewPCG(s.Seed, 0)),
		ledger:   &Ledger{Points: make([]PointTruth, len(s.Points)), Hops: make([]HopTruth, len(s.Points)-1)},
		hosts:    map[host]*host{},
	}
	for i, p := range s.Points {
		w.points = append(w.points, point{world: w, Point: p, index: i, faults: newFaults(p.Faults), truth: &w.ledger.Points[i]})
	}
	w.layPath()
	for i := range s.Flows {
		w.at(int64(s.Flows[i].Start), func() { w.addConnection(&s.Flows[i], 0) })
	}
	return w
}

func (w *world) layPath() {
	for step := range w.Hops {
		back := len(w.Hops) - 1 - step
		w.lanes[near] = append(w.lanes[near], lane{Lane: w.Hops[step].Forward, number: step + 1})
		w.lanes[far] = append(w.lanes[far], lane{Lane: w.Hops[back].Reverse, number: back + 1})
	}
	for step, hops := 0, w.ledger.Hops; step < len(hops); step++ {
		w.books[near] = append(w.books[near], laneBook{truth: &hops[step].Forward})
		w.books[far] = append(w.books[far], laneBook{truth: &hops[len(hops)-1-step].Reverse})
	}
	for from := range w.lanes {
		w.links[from] = link{world: w, onFree: w.links[from].transmit}
		for step := range w.lanes[from] {
			l := &w.lanes[from][step]
			l.world, l.hop, l.side, l.step, l.faults = w, &w.Hops[l.number-1], side(from), step, newFaults(l.Faults)
			l.start()
		}
	}
}

// addConnection adds a flow's n'th connection, and sets a time for the next, so that
// memory follows the connections that are at work. They go round all pairs of its hosts.
func (w *world) addConnection(f *Flow, n int) {
	a := w.newEndpoint(f, w.host(near, f.Near, n), &f.Work, cmp.Or(f.Work.Rate, f.Back.Rate))
	b := w.newEndpoint(f, w.host(far, f.Far, n/max(1, len(f.Near))), &f.Back, cmp.Or(f.Back.Rate, f.Work.Rate))
	a.peer, b.peer = b, a
	b.class = cmp.Or(f.FarClass, b.class)
	a.srcPort = cmp.Or(f.SrcPort, w.randomPort())
	if b.srcPort = a.srcPort; f.Style == SoftRoCE {
		b.srcPort = cmp.Or(f.SrcPort, w.randomPort())
	}
	for i := range w.ledger.Points {
		w.ledger.Points[i].PairedConnections.Most += one(!f.UC && f.Setup != Rejected)
	}
	if len(w.ledger.Ends) < maxEnds {
		w.ledger.Ends = append(w.ledger.Ends, End{a.qp, b.qp, a.srcPort}, End{b.qp, a.qp, b.srcPort})
	}
	a.connect()
	if n+1 < f.Connections {
		w.at(w.now+int64(f.Stagger), func() { w.addConnection(f, n+1) })
	}
}

func (w *world) randomPort() uint16 { return 0xc000 | uint16(w.random.Uint32()) }

func (w *world) host(s side, numbers []int, n int) *host {
	key := host{side: s, number: 1}
	if len(numbers) > 0 {
		key.number = uint16(numbers[n%len(numbers)])
	}
	if w.hosts[key] == nil {
		// Hosts count queue pairs from nearly the same number, so the numbers collide as real ones do.
		w.hosts[key] = &host{side: s, number: key.number, nextQP: firstQP + w.random.Uint32N(32), nextID: uint16(w.random.Uint32())}
	}
	return w.hosts[key]
}

func (w *world) newEndpoint(f *Flow, h *host, work *Work, rate uint64) *endpoint {
	if len(work.Ops) > 0 && work.Messages == 0 && w.Duration == 0 {
		panic("scenario: work needs Messages or a Duration to end")
	}
	h.nextQP++
	e := &endpoint{
		world: w, flow: f, class: f.Class, host: h, side: h.side, qp: h.nextQP,
		mtu: cmp.Or(f.MTU, defaultMTU), pace: newPacer(cmp.Or(rate, w.Speed)),
		latest: make([]uint64, len(w.Points)-1),
	}
	if e.class == nil {
		e.class = Lossless()
	}
	e.requester = requester{endpoint: e, work: work, firstPSN: w.firstPSN(f.PSN), witnesses: make([]witness, len(w.Points))}
	e.responder = responder{endpoint: e}
	e.onWake, e.requester.onTimer = e.wake, e.requester.checkTimer
	return e
}

func (w *world) firstPSN(choice FirstPSN) bth.PSN {
	switch choice {
	case NearWrap:
		return bth.PSN(0).Add(-1 - w.random.IntN(200))
	case AlwaysZero:
		return 0
	}
	return bth.PSN(0).Add(int(w.random.Int32()))
}
