package analyze

import "slices"

// trial lets open questions be settled for one result only. The function that it returns takes that back.
func (a *Analyzer) trial() (undo func()) {
	book, holes, strays := a.book, a.holes, a.pairing.strays
	a.book, a.pairing.strays = book.clone(), nil
	return func() { a.book, a.holes, a.pairing.strays = book, holes, strays }
}

// settled returns h's connection as if the capture ended now, and logs what that settles. Call it within a trial.
// The connection itself is left as it was. The result may use the space in copies.
func (a *Analyzer) settled(h *half, copies *[2]half) *half {
	h = h.duplicate(copies)
	for _, end := range h.ends() {
		a.finish(end, a.clock.latest)
	}
	return h
}

// duplicate returns a connection that can be finished without disturbing h. It may use the space in copies.
func (h *half) duplicate(copies *[2]half) *half {
	ends := h.ends()
	if !slices.ContainsFunc(ends, (*half).isUnsettled) {
		return h
	}
	for i, end := range ends {
		c := &copies[i]
		*c = *end
		c.requests = end.requests.clone()
		if end.responses != nil {
			responses := end.responses.clone()
			c.responses = &responses
		}
		if end.trouble != nil {
			trouble := *end.trouble
			trouble.incidents = slices.Clone(trouble.incidents)
			c.trouble = &trouble
		}
		if end.peer != nil {
			c.peer = &copies[len(ends)-1-i]
		}
	}
	return &copies[0]
}

func (h *half) isUnsettled() bool {
	return h.requests.doubts != nil || h.responses != nil && h.responses.doubts != nil || h.trouble != nil && h.trouble.stray.frame != 0
}
