package plots

import (
	"context"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/capture"
	"github.com/roce-pcap/roce-pcap/decode"
	"github.com/roce-pcap/roce-pcap/internal/pipeline"
	"github.com/roce-pcap/roce-pcap/internal/report"
)

// reader is the second look at one point.
type reader struct {
	*Point
	pauses *pauseLanes
	radius int
	// near is how many more packets may be kept for being near a key frame.
	near int
	// pins is how many more repairs may be kept exactly.
	pins int
}

// read analyses the point again, which tells a resend from a first copy, and keeps what is to be plotted.
func (point *Point) read(ctx context.Context, options analyze.Options, open report.Opener, radius, points int) error {
	seen := point.source.Result
	source, err := open(ctx, point.source)
	if err != nil {
		return err
	}
	defer source.Close()
	r := &reader{point, newPauseLanes(seen, pauseCells/points), radius, nearPackets / points, exactRepairs / points}
	point.Series.Frames = make([]Frame, point.Series.Steps)
	options.Port, options.LinkSpeed, options.Rows = seen.Capture.Port, seen.Capture.LinkSpeed.Value, 1
	analyzer, states := analyze.New(options), analyze.States()
	analyzer.OnSpan(func(s analyze.Span) { r.addSpan(states, s) })

	var frames uint64
	err = pipeline.Each(ctx, source, decode.NewDecoder(decode.Options{Port: options.Port}), func(_ *capture.Record, p *decode.Packet) error {
		if frames == seen.Totals.Frames { // the file has grown, or its analysis was interrupted
			return pipeline.ErrStop
		}
		if frames++; frames == 1 {
			analyzer.Prepare(source.Inputs())
		}
		if mark := analyzer.Add(p); mark&(analyze.MarkCopy|analyze.MarkUnselected) == 0 {
			r.add(p, mark)
		}
		return nil
	}, nil)
	if err != nil {
		return err
	}
	if again := analyzer.Result(); again.Capture.Start != seen.Capture.Start || again.Totals.Bytes != seen.Totals.Bytes {
		return report.ErrChanged
	}
	point.Pauses = r.pauses.bands()
	for _, s := range point.tracks {
		s.recent = nil
		s.closeAccount()
	}
	return nil
}

func (r *reader) add(p *decode.Packet, mark analyze.Mark) {
	time, frame := r.onAxis(p.Time), r.frame(p.Frame)
	r.Series.visit(time, frame)
	for _, cell := range r.moments[p.Time] {
		cell[cellFrame] = int64(frame)
	}
	key := r.keys[p.Frame]
	if key != nil {
		key.found, key.time = true, time
	}
	switch p.Kind {
	case decode.Pause:
		r.pauses.add(p, time, frame)
	case decode.RoCE:
		if s, followed := r.tracks[half{p.Src, p.Dst, p.DestQP, p.Tunnel}]; followed {
			if key != nil {
				key.track, key.ordinal = s.Track, s.seen
			}
			s.count(p, time, frame)
			r.keep(s.Track, s.packetOf(p, mark, time, frame), key)
		}
	default:
	}
}

// keep takes a packet if it is a key frame, near one, or due by the track's stride.
func (r *reader) keep(t *Track, p Packet, key *keyFrame) {
	if key != nil {
		radius := max(key.radius, min(r.radius, r.near/2))
		r.near -= t.catchUp(radius)
		t.owed = max(t.owed, radius+1)
	}
	switch {
	case t.owed > 0:
		t.owed--
		r.near--
	case !t.isDue(p):
		t.remember(p)
		return
	}
	t.Packets = append(t.Packets, p)
}
