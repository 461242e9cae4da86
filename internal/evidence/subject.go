package evidence

import (
	"maps"
	"slices"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/internal/finding"
	"github.com/roce-pcap/roce-pcap/internal/report"
)

const (
	// MaxFindings is how many findings get frames, worst first.
	MaxFindings = 16
	maxCited    = 8 // frames taken from one finding
	maxStories  = 3 // points at which the rest of its event is taken too
)

// key is a frame that proves something.
type key = report.Citation

// incident is an event, and the point that saw it.
type incident struct {
	point int
	*analyze.Event
}

// subject is something to show: a finding, and the frames that prove it.
type subject struct {
	finding int
	keys    []key
}

func (in incident) keys() []key {
	return report.Cite(in.point, in.Event, [...]string{
		"the packet concerned", "first packet past the gap", "the NAK or retry", "the resend", "proof of delivery",
	})
}

// indexOf finds the key that is a certain frame, or returns -1.
func indexOf(keys []key, frame report.Spot) int {
	return slices.IndexFunc(keys, func(k key) bool { return k.Spot == frame })
}

// incidentsOf lists every event that the results still hold. The tallies keep
// some that the bounded list of events has dropped.
func incidentsOf(points []report.Point) []incident {
	var all []incident
	for i, point := range points {
		seen := map[analyze.Event]bool{}
		add := func(e *analyze.Event) {
			if !seen[*e] {
				seen[*e] = true
				all = append(all, incident{i, e})
			}
		}
		for j := range point.Events {
			add(&point.Events[j])
		}
		for _, flow := range point.Flows {
			for _, kind := range slices.Sorted(maps.Keys(flow.Incidents)) {
				add(&flow.Incidents[kind].First)
				add(&flow.Incidents[kind].Worst)
			}
		}
	}
	return all
}

func subjectsOf(r *report.Report, incidents []incident) []subject {
	var subjects []subject
	for i, f := range r.Findings {
		if keys := keysOf(r, f, incidents); len(keys) > 0 {
			subjects = append(subjects, subject{i, keys})
		}
		if len(subjects) == MaxFindings {
			break
		}
	}
	return subjects
}

// keysOf takes the frames that a finding cites, and the rest of the
// story of the event that they tell most of at each point.
func keysOf(r *report.Report, f finding.Finding, incidents []incident) (keys []key) {
	add := func(k key) {
		if indexOf(keys, k.Spot) < 0 {
			keys = append(keys, k)
		}
	}
	for _, frame := range f.Evidence.Frames {
		if found := r.Locate(frame); len(found) > 0 && len(keys) < maxCited {
			add(found[0])
		}
	}
	var stories [][]key
	for point := range r.Captures() {
		if story := bestMatch(incidents, point, keys); story != nil && len(stories) < maxStories {
			stories = append(stories, story)
		}
	}
	for _, k := range slices.Concat(stories...) {
		add(k)
	}
	return keys
}

// bestMatch returns the keys of the point's event that has most of those cited, or nil if none has any.
func bestMatch(incidents []incident, point int, cited []key) (best []key) {
	most := 0
	for _, in := range incidents {
		if in.point != point {
			continue
		}
		shared := slices.DeleteFunc(in.keys(), func(k key) bool { return indexOf(cited, k.Spot) < 0 })
		if len(shared) > most {
			best, most = in.keys(), len(shared)
		}
	}
	return best
}
