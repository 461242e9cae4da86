package scenario

// witness is what one point has recorded of one PSN space. It decides which
// events are evident from that point's capture.
type witness struct {
	begun     bool
	answered  bool  // a response to a recorded request was recorded
	first     int64 // the first request recorded
	highest   int64 // the highest request recorded
	responded bool  // a READ response was recorded
	unasked   int64 // the end of the latest request that was missed
	misses    []miss
}

// miss is a packet that the capture dropped and has not yet proven delivered.
type miss struct {
	seq      int64
	response bool
	enclosed bool // a later packet of its kind was recorded
}

// maxMisses bounds a witness, which every packet scans. Further misses are merely not counted as evident.
const maxMisses = 32

// missed notes a transport packet that passed the point unrecorded.
func (v *witness) missed(p *packet, t *PointTruth) {
	if t.Missed++; p.kind&Data == 0 {
		return
	}
	t.CaptureMissed.Most++
	response := p.kind == ReadResponses
	if !response {
		v.unasked = p.seq + p.span
	}
	// Without its request, nothing need show that a READ response existed.
	placed := !response || v.responded && p.seq >= v.unasked
	if v.begun && p.seq > v.first && !p.again && placed && len(v.misses) < maxMisses {
		v.misses = append(v.misses, miss{seq: p.seq, response: response})
	}
}

// recorded notes a transport packet that c captured.
func (v *witness) recorded(p *packet, c *point) {
	t := c.truth
	if len(v.misses) > 0 {
		v.settle(p, t)
	}
	if p.kind != Requests {
		v.responded = v.responded || p.kind == ReadResponses
		if !v.answered && v.begun && v.first <= p.seq && p.seq <= v.highest {
			v.answered = true
			t.PairedConnections.Evident += one(!p.from.requester.witnesses[c.index].answered && !p.from.lookAlike())
		}
		return
	}
	if !v.begun {
		v.begun, v.first, v.highest = true, p.seq, p.seq-1
	}
	if p.again {
		t.ResentRequests.Most++
		t.ResentRequests.Evident += one(p.seq <= v.highest && p.seq >= v.first)
	}
	if p.mends.known && v.answered && p.seq > v.first && !p.from.lookAlike() {
		t.place(p)
	}
	v.highest = max(v.highest, p.seq+p.span-1)
}

// settle counts the misses that p proves delivered, and forgets those that it puts in doubt.
func (v *witness) settle(p *packet, t *PointTruth) {
	if p.again || p.isNAK() {
		v.misses = v.misses[:0]
		return
	}
	open := v.misses[:0]
	for _, m := range v.misses {
		ofItsKind := p.kind == Requests && !m.response || p.kind == ReadResponses && m.response
		m.enclosed = m.enclosed || ofItsKind && p.seq > m.seq
		proven := p.kind != Requests && p.seq >= m.seq
		if m.response {
			proven = p.kind == Requests && p.acked > m.seq
		}
		if m.enclosed && proven {
			t.CaptureMissed.Evident++
		} else {
			open = append(open, m)
		}
	}
	v.misses = open
}

// place counts the loss that a recorded resend mends.
func (t *PointTruth) place(resend *packet) {
	t.Losses++
	// A lost response came the other way, so what the resend has passed lay after it.
	passed, response := resend.mends.step < resend.step, resend.mends.response
	switch {
	case passed == response:
		t.LossesAfter.Evident++
	case !response || t.CaptureMissed.Most == 0:
		// A capture that misses frames may have missed READ data that was lost further on.
		t.LossesBefore.Evident++
	}
}

// lookAlike reports whether neither PSNs nor source ports need tell the connection from its neighbours.
func (e *endpoint) lookAlike() bool { return e.flow.PSN != RandomPSN && e.srcPort != e.peer.srcPort }
