package plots

import (
	"cmp"
	"fmt"
	"math"
	"net/netip"
	"slices"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/decode"
	"github.com/roce-pcap/roce-pcap/internal/finding"
	"github.com/roce-pcap/roce-pcap/internal/report"
)

const (
	// The worst few connections each get favour times the others' share of every bound.
	favoured, favour = 16, 8
	// maxRadius is the most packets kept on each side of a key frame, and what a cause's first finding always gets.
	maxRadius = 128
	maxSteps  = 1024 // of one series
	maxCited  = 12   // key frames of one finding
)

// half is one direction of a connection.
type half struct {
	src, dst   decode.Addr
	qp, tunnel uint32
}

// side is a half's track, and which of the connection's hosts sends it.
type side struct {
	*Track
	sender int
}

// halvesOf returns a row's direction and, if it is paired, the opposite one.
func halvesOf(c *analyze.Connection) []half {
	src, dst := addrOf(c.Src), addrOf(c.Dst)
	halves := []half{{src, dst, c.DstQP, c.Tunnel}}
	if c.SrcQP.Known {
		halves = append(halves, half{dst, src, c.SrcQP.Value, c.Tunnel})
	}
	return halves
}

func addrOf(ip netip.Addr) decode.Addr { return ip.As16() }

// planTracks follows the worst connections of each point at every point, and shares the bounds out among them.
func (p *Plots) planTracks() {
	known := map[half]*Connection{}
	var tracks []*Track
	// Tunnels differ from point to point, but at one point they tell connections apart.
	across := func(h half) half {
		if len(p.Points) > 1 {
			h.tunnel = 0
		}
		return h
	}
	for rank, more := 0, true; more; rank++ {
		more = false
		for at, point := range p.Points {
			if rank >= len(point.source.Connections) {
				continue
			}
			more = true
			row := &point.source.Connections[rank]
			halves := halvesOf(row)
			c := cmp.Or(known[across(halves[0])], known[across(halves[len(halves)-1])])
			if c == nil && len(p.Connections) >= maxTracks/len(p.Points) {
				continue
			} else if c == nil {
				c = &Connection{
					Name:  fmt.Sprintf("%s, QPs %s", row.Name(), report.QueuePairs(row)),
					Hosts: [2]string{row.Src.String(), row.Dst.String()}, index: len(p.Connections), first: across(halves[0]),
				}
				p.Connections = append(p.Connections, c)
			}
			i := slices.IndexFunc(c.Tracks, func(t *Track) bool { return t.Point == at })
			if i < 0 {
				t := &Track{Point: at, row: row, connection: c, from: row.Start, to: row.Start}
				i, c.Tracks, tracks = len(c.Tracks), append(c.Tracks, t), append(tracks, t)
			}
			t := c.Tracks[i] // a second row is the same queue pairs, connected again
			t.from, t.to, t.frames = min(t.from, row.Start), max(t.to, row.Start+row.Duration), t.frames+int(row.Frames)
			t.signals += int(row.CE + row.CNP)
			for _, h := range halves {
				known[across(h)], point.tracks[h] = c, side{t, 1}
				if across(h) == c.first {
					point.tracks[h] = side{t, 0}
				}
			}
			p.Views[report.ConnectionPlot(row)] = &View{Connections: []int{c.index}}
		}
	}
	for _, c := range p.Connections {
		slices.SortFunc(c.Tracks, func(a, b *Track) int { return a.Point - b.Point })
	}
	p.share(tracks)
}

func (p *Plots) share(tracks []*Track) {
	weight := func(t *Track) int {
		if t.connection.index < favoured {
			return favour
		}
		return 1
	}
	var weights, frames int
	signals := signalPackets
	for _, t := range tracks {
		weights, frames = weights+weight(t), frames+t.frames
	}
	for _, t := range tracks {
		share := func(bound int) int { return max(bound*weight(t)/weights, 1) }
		if t.Stride = 1; frames > spreadPackets {
			t.Stride = t.frames/share(spreadPackets) + 1
		}
		t.Series = p.seriesOf(t.connection, min(share(seriesSteps), maxSteps))
		if t.allSignals = t.signals <= signals; t.allSignals {
			signals -= t.signals
		}
		t.cells = share(accountCells)
	}
}

// seriesOf covers a connection's life at all points, so that their steps line up.
func (p *Plots) seriesOf(c *Connection, steps int) Series {
	from, to, frames := int64(math.MaxInt64), int64(math.MinInt64), 1
	for _, t := range c.Tracks {
		onAxis := p.Points[t.Point].onAxis
		from, to, frames = min(from, onAxis(t.from)), max(to, onAxis(t.to)), max(frames, t.frames)
	}
	return newSeries(from, max(from, to), min(steps, frames))
}

// keyFrame is a frame that a finding or an event cites. Reading fills in all but radius.
type keyFrame struct {
	radius int // 0 for the usual one
	found  bool
	time   int64
	track  *Track // nil if it is on none
	// ordinal counts the track's frames before it.
	ordinal int
}

func citedBy(r *report.Report, f *finding.Finding) (cited []report.Citation) {
	for _, frame := range head(f.Evidence.Frames, maxCited) {
		cited = append(cited, r.Locate(frame)...)
	}
	return cited
}

func (p *Plots) eventsAt(point *Point) []analyze.Event {
	return head(point.source.Events, maxEvents/len(p.Points))
}

// planKeys notes the frames to look out for, and returns how many packets to keep on each side of one.
func (p *Plots) planKeys(r *report.Report) (radius int) {
	keys := 0
	want := func(cited []report.Citation, radius int) {
		for _, c := range cited {
			if p.Points[c.Point].keys[c.ID] == nil {
				p.Points[c.Point].keys[c.ID], keys = &keyFrame{radius: radius}, keys+1
			}
		}
	}
	for _, i := range head(report.Leading(r.Findings), favoured) {
		want(citedBy(r, &r.Findings[i]), maxRadius)
	}
	for i := range head(r.Findings, maxFindings) {
		want(citedBy(r, &r.Findings[i]), 0)
	}
	for at, point := range p.Points {
		for _, e := range p.eventsAt(point) {
			want(report.FramesOf(at, &e), 0)
		}
	}
	// The key frames of one event lie close, and share about half their neighbours.
	return min(nearPackets/max(keys, 1), maxRadius)
}

func head[T any](list []T, limit int) []T { return list[:min(len(list), limit)] }
