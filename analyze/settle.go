package analyze

import "slices"

// trial lets open questions be settled for one result only. The function that it returns takes that back.
func (a *Analyzer) trial() (undo func()) {
	log := a.book
	a.book = log.clone()
	return func() { a.book = log }
}

// settled returns h's connection as if the capture ended now, and logs what that settles. Call it within a trial.
// The connection itself is left as it was. The result uses the space in copies.
func (a *Analyzer) settled(h *direction, copies *[2]direction) *direction {
	ends := h.ends()
	for i, end := range ends {
		c := &copies[i]
		*c = *end
		if end.trouble != nil {
			trouble := *end.trouble
			trouble.incidents = slices.Clone(trouble.incidents)
			c.trouble = &trouble
		}
		if end.peer == nil {
			c.seq.Detach(nil)
		} else {
			c.peer = &copies[len(ends)-1-i]
			c.seq.Detach(&c.peer.seq)
		}
	}
	a.finish(&copies[0])
	return &copies[0]
}

// finish settles a connection's open questions.
func (a *Analyzer) finish(h *direction) {
	for _, end := range h.ends() {
		end.seq.Finish(a.pointFor(end))
		a.collect(end)
		a.recordUnclaimed(end)
	}
}
