// Package plots takes a second look at the captures behind a report, and keeps
// what the HTML page plots. What it keeps is bounded, however long they are.
//
// The JSON of [Plots] is read by the page's script, whose types.js describes it.
package plots

import (
	"context"
	"errors"
	"fmt"

	"github.com/roce-pcap/roce-pcap/capture"
	"github.com/roce-pcap/roce-pcap/internal/render"
	"github.com/roce-pcap/roce-pcap/internal/report"
)

// These bound the plots of all points together, to about 3 MB.
const (
	maxTracks     = 2000   // connections, once for each point that saw them
	maxEvents     = 2000   // with a view of their own
	maxFindings   = 1000   // likewise
	spreadPackets = 40_000 // taken evenly from the connections
	nearPackets   = 60_000 // taken around key frames
	signalPackets = 15_000 // CE marks and CNPs, of the connections that have few
	seriesSteps   = 30_000
	accountCells  = 12_000
	exactRepairs  = 2000 // stretches of recovery or RNR that keep a cell of their own
	pauseCells    = 10_000
)

// Plots holds times in nanoseconds since the first frame, on one clock where the points' clocks could be tied.
type Plots struct {
	Points      []*Point      `json:"points"`
	Connections []*Connection `json:"connections"` // the worst first
	// Views are keyed by the IDs in the report's links, and First is the one to open with.
	Views map[string]*View `json:"views"`
	First string           `json:"first"`
	// Missing says why there are no packets to plot.
	Missing string `json:"-"`
}

// Point holds the plots of a whole capture point.
type Point struct {
	Name  Text   `json:"name"`
	Files []Text `json:"files"`
	// Clock says so if its clock could not be tied to the first point's.
	Clock  Text    `json:"clock,omitempty"`
	Series Series  `json:"series"`
	Pauses []*Band `json:"pauses,omitempty"`
	Steps  []*Band `json:"steps,omitempty"`

	source report.Point
	onAxis func(time int64) int64
	tracks map[half]side
	keys   map[capture.FrameID]*keyFrame
	// moments has the cells that start at a time, and want the number of the frame then.
	moments map[int64][]Cell
}

// Text may come from an input.
type Text string

// MarshalText makes it safe to show, and bounds its length.
func (t Text) MarshalText() ([]byte, error) {
	const longest = 300
	return []byte(render.Clip(string(t), longest)), nil
}

// Frame is a frame's number times its point's count of files, plus its file's index. 0 is none.
type Frame int64

func (p *Point) frame(id capture.FrameID) Frame {
	return Frame(id.Number())*Frame(len(p.Files)) + Frame(id.Input())
}

// Number is the frame's number in its file.
func (p *Point) Number(f Frame) int64 { return int64(f) / int64(len(p.Files)) }

// Connection is one connection, as each point saw it.
type Connection struct {
	Name   string    `json:"name"`
	Hosts  [2]string `json:"hosts"`
	Tracks []*Track  `json:"tracks"`

	index int
	first half // the direction from Hosts[0]
}

// Of returns the plots that a report holds by itself: each point's timeline.
func Of(r *report.Report) *Plots {
	p := outline(r)
	p.addViews(r)
	return p
}

// Gather reads each point once more. Should that fail, it returns
// the error beside the plots of [Of].
func Gather(ctx context.Context, r *report.Report, open report.Opener) (*Plots, error) {
	p := outline(r)
	p.planTracks()
	radius := p.planKeys(r)
	for _, point := range p.Points {
		if err := point.read(ctx, r.Analysis, open, radius, len(p.Points)); err != nil {
			if ctx.Err() != nil {
				err = errors.New("reading was interrupted")
			}
			p = Of(r)
			p.Missing = err.Error()
			return p, err
		}
	}
	p.addViews(r)
	return p, nil
}

func outline(r *report.Report) *Plots {
	p := &Plots{Connections: []*Connection{}, Views: map[string]*View{}}
	for _, source := range r.Captures() {
		point := &Point{Name: Text(source.Name), source: source, tracks: map[half]side{}, keys: map[capture.FrameID]*keyFrame{}, moments: map[int64][]Cell{}}
		for _, input := range source.Capture.Inputs {
			point.Files = append(point.Files, Text(input.Name))
		}
		p.Points = append(p.Points, point)
	}
	p.tieClocks(r)
	p.addSteps(r.Collective)
	for _, point := range p.Points {
		t := &point.source.Timeline
		point.Series = Series{
			Start: point.onAxis(t.Start), Step: max(t.Step, 1), Steps: max(len(t.Bytes), 1),
			Bytes: t.Bytes, CE: t.CE, CNP: t.CNP, NAK: t.NAK, Resends: t.Resends, XOFF: t.XOFF,
		}
	}
	return p
}

// tieClocks gives each group of tied clocks one axis, on which its first point's first frame is at 0.
func (p *Plots) tieClocks(r *report.Report) {
	origins := map[int]int64{}
	for i, point := range p.Points {
		start := r.StartOf(i)
		if point.onAxis = func(time int64) int64 { return time - start }; len(r.Places) == 0 {
			continue
		}
		clock := r.Places[i].Clock
		if _, tied := origins[clock.Group]; !tied {
			origins[clock.Group] = clock.Shared(start)
			if start != r.StartOf(0) {
				point.Clock = Text(fmt.Sprintf("The clock of %s is not tied to that of %s, so its lanes start at its own first frame.", point.Name, p.Points[0].Name))
			}
		}
		origin := origins[clock.Group]
		point.onAxis = func(time int64) int64 { return clock.Shared(time) - origin }
	}
}

// Worst returns the plots of only the first n connections.
func (p *Plots) Worst(n int) *Plots {
	cut := *p
	cut.Connections = p.Connections[:min(n, len(p.Connections))]
	return &cut
}
