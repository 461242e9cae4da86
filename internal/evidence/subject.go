package evidence

import (
	"maps"
	"slices"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/capture"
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
type key struct {
	point int
	id    capture.FrameID
	note  string
}

// incident is an event, and the point that saw it.
type incident struct {
	point int
	*analyze.Event
}

// subject is something to show: a finding, and the frames that prove it.
type subject struct {
	finding   int
	keys      []key
	incidents []incident
}

func (in incident) keys() []key {
	f := in.Frames
	var keys []key
	for _, named := range []struct {
		ref  analyze.FrameRef
		note string
	}{
		{f.Packet, "the packet concerned"}, {f.Gap, "first packet past the gap"}, {f.NAK, "the NAK or retry"},
		{f.Resend, "the resend"}, {f.Proof, "proof of delivery"},
	} {
		if named.ref.Number != 0 {
			keys = append(keys, key{in.point, capture.NewFrameID(named.ref.Input, named.ref.Number), named.note})
		}
	}
	return keys
}

func (k key) sameFrame(other key) bool { return k.point == other.point && k.id == other.id }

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
		if s := findingSubject(r.Captures(), f, incidents); len(s.keys) > 0 {
			s.finding = i
			subjects = append(subjects, s)
		}
		if len(subjects) == MaxFindings {
			break
		}
	}
	return subjects
}

// findingSubject takes the frames that a finding cites, and the rest of the
// story of the event that they tell most of at each point.
func findingSubject(points []report.Point, f finding.Finding, incidents []incident) subject {
	var s subject
	add := func(k key) {
		if !slices.ContainsFunc(s.keys, k.sameFrame) {
			s.keys = append(s.keys, k)
		}
	}
	for _, cited := range f.Evidence.Frames {
		if k, ok := resolve(points, cited); ok && len(s.keys) < maxCited {
			add(k)
		}
	}
	for point := range points {
		if in, ok := bestMatch(incidents, point, s.keys); ok && len(s.incidents) < maxStories {
			s.incidents = append(s.incidents, in)
		}
	}
	for _, in := range s.incidents {
		for _, k := range in.keys() {
			add(k)
		}
	}
	return s
}

func bestMatch(incidents []incident, point int, cited []key) (best incident, found bool) {
	most := 0
	for _, in := range incidents {
		if in.point != point {
			continue
		}
		shared := slices.DeleteFunc(in.keys(), func(k key) bool { return !slices.ContainsFunc(cited, k.sameFrame) })
		if len(shared) > most {
			best, most = in, len(shared)
		}
	}
	return best, most > 0
}

func resolve(points []report.Point, cited finding.Frame) (key, bool) {
	for i, point := range points {
		input := slices.IndexFunc(point.Capture.Inputs, func(in capture.Input) bool { return in.Name == cited.File })
		if input >= 0 && (cited.Point == "" || point.Name == "" || cited.Point == point.Name) {
			return key{i, capture.NewFrameID(input, cited.Number), cited.Note}, true
		}
	}
	return key{}, false
}
