package scenario

const (
	trimmedLength = 256 // bytes, and the DSCP below: the defaults of Spectrum switches
	trimmedDSCP   = 11
)

// fault is a Fault and how far it has got.
type fault struct {
	Fault
	burst, struck int
}

func newFaults(faults []Fault) []fault {
	states := make([]fault, len(faults))
	for i, f := range faults {
		states[i].Fault = f
	}
	return states
}

// strikes decides whether f acts on p.
func (w *world) strikes(f *fault, p *packet) bool {
	switch {
	case f.Kinds != 0 && f.Kinds&p.kind == 0,
		f.Above > 0 && p.length() <= f.Above,
		f.SrcPort != 0 && f.SrcPort != p.srcPort(),
		f.OddPSN && p.seq%2 == 0,
		w.now < int64(f.From), f.Until > 0 && w.now >= int64(f.Until),
		f.Limit > 0 && f.struck == f.Limit:
		return false
	case f.burst > 0:
		f.burst--
	case f.OneIn > 1 && (w.random.IntN(f.OneIn) != 0 || !w.mayDisturb(p)):
		return false
	default:
		f.burst = f.Burst - 1
	}
	f.struck++
	return true
}

func (w *world) mayDisturb(p *packet) bool {
	r := p.space
	if !w.Isolated || r == nil {
		return true
	}
	if r.acked <= r.calm || p.seq <= r.calm || p.again {
		return false
	}
	r.disturb()
	return true
}

// lane is one direction of one hop.
type lane struct {
	*world
	Lane
	hop    *Hop
	number int  // of the hop, from 1
	side   side // that its packets come from
	step   int  // lanes before it
	faults []fault

	drainedAt int64 // when the queue will be empty
	lastOut   int64 // when the latest packet leaves
	pausing   bool
	pauseEnd  int64
}

// launch puts a packet on the path.
func (w *world) launch(p *packet) { w.lanes[p.from.side][0].carry(p) }

// arrive takes a packet at the end of a hop.
func (w *world) arrive(p *packet) {
	lanes := w.lanes[p.from.side]
	if p.step++; p.step < len(lanes) {
		if !p.dropped {
			w.pointAt(p.from.side, p.step-1).observe(p)
		}
		lanes[p.step].carry(p)
		return
	}
	w.account(p)
	w.accountEdges(p)
	switch {
	case p.dropped:
	case p.corrupt || p.trimmed:
		w.lose(p, len(lanes)-1)
	default:
		p.from.peer.receive(p)
	}
	w.spare = append(w.spare, p)
}

// carry takes a packet across the lane.
func (l *lane) carry(p *packet) {
	var late int64
	twice := false
	for _, faults := range [][]fault{l.faults, l.switchFaults(p)} {
		for i := range faults {
			if f := &faults[i]; !p.dropped && l.strikes(f, p) {
				l.apply(f, p)
				twice = twice || f.Do == Duplicate
				late += int64(f.By)
			}
		}
	}
	if l.hop.Routed {
		p.ttl, p.router = p.ttl-1, l.number
	}
	out := l.now + int64(l.hop.Delay)
	if l.hop.Jitter > 0 {
		out += l.random.Int64N(int64(l.hop.Jitter))
	}
	if l.Queue.Rate > 0 && !p.dropped && p.kind != CNPs {
		out += l.enqueue(p)
	}
	l.lastOut = max(l.lastOut, out)
	l.at(l.lastOut+late, p.onArrival)
	if twice {
		l.at(l.lastOut+late, l.clone(p).onArrival)
	}
}

func (l *lane) apply(f *fault, p *packet) {
	switch f.Do {
	case Drop:
		l.drop(p)
	case Reorder:
		l.overtaken(p)
	case Corrupt:
		p.corrupt = true
	case SetDSCP:
		p.tos = f.To<<2 | p.tos&ecnMask
	case SetPCP:
		if p.from.flow.VLAN != 0 {
			p.pcp = f.To
		}
	case ClearECN:
		p.tos &^= ecnMask
	case MarkCE:
		p.mark()
	case Trim:
		if p.length() > trimmedLength {
			p.trimmed, p.tos = true, trimmedDSCP<<2|p.tos&ecnMask
		}
	}
}

// overtaken allows for what the points before a reordering see of it: up to
// two NAKs and their resends, which nothing there can tell from losses.
func (l *lane) overtaken(p *packet) {
	for i := range l.step {
		l.pointAt(l.side, i).truth.LossesAfter.Most += 2 * one(p.kind&Transport != 0)
	}
}

func (p *packet) mark() {
	if p.tos&ecnMask != notECT {
		p.tos |= ce
	}
}

// enqueue returns how long the packet spends at the bottleneck.
func (l *lane) enqueue(p *packet) int64 {
	q, rate := &l.Queue, float64(l.Queue.Rate)
	l.drainedAt = max(l.drainedAt, l.now)
	backlog := int(float64(l.drainedAt-l.now) * rate / 8e9)
	if q.DropAbove > 0 && backlog > q.DropAbove {
		l.drop(p)
		return 0
	}
	if q.MarkAbove > 0 && backlog > q.MarkAbove+l.random.IntN(3*q.MarkAbove) {
		p.mark()
	}
	l.drainedAt += wireTime(p.length()+frameGap, rate)
	if q.PauseAbove > 0 && backlog > q.PauseAbove {
		l.pauseUntil(l.drainedAt - wireTime(q.PauseAbove/2, rate))
	}
	return l.drainedAt - l.now
}

func (l *lane) drop(p *packet) {
	p.dropped, p.lostOn = true, l.step
	l.lose(p, l.step)
}

// lose enters in the ledger a packet that got no further than the given step.
func (w *world) lose(p *packet, step int) {
	w.ledger.Dropped++
	if p.kind&Transport == 0 {
		return
	}
	for i := range w.Points {
		if truth := w.pointAt(p.from.side, i).truth; step <= i {
			truth.LossesBefore.Most++
		} else {
			truth.LossesAfter.Most++
		}
	}
	// A point that sees a packet corrupted or trimmed has a better name for it than loss.
	if r := p.space; p.dropped && p.kind&Data != 0 && !p.from.flow.UC && !p.again && !r.retrying {
		if r.losses == nil {
			r.losses = map[int64]loss{}
		}
		if p.kind == ReadResponses {
			step = len(w.Points) - step
		}
		r.losses[p.seq] = loss{known: true, response: p.kind == ReadResponses, step: step}
	}
}
