// Package trace writes a capture's messages, waits and events in Chrome's trace format, which Perfetto opens.
//
// Each direction between two hosts is a process, and each of its queue pairs has up to three tracks: its
// messages, the READ data that it returns, and its account of time. Times count from the first frame,
// since microseconds since 1970 would lose their fractions in a reader's floating point.
package trace

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/capture"
	"github.com/roce-pcap/roce-pcap/decode"
	"github.com/roce-pcap/roce-pcap/internal/ladder"
	"github.com/roce-pcap/roce-pcap/internal/pipeline"
	"github.com/roce-pcap/roce-pcap/internal/report"
)

// MaxEvents bounds the events from one point's frames, at about 150 bytes each. A browser copes with little more.
const MaxEvents = 1_000_000

// event is one element of traceEvents.
type event struct {
	Phase    string         `json:"ph"`
	Name     string         `json:"name"`
	Category string         `json:"cat,omitempty"`
	Process  int            `json:"pid"`
	Thread   int            `json:"tid"`
	Time     float64        `json:"ts"`
	Duration *float64       `json:"dur,omitempty"`
	Scope    string         `json:"s,omitempty"`
	Args     map[string]any `json:"args,omitempty"`
}

type trackName struct{ process, thread string }

type track struct {
	process, thread int
	end             int64        // of its latest slice
	pending         analyze.Span // the stretch of one state that may still grow
}

type writer struct {
	out       *bufio.Writer
	err       error
	events    int
	processes map[string]int
	tracks    map[trackName]*track
	order     []*track
	prefix    string // the present point's name
	start     int64  // its first frame's time
}

// Write reads each point again under the options of its analysis. It reports whether [MaxEvents] cut any short.
func Write(ctx context.Context, to io.Writer, r *report.Report, open report.Opener) (cut bool, err error) {
	w := &writer{out: bufio.NewWriter(to), processes: map[string]int{}, tracks: map[trackName]*track{}}
	_, w.err = w.out.WriteString(`{"displayTimeUnit":"ns","traceEvents":[`)
	for _, p := range r.Captures() {
		if w.prefix, w.start = "", p.Capture.Start.Value; p.Name != "" {
			w.prefix = p.Name + ": "
		}
		w.writeSteps(p.Collective)
		w.writeEvents(p.Events)
		limit, options := w.events+MaxEvents, r.Analysis
		options.LinkSpeed = p.Capture.LinkSpeed.Value
		if err := w.writeFrames(ctx, open, p, options, limit); err != nil {
			return false, err
		}
		cut = cut || w.events >= limit
	}
	_, err = w.out.WriteString("\n]}\n")
	return cut, cmp.Or(w.err, err, w.out.Flush())
}

func (w *writer) writeFrames(ctx context.Context, open report.Opener, point report.Point, options analyze.Options, limit int) error {
	source, err := open(ctx, point)
	if err != nil {
		return err
	}
	defer source.Close()
	analyzer, folder, prepared := analyze.New(options), ladder.NewFolder(false, w.writeRung), false
	analyzer.OnSpan(w.addSpan)
	err = pipeline.Each(ctx, source, decode.NewDecoder(decode.Options{Port: options.Port}), func(_ *capture.Record, p *decode.Packet) error {
		if !prepared {
			analyzer.Prepare(source.Inputs())
			prepared = true
		}
		if w.events >= limit {
			return pipeline.ErrStop
		}
		return folder.Add(p, analyzer.Add(p))
	}, nil)
	err = errors.Join(err, folder.Flush())
	for _, t := range w.order {
		w.writeSpan(t)
	}
	return err
}

func (w *writer) write(e event) {
	line, err := json.Marshal(e)
	if w.events++; w.events > 1 {
		_ = w.out.WriteByte(',') // the next write reports a failure
	}
	_, failed := w.out.Write(append([]byte{'\n'}, line...))
	w.err = cmp.Or(w.err, err, failed)
}

func (w *writer) track(process, thread string) *track {
	name := trackName{w.prefix + process, thread}
	if t := w.tracks[name]; t != nil {
		return t
	}
	if w.processes[name.process] == 0 {
		w.processes[name.process] = len(w.processes) + 1
		w.write(event{Phase: "M", Name: "process_name", Process: w.processes[name.process], Args: map[string]any{"name": name.process}})
	}
	t := &track{process: w.processes[name.process], thread: len(w.tracks) + 1}
	w.tracks[name], w.order = t, append(w.order, t)
	w.write(event{Phase: "M", Name: "thread_name", Process: t.process, Thread: t.thread, Args: map[string]any{"name": thread}})
	return t
}

func microseconds(ns int64) float64 { return float64(ns) / 1e3 }

// slice writes a stretch of a track. Slices of one track must not overlap, whatever the clock did.
func (w *writer) slice(t *track, category, name string, from, to int64, args map[string]any) {
	from = max(from, t.end, w.start)
	t.end = max(to, from)
	w.write(event{
		Phase: "X", Name: name, Category: category, Process: t.process, Thread: t.thread,
		Time: microseconds(from - w.start), Duration: new(microseconds(t.end - from)), Args: args,
	})
}

func (w *writer) instant(t *track, category, name string, at int64, args map[string]any) {
	w.write(event{Phase: "i", Name: name, Category: category, Process: t.process, Thread: t.thread, Time: microseconds(max(at-w.start, 0)), Scope: "t", Args: args})
}

func (w *writer) writeRung(r *ladder.Rung) error {
	args, qp := map[string]any{"frame": r.First.Number()}, fmt.Sprintf("QP %#x ", r.DestQP)
	switch r.Kind {
	case ladder.ACK: // the account shows the waits that they end
	case ladder.Pause:
		w.instant(w.track("flow control", "pause frames"), "pause", r.Name, r.From, args)
	case ladder.NAK, ladder.Signal:
		w.instant(w.track(r.Route.Name(), qp+"signals"), string(r.Kind), r.Name, r.From, args)
	default:
		name, thread := r.Name, "messages"
		if r.Kind != ladder.Message {
			name = string(r.Kind)
		}
		if r.Response {
			thread = "READ data"
		}
		args["psn"], args["packets"], args["bytes"], args["ce"] = r.FirstPSN, r.Packets, r.Bytes, r.Marked
		w.slice(w.track(r.Route.Name(), qp+thread), string(r.Kind), name, r.From, r.To, args)
	}
	return w.err
}

func (w *writer) addSpan(s analyze.Span) {
	t := w.track(s.Name(), fmt.Sprintf("QP %#x time", s.DestQP))
	if t.pending.State == s.State && t.pending.To == s.From {
		t.pending.To = s.To
		return
	}
	w.writeSpan(t)
	t.pending = s
}

func (w *writer) writeSpan(t *track) {
	if s := t.pending; s.State != "" {
		w.slice(t, "time", string(s.State), s.From, s.To, nil)
	}
	t.pending = analyze.Span{}
}

func (w *writer) writeEvents(events []analyze.Event) {
	for _, e := range events {
		w.instant(w.track(e.Name(), "events"), "event", string(e.Kind), e.Time, map[string]any{"qp": fmt.Sprintf("%#x", e.DestQP), "psn": e.PSN, "packets": e.Packets})
	}
}

func (w *writer) writeSteps(c *analyze.Collective) {
	if c == nil {
		return
	}
	for _, m := range c.Hosts {
		for _, s := range m.Steps {
			t := w.track("collective", m.Host.String())
			w.slice(t, "step", "holds a grant", s.Start, s.FirstSend, nil)
			w.slice(t, "step", "step", s.FirstSend, s.End, map[string]any{"own_wait_ns": s.Own, "input_wait_ns": s.Input})
		}
	}
}
