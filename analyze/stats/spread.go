package stats

import "encoding/json"

// Spread sums up durations in nanoseconds, in constant space. JSON shows an empty one as null.
type Spread struct {
	Count    uint64
	Min, Max int64
	Sum      float64
}

// Add takes one sample.
func (s *Spread) Add(ns int64) { s.Merge(Spread{Count: 1, Min: ns, Max: ns, Sum: float64(ns)}) }

// Merge takes all of other's samples.
func (s *Spread) Merge(other Spread) {
	switch {
	case other.Count == 0:
	case s.Count == 0:
		*s = other
	default:
		*s = Spread{s.Count + other.Count, min(s.Min, other.Min), max(s.Max, other.Max), s.Sum + other.Sum}
	}
}

// Mean returns the average sample, or 0 if there is none.
func (s Spread) Mean() int64 { return int64(s.Sum / float64(max(s.Count, 1))) }

type spreadJSON struct {
	Count uint64 `json:"count"`
	Min   int64  `json:"min"`
	Mean  int64  `json:"mean"`
	Max   int64  `json:"max"`
}

// MarshalJSON writes count, min, mean and max, or null.
func (s Spread) MarshalJSON() ([]byte, error) {
	if s.Count == 0 {
		return []byte("null"), nil
	}
	return json.Marshal(spreadJSON{s.Count, s.Min, s.Mean(), s.Max})
}

// UnmarshalJSON reads what MarshalJSON wrote.
func (s *Spread) UnmarshalJSON(data []byte) error {
	var read spreadJSON
	err := json.Unmarshal(data, &read)
	*s = Spread{read.Count, read.Min, read.Max, float64(read.Mean) * float64(read.Count)}
	return err
}
