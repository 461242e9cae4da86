package analyze

import (
	"math"
	"slices"
)

// trial lets open questions be settled for one result only. The function that it returns takes that back.
func (a *Analyzer) trial() (undo func()) {
	log := a.log
	if !a.spent {
		a.log = log.clone()
	}
	a.log.budget = &budget{limit: math.MaxInt64} // the shards settle side by side, in no order
	return func() { a.log = log }
}

// settled returns h's connection as if the capture ended now, and logs what that settles. Call it within a trial.
// Unless the analyzer is spent, the connection itself is left as it was. The result uses the space in copies.
func (a *Analyzer) settled(h *direction, copies *[2]direction) *direction {
	if a.spent {
		a.finish(h, a.end())
		return h
	}
	ends := h.ends()
	for i, end := range ends {
		c := &copies[i]
		*c = *end
		if end.trouble != nil {
			c.trouble = new(*end.trouble)
			c.trouble.incidents = slices.Clone(end.trouble.incidents)
		}
		if end.peer == nil {
			c.seq.Detach(nil)
		} else {
			c.peer = &copies[len(ends)-1-i]
			c.seq.Detach(&c.peer.seq)
		}
	}
	a.finish(&copies[0], a.end())
	return &copies[0]
}

// end returns when the selected frames end. After a step back of the clock, that is not their latest time.
func (a *Analyzer) end() int64 {
	if a.intake.clock.steps > 0 {
		return min(a.intake.end, a.intake.clock.previous)
	}
	return a.intake.end
}

// finish settles a connection's open questions as if nothing came after the given time.
func (a *Analyzer) finish(h *direction, at int64) {
	a.point.End = at
	ends := h.ends()
	for _, end := range ends {
		a.recordUnclaimed(end)
		pair := &end.flow.pairwise
		// What is left unanswered shows nothing after a disconnect, or where the answers cannot be read.
		if end.cm == disconnected || end.peer != nil && end.peer.trouble != nil && end.peer.trouble.cutHeaders > 0 {
			pair = nil
		}
		end.seq.Finish(a.pointFor(end), pair)
	}
	for _, end := range ends {
		end.seq.Release(&a.point)
		a.log.unjudged.count(end)
	}
	a.collect(h)
}
