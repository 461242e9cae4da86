package plots

import "slices"

// Series holds counts over equal steps of time.
type Series struct {
	Start int64 `json:"start"`
	Step  int64 `json:"step"`
	Steps int   `json:"steps"`
	// Frames has the first frame of each step.
	Frames  []Frame `json:"frames,omitempty"`
	Bytes   Counts  `json:"bytes,omitzero"`
	CE      Counts  `json:"ce,omitzero"`
	CNP     Counts  `json:"cnp,omitzero"`
	NAK     Counts  `json:"nak,omitzero"`
	Resends Counts  `json:"resends,omitzero"`
	XOFF    Counts  `json:"xoff,omitzero"`
}

// Counts has one for each step, or none.
type Counts []uint64

// IsZero reports whether nothing was counted.
func (c Counts) IsZero() bool { return !slices.ContainsFunc(c, func(n uint64) bool { return n > 0 }) }

func newSeries(from, to int64, steps int) Series {
	step := (to-from)/int64(steps) + 1
	steps = int((to-from)/step) + 1
	return Series{Start: from, Step: step, Steps: steps, Frames: make([]Frame, steps)}
}

// visit returns the step of a frame. One that a clock's fault puts outside counts at the nearer end.
func (s *Series) visit(time int64, frame Frame) int {
	step := int(min(max((time-s.Start)/s.Step, 0), int64(s.Steps-1)))
	if s.Frames[step] == 0 {
		s.Frames[step] = frame
	}
	return step
}

func (s *Series) add(counts *Counts, step int, n uint64) {
	if *counts == nil {
		*counts = make(Counts, s.Steps)
	}
	(*counts)[step] += n
}
