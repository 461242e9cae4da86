package compare

import (
	"math"
	"slices"
	"time"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/capture"
	"github.com/roce-pcap/roce-pcap/decode"
	"github.com/roce-pcap/roce-pcap/internal/stats"
	"github.com/roce-pcap/roce-pcap/internal/topology"
)

// Bounds on what one flow keeps. Its counts stay exact past them.
const (
	maxChanges  = 64
	maxExamples = 3 // of each fate and role
	maxGaps     = 4 // of each connection
)

// burstGap is the most frames between two losses of one burst.
const burstGap = 16

// lane is one direction between two points.
type lane struct {
	up, down int
	from, to *survey
	link     *link
	// A packet usually takes usual. It may seem to arrive up to early before
	// it was sent. One that takes longer than slow is slower than nearly all that
	// were sampled, and one that takes longer than late is out of the ordinary.
	usual, early, slow, late int64
	relative                 bool
	// The two captures' spans, and the times around their clock steps.
	upSpan, downSpan interval
	doubts           []interval
	// opens is the earliest that a packet can have left and still be in the downstream capture.
	opens int64

	Direction
	flows       map[hosts]*flow
	delay       stats.Histogram
	first, last edge
	lastMark    int64
	// planned is about how many packets its legs carry. through says that some go on to a further point.
	planned uint64
	through bool

	lastLost, burst uint64
}

// edge is an end of the judged window: the ordinals at both points, and the upstream time.
type edge struct {
	up, down uint64
	time     int64
}

// flow keeps a Flow.
type flow struct {
	Flow
	matchedBy, lostBy [classes]uint64
	legs              []*leg
	sent, lastLost    uint32 // places among its packets
	// seenLater counts those of its missed packets that passed a point further on.
	seenLater uint64
	// onward is where its latest lost packet would have gone next.
	onward *flow
	lane   *lane
}

// leg is one half connection on one lane.
type leg struct {
	lane    *lane
	flow    *flow
	order   order
	lastKey uint64
	sent    [2]struct{ top, last int64 } // by sequenced class
	// acked is the highest request acknowledged while any resend of it would have been seen.
	// owed says that a NAK has asked for a resend that has not yet gone in.
	acked int64
	owed  bool
	// balanced says that both its points saw the same number of bytes, so probably none was lost.
	balanced bool
	// ports says that its packets did not all have one source port.
	ports bool
	// first says that no leg comes before it, and cnps that its half is of CNPs.
	first, cnps bool
	// largest is the largest packet that was delivered.
	largest, port uint16
	qp            uint32
	delivered     uint64
	// logDelay sums the logarithms of the delays of those that were timed.
	logDelay, timed uint64
	life            interval
	// inStep is the turn from which identical copies are surely paired with the right round.
	// It is 0 unless the downstream capture began among them, and then endless until a new packet arrives.
	inStep int64
	next   *leg
	harm   *harm
}

// harm is what only some legs need.
type harm struct {
	lost, reordered, corrupted uint64
	// bursts counts the losses that began a burst among its host pair's packets.
	bursts    uint64
	firstLoss int64
	// oversize counts the lost packets above the largest delivered, from smallest up, and firstOversize is the first one's turn.
	oversize      uint64
	firstOversize int64
	smallest      uint16
	gaps          []gap
}

func (l *leg) harmed() *harm {
	if l.harm == nil {
		l.harm = &harm{}
	}
	return l.harm
}

// order follows the packets of a leg as they go in and come out.
type order struct {
	sent, arrived int64 // the latest turns
	delay         int64 // of the latest to arrive in order
}

// gap is a run of turns that was passed over by the packet in frame.
type gap struct {
	from, to int64
	frame    analyze.FrameRef
}

// addLeg makes l a leg of the lane, for a half.
func (n *lane) addLeg(l *leg, seen *seenHalf, life interval, by string) {
	pair := seen.route.hosts
	f := n.flows[pair]
	if f == nil {
		f = &flow{Flow: Flow{Route: pair.route(), DirectionBy: by}, lane: n}
		n.flows[pair] = f
	}
	*l = leg{lane: n, flow: f, qp: seen.qp, cnps: seen.cnps, life: life, order: order{delay: n.usual}}
	f.legs, n.planned = append(f.legs, l), n.planned+seen.packets
}

func (n *lane) overLimit() {
	n.Unjudged++
	n.OverLimit++
}

func (l *leg) onlyDownstream(w *unmatched) {
	if n := l.lane; w.ordinal > n.first.down && w.ordinal < n.last.down {
		l.flow.OnlyDownstream++
	} else {
		n.Unjudged++
	}
}

// leastDelay stands in for shorter ones, which the clocks' error decides.
const leastDelay = 100

// logOf is close to a multiple of the delay's logarithm, plus a constant: a float's bits. delayOf is its inverse.
func logOf(delay int64) uint64 { return uint64(math.Float32bits(float32(max(delay, leastDelay)))) }

func delayOf(log uint64) int64 { return int64(math.Float32frombits(uint32(log))) }

const endless = math.MaxInt64

// keepStep takes the twin of a packet that a resend could pass for.
func (l *leg) keepStep(w *unmatched) {
	switch {
	case l.order.arrived == 0 && w.turn > 1 && w.has(resent):
		l.inStep = endless
	case l.inStep == endless && !w.has(repeat|resent):
		l.inStep = w.turn
	}
}

// outOfStep reports whether an unmatched packet's twin may have been paired with another round's copy.
func (l *leg) outOfStep(w *unmatched) bool { return w.turn < l.inStep && w.has(repeat|resent) }

// arrived books a pair that was made in the downstream point's order.
func (l *leg) arrived(w *unmatched, s *sighting) {
	l.matched(w, s, true)
	order := &l.order
	if w.turn < order.arrived {
		if s.class != notification && !l.outOfStep(w) {
			l.reordered(w, s)
		}
		return
	}
	if w.turn > order.arrived+1 && order.arrived > 0 && s.class != notification && len(l.harmed().gaps) < maxGaps {
		l.harm.gaps = append(l.harm.gaps, gap{order.arrived + 1, w.turn, l.lane.to.refOf(s)})
	}
	order.arrived, order.delay = w.turn, s.time-w.time
}

// matched books a pair. timed says that the two are surely the same transmission.
func (l *leg) matched(w *unmatched, s *sighting, timed bool) {
	n, f := l.lane, l.flow
	n.widen(w, s)
	if timed && (w.traits|s.traits)&unsure == 0 {
		n.delay.Add(s.time - w.time)
		l.logDelay, l.timed = l.logDelay+logOf(s.time-w.time), l.timed+1
	}
	if w.has(congested) {
		n.Pattern.CongestedMatched++
	}
	if s.tos&ecnMask == decode.CE {
		n.lastMark = max(n.lastMark, s.time)
	}
	f.matchedBy[w.class]++
	n.Bytes += uint64(s.size)
	l.notePort(w)
	l.delivered++
	if s.is(trimmed) && !w.is(trimmed) || s.size < w.size {
		f.Trimmed++
		l.example(Trimmed, w, n.to.refOf(s))
		return
	}
	l.largest = max(l.largest, w.size)
	if w.is(icrcRight) && s.is(icrcWrong) {
		f.Corrupted++
		l.harmed().corrupted++
		l.example(Corrupted, w, n.to.refOf(s))
	}
	if w.tos != s.tos || w.pcp != s.pcp || w.outerDSCP != s.outerDSCP {
		f.remarked(&w.sighting, s)
	}
}

func (n *lane) widen(w *unmatched, s *sighting) {
	if n.Matched++; n.Matched == 1 {
		n.first = edge{w.ordinal, s.ordinal, w.time}
	} else if w.ordinal < n.first.up || s.ordinal < n.first.down {
		n.first = edge{min(n.first.up, w.ordinal), min(n.first.down, s.ordinal), min(n.first.time, w.time)}
	}
	if w.ordinal > n.last.up {
		n.last.up, n.last.time = w.ordinal, w.time
	}
	n.last.down = max(n.last.down, s.ordinal)
}

func (l *leg) notePort(w *unmatched) {
	l.ports = l.ports || l.port != w.port && l.delivered > 0
	l.port = w.port
}

func (f *flow) remarked(up, down *sighting) {
	before, after := up.tos>>2, down.tos>>2
	if before == after && up.is(overlaid) && down.is(overlaid) {
		before, after = up.outerDSCP, down.outerDSCP
	}
	if before != after {
		f.DSCPChanged++
		f.change(DSCP, before, after, up, down)
	}
	if up.pcp != down.pcp && up.is(tagged) && down.is(tagged) {
		f.PCPChanged++
		f.change(PCP, up.pcp, down.pcp, up, down)
	}
	if before, after = up.tos&ecnMask, down.tos&ecnMask; before == after {
		return
	}
	if before == decode.CE && after != decode.NotECT && f.lane.mayHaveSwapped(up, down) {
		before, after, up, down = after, before, down, up
		f.lane.MarksInDoubt++
	}
	if after == decode.CE {
		f.CEMarked++
	} else if (Change{Field: ECN, From: before, To: after}).Clears() {
		f.ECNCleared++
	}
	f.change(ECN, before, after, up, down)
}

// mayHaveSwapped reports whether a packet's two copies may each have been given to the other's point.
// That befalls those parted by their order alone, where a queue is as long as the clocks' offset.
func (n *lane) mayHaveSwapped(up, down *sighting) bool {
	const longestQueue = int64(20 * time.Millisecond)
	return n.from.Device == 0 && slices.Contains(n.from.By, topology.ByOrder) && abs(n.from.refOf(up).Time-n.to.refOf(down).Time) < longestQueue
}

func (f *flow) change(field Field, from, to uint8, up, down *sighting) {
	role := up.class.role()
	for i := range f.Changes {
		if c := &f.Changes[i]; c.From == from && c.To == to && c.Field == field && c.Role == role {
			c.Packets++
			return
		}
	}
	if len(f.Changes) < maxChanges {
		f.Changes = append(f.Changes, Change{field, from, to, role, 1, Frames{f.lane.from.refOf(up), f.lane.to.refOf(down)}})
	}
}

func (l *leg) reordered(w *unmatched, s *sighting) {
	l.flow.Reordered++
	l.harmed().reordered++
	l.example(Reordered, w, l.lane.to.refOf(s))
}

func (l *leg) duplicated(upstream capture.FrameID, s *sighting) {
	l.flow.Duplicated++
	w := unmatched{sighting: *s}
	w.frame, w.time = upstream, s.time-l.order.delay
	l.example(Duplicated, &w, l.lane.to.refOf(s))
}

func (l *leg) stranded(w *unmatched) {
	l.flow.Stranded++
	l.example(Stranded, w, analyze.FrameRef{})
}

func (l *leg) missed(w *unmatched) {
	l.flow.CaptureMissed++
	l.flow.seenLater += one(w.has(seenLater))
	l.largest = max(l.largest, w.size)
	l.example(Missed, w, l.passedBy(w))
}

// lost books a loss. Losses come in the upstream point's order.
func (l *leg) lost(w *unmatched) {
	n, f := l.lane, l.flow
	harm := l.harmed()
	harm.bursts += one(f.LossRuns == 0 || w.inFlow-f.lastLost > burstGap)
	f.LossRuns += one(f.LossRuns == 0 || w.inFlow-f.lastLost > 1)
	if f.lastLost = w.inFlow; l.next != nil {
		f.onward = l.next.flow
	}
	f.lostBy[w.class]++
	l.example(Lost, w, l.passedBy(w))
	if w.has(prompted) && w.has(resent) {
		f.Prompted++
	}
	if w.has(congested) {
		n.Pattern.Congested++
	}
	if w.is(notECTUnderCE) {
		n.Pattern.NotECTUnderCE++
	}
	if n.lastLost == 0 || w.ordinal-n.lastLost > burstGap {
		n.Pattern.Bursts++
		n.burst = 0
	}
	n.lastLost, n.burst = w.ordinal, n.burst+1
	n.Pattern.LongestBurst = max(n.Pattern.LongestBurst, n.burst)
	if w.class == notification {
		return
	}
	l.notePort(w)
	if harm.lost++; harm.lost == 1 {
		harm.firstLoss = w.time
	}
	if int(w.size) > int(l.largest)+headerSpread {
		if harm.oversize++; harm.oversize == 1 {
			harm.smallest, harm.firstOversize = w.size, w.turn
		}
		harm.smallest = min(harm.smallest, w.size)
	}
}

// passedBy returns the downstream frame that showed w to be missing, if it was kept.
func (l *leg) passedBy(w *unmatched) analyze.FrameRef {
	for _, g := range l.harmed().gaps {
		if w.class != notification && w.turn >= g.from && w.turn < g.to {
			return g.frame
		}
	}
	return analyze.FrameRef{}
}

func (l *leg) example(fate Fate, w *unmatched, downstream analyze.FrameRef) {
	role, kept := w.class.role(), 0
	for i := range l.flow.Examples {
		if e := &l.flow.Examples[i]; e.Fate == fate && e.Role == role {
			kept++
		}
	}
	if kept < maxExamples {
		l.flow.Examples = append(l.flow.Examples,
			Example{fate, role, l.qp, w.psn, int(w.size), Frames{l.lane.from.refOf(&w.sighting), downstream}})
	}
}
