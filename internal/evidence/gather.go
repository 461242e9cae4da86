// Package evidence takes a second look at the captures behind a report, and
// cuts out the frames around its findings, for a file to send on.
package evidence

import (
	"context"
	"slices"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/capture"
	"github.com/roce-pcap/roce-pcap/decode"
	"github.com/roce-pcap/roce-pcap/decode/bth"
	"github.com/roce-pcap/roce-pcap/internal/anonymize"
	"github.com/roce-pcap/roce-pcap/internal/pipeline"
	"github.com/roce-pcap/roce-pcap/internal/report"
	"github.com/roce-pcap/roce-pcap/internal/stats"
)

const (
	// nearPSN is how close to a landmark a packet must be to stand in for it where it never arrived.
	nearPSN = 32
	// maxRecovered keeps a point's recovered events to about 20 MB. An excerpt may hold no event that is not known.
	maxRecovered = 1 << 16
)

// exhibits are the frames around a report's findings.
type exhibits struct {
	report    *report.Report
	points    []report.Point
	incidents []incident
	// recovered holds events that the results had no room for, found again in the conversations followed.
	recovered []incident
	subjects  []subject
	pairings  pairings
	// keys replaces R_Keys and virtual addresses, alike at every point, under a secret that is not kept.
	keys *anonymize.Map
	// strands has an entry for each conversation that holds a key frame, indexed by point.
	strands map[conversation][]*strand
	places  map[report.Spot]place
}

// place says where a frame was kept.
type place struct {
	*strand
	index int
}

// landmark finds the moment of a key frame at the other points, whatever their clocks say.
type landmark struct {
	half half
	psn  bth.PSN
	time stats.Maybe[int64] // on the points' common clock
}

// gather reads each point twice, as far as the last frame needed: once to learn
// which conversations the key frames belong to, then to keep their neighbours.
func gather(ctx context.Context, r *report.Report, open report.Opener) (*exhibits, error) {
	e := &exhibits{report: r, keys: anonymize.Random(), points: r.Captures(), strands: map[conversation][]*strand{}, places: map[report.Spot]place{}}
	e.incidents = incidentsOf(e.points)
	e.subjects = subjectsOf(r, e.incidents)
	e.pairings = pairingsOf(e.points, e.incidents)

	landmarks := make([][]landmark, len(e.points))
	for point := range e.points {
		var err error
		if landmarks[point], err = e.locate(ctx, open, point); err != nil {
			return nil, err
		}
	}
	for point := range e.points {
		foreign := slices.Concat(slices.Concat(landmarks[:point]...), slices.Concat(landmarks[point+1:]...))
		if err := e.collect(ctx, open, point, foreign); err != nil {
			return nil, err
		}
	}
	e.keepWitnesses()
	return e, nil
}

func (e *exhibits) keysAt(point int) map[capture.FrameID]bool {
	ids := map[capture.FrameID]bool{}
	for _, s := range e.subjects {
		for _, k := range s.keys {
			if k.Point == point {
				ids[k.ID] = true
			}
		}
	}
	return ids
}

// locate starts a strand at every point for each key frame of this one.
func (e *exhibits) locate(ctx context.Context, open report.Opener, point int) ([]landmark, error) {
	wanted := e.keysAt(point)
	if len(wanted) == 0 {
		return nil, nil
	}
	var landmarks []landmark
	// A CNP has no PSN, so the next packet of its conversation stands in for it.
	unmarked := map[conversation]bool{}
	err := e.scan(ctx, open, point, func(r *capture.Record, _ *decode.Decoder, p *decode.Packet) bool {
		isKey := wanted[r.ID]
		if !isKey && len(unmarked) == 0 {
			return true
		}
		c := e.pairings.conversationOf(p)
		if isKey {
			delete(wanted, r.ID)
			e.follow(c)
			if p.Kind == decode.RoCE && len(e.points) > 1 {
				unmarked[c] = true
			}
		}
		if unmarked[c] && p.Opcode != bth.CNP {
			delete(unmarked, c)
			landmarks = append(landmarks, landmark{halfOf(p), p.PSN, e.commonTime(point, p.Time)})
		}
		return len(wanted)+len(unmarked) > 0
	})
	if err == nil && len(wanted) > 0 {
		err = report.ErrChanged
	}
	return landmarks, err
}

func (e *exhibits) follow(c conversation) {
	for point := len(e.strands[c]); point < len(e.points); point++ {
		e.strands[c] = append(e.strands[c], &strand{conversation: c, point: point, keys: e.keys})
	}
}

// collect keeps the frames around this point's key frames, and around the other points' landmarks.
func (e *exhibits) collect(ctx context.Context, open report.Opener, point int, foreign []landmark) error {
	wanted := e.keysAt(point)
	if len(wanted)+len(foreign) == 0 {
		return nil
	}
	var order uint64
	analyzer := analyze.New(analyze.Options{Rows: maxRecovered})
	incomplete := e.points[point].Omitted.Events > 0
	owing, more := map[*strand]bool{}, true
	err := e.scan(ctx, open, point, func(r *capture.Record, d *decode.Decoder, p *decode.Packet) bool {
		order++
		strands := e.strands[e.pairings.conversationOf(p)]
		if strands == nil {
			return true
		}
		if incomplete {
			analyzer.Add(p)
		}
		s, sought := strands[point], len(wanted)+len(foreign)
		foreign = slices.DeleteFunc(foreign, func(l landmark) bool { return l.marks(p, e.commonTime(point, p.Time)) })
		isKey := wanted[r.ID]
		delete(wanted, r.ID)
		s.add(frame{Record: *r, packet: *p, order: order}, len(wanted)+len(foreign) < sought, d)
		if isKey {
			e.places[report.Spot{Point: point, ID: r.ID}] = place{s, len(s.frames) - 1}
		}
		if owing[s] = true; s.owed == 0 {
			delete(owing, s)
		}
		more = len(wanted)+len(foreign)+len(owing) > 0
		return more
	})
	for _, strands := range e.strands {
		strands[point].finish(!more)
	}
	for _, event := range analyzer.Result().Events {
		e.recovered = append(e.recovered, incident{point, &event})
	}
	if err == nil && len(wanted) > 0 {
		err = report.ErrChanged
	}
	return err
}

func (l landmark) marks(p *decode.Packet, at stats.Maybe[int64]) bool {
	// A PSN comes round again after 1.4 s at 400 Gb/s; a path and a clock's drift take far less.
	const sameLap = 500_000_000
	if near := p.PSN.Sub(l.psn); max(near, -near) > nearPSN || halfOf(p) != l.half || p.Opcode == bth.CNP {
		return false
	}
	return !at.Known || !l.time.Known || at.Value > l.time.Value-sameLap
}

// commonTime moves a time to the clock of the first point's group, if the clocks could be tied.
func (e *exhibits) commonTime(point int, time int64) stats.Maybe[int64] {
	if places := e.report.Places; len(places) > 0 && places[point].Clock.Group == places[0].Clock.Group {
		return stats.Some(places[point].Clock.Shared(time))
	}
	return stats.Maybe[int64]{}
}

// scan shows visit the frames that the analysis read, until it returns false.
func (e *exhibits) scan(ctx context.Context, open report.Opener, point int, visit func(*capture.Record, *decode.Decoder, *decode.Packet) bool) error {
	source, err := open(ctx, e.points[point])
	if err != nil {
		return err
	}
	defer source.Close()
	decoder := decode.NewDecoder(decode.Options{Port: e.points[point].Capture.Port})
	var n uint64
	return pipeline.Each(ctx, source, decoder, func(r *capture.Record, p *decode.Packet) error {
		if n++; n == 1 && !sameStart(r, e.points[point].Capture) {
			return report.ErrChanged
		} else if !visit(r, decoder, p) || n >= e.points[point].Totals.Frames {
			return pipeline.ErrStop
		}
		return nil
	}, nil)
}

// sameStart catches a file that a ring of captures has written over: it starts
// outside the time analysed, by more than a mirror's clock may differ from the file's.
func sameStart(first *capture.Record, read analyze.Capture) bool {
	const mirrorSkew = 100_000_000
	since := first.Time - read.Start.Value
	return -mirrorSkew <= since && since <= read.Duration+mirrorSkew
}
