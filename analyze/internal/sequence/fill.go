package sequence

// fill is a run of packets that fill a gap of the present round. They came
// late or were resent, and the packet after them will tell which.
type fill struct {
	arrival        // the first; end is that of the last
	gap            gap
	packets, bytes uint64
	prompted       bool // a NAK had passed before it
	named          bool // and had named it
	age            age
	byTiming       bool // the age is a guess from the latency so far, which a slow start inflates
}

// age is what a packet's IPv4 ID says of when it was sent.
type age uint8

const (
	ageUnknown age = iota
	ageOlder       // before the packet that overtook it
	ageNewer
)

// openFill reports whether a packet from behind the cursor may merely be late.
func (t tracker) openFill(at arrival) bool {
	g := t.currentGap(at.psn)
	if g == nil && t.round == 0 && t.isPrior(at.psn) {
		g = t.addGap(gap{kind: prior, from: at.psn, to: t.first, Frame: Frame{Time: t.d.start}})
	}
	if g == nil {
		return false
	}
	s := fill{arrival: at, gap: *g, named: t.naming(at.psn) >= 0, age: g.ageOf(at.ipID)}
	s.prompted = s.named || t.isAwaited() && !t.keepsEarly() && len(t.superseded) == 0
	timedOut := g.tail && t.isTimeout(t.nak.Time-g.Time)
	if peer := t.d.peer; t.response && s.age == ageUnknown && s.prompted && !timedOut && t.nak.count == 1 &&
		peer != nil && at.Time-t.nak.Time < peer.RoundTrips().Min/2 {
		s.age, s.byTiming = ageOlder, true // the retry can hardly have reached the responder yet
	}
	if s.age != ageOlder && (s.age == ageNewer && t.isTimeout(at.silence) || at.Time-g.Time >= certainTimeout || t.nak.count > 1 && !t.nak.late && s.prompted) {
		return false
	}
	t.fill, t.undecided = s, true
	return true
}

func (t tracker) extendFill(at arrival) (Mark, bool) {
	s := &t.fill
	s.end = at.end
	t.unname(at.psn, at.end)
	s.packets++
	s.bytes += uint64(at.payload)
	mark := Late
	if s.looksResent() || s.gap.kind == skipped {
		mark = Resent
	}
	return mark, s.gap.kind != skipped
}

// neverPassed reports whether a packet that nothing asked for is the first with its PSN, although that left no gap.
// Among READs, a jump opens one only where a READ is known to account for it.
func (t tracker) neverPassed(at arrival) bool {
	y := &t.d.history
	if t.d.reads == nil && !t.response || t.round > 0 || t.isAwaited() || t.isTimeout(at.silence) || t.findGap(at.psn) != nil {
		return false
	}
	if t.response && t.d.peer != nil && t.d.peer.HasResent() || !t.response && t.d.isInsideRead(at.psn) && t.d.pathMTU != 0 {
		return false
	}
	older := func(s *sighting) bool {
		return s.size != 0 && TraitOf(s.opcode).Is(t.carries()) && s.psn.Before(at.psn)
	}
	for back := range y.len() {
		if older(y.back(back)) {
			return y.latest(at.psn, t.carries()) == nil && (t.response || !t.acknowledged || !at.psn.Before(t.confirmed))
		}
	}
	return false
}

// maybePrior reports whether the fill may repeat packets that passed before the capture began.
func (s *fill) maybePrior() bool { return s.gap.kind == prior && s.age != ageOlder }

// mayRest reports whether the fill is likely a round of resends, in which a slow sender may fall silent for that long.
func (s *fill) mayRest(silence int64) bool {
	return silence < certainTimeout && (s.looksResent() || s.maybePrior())
}

// looksResent is the best guess before the next packet has come.
func (s *fill) looksResent() bool {
	return s.age == ageNewer || s.age == ageUnknown && s.prompted
}

// fillWasResent decides by the packet that follows the fill.
func (t tracker) fillWasResent(following arrival) bool {
	s := &t.fill
	switch {
	case (s.byTiming || s.maybePrior()) && following.psn == s.end && following.psn.Before(t.cursor):
		return true // after a late packet, the resend would have begun with that packet again
	case s.age == ageOlder:
		return false
	case t.isTimeout(following.silence) && following.psn.Before(t.cursor) && (following.psn.After(s.end) || t.keepsEarly()):
		return s.looksResent() // the timer has begun a round of its own
	case following.psn.After(s.end) && t.currentGap(following.psn) != nil:
		return s.looksResent()
	case !following.psn.Before(t.cursor) || t.currentGap(following.psn) != nil:
		// The sender carried on. After a resend it does so only under selective repeat, or with nothing to repeat.
		return s.prompted && (s.age == ageNewer || s.gap.tail && t.cursor == s.gap.to)
	case following.psn.Before(s.end):
		// It went back to the fill or further. A late packet's NAK has that
		// effect at once; after a timeout the fill may have been a round of its own.
		return s.looksResent() && (s.age == ageNewer || t.isTimeout(following.silence))
	}
	// It repeats what follows the gap, so the fill began that round, unless the NAK came too late to be its cause.
	return s.age == ageNewer || s.prompted || !t.isAwaited()
}

// guessFill settles a fill, if there is one, that cannot wait for the next packet.
func (t tracker) guessFill() {
	if t.fill.packets > 0 {
		t.settleFill(t.fill.looksResent())
	}
}

func (t tracker) settleFill(resent bool) {
	s := t.fill
	t.fill, t.undecided = fill{}, false
	if resent {
		t.rewind(s.arrival)
		t.cursor, t.roundPackets = s.end, uint32(s.packets)+1
		t.fault.passed(s.psn, s.end)
		t.fault.novel += s.packets
	} else {
		t.remember(cause{
			kind: Reordering, from: s.psn, to: s.end, packets: s.packets,
			gap: s.gap.Frame, packet: s.Frame, bytes: s.bytes,
			maybeResent: (s.prompted || t.isTimeout(s.silence) || t.response && t.d.peer != nil && t.d.peer.HasResent()) && (s.age != ageOlder || s.byTiming),
			prompted:    s.named && s.age != ageOlder && s.gap.kind == unseen,
		})
	}
	if resent || s.gap.kind == skipped {
		t.chargeResends(s.packets, s.bytes)
	}
	t.closeGaps(s.psn, s.end)
	t.reviewAnswers()
}

// settleOvertaken decides whether the round went on below the overtaken packet, or from it.
func (t tracker) settleOvertaken(following arrival) {
	s := t.overtaken
	if s.ID == 0 {
		return
	}
	t.overtaken, t.undecided = arrival{}, false
	if following.psn != t.cursor {
		t.cursor = s.end
		return
	}
	t.remember(cause{kind: Reordering, from: t.cursor.Add(-1), to: t.cursor, packets: 1, packet: s.Frame, maybeResent: true})
}
