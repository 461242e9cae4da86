package plots

import (
	"fmt"
	"slices"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/internal/compare"
	"github.com/roce-pcap/roce-pcap/internal/finding"
	"github.com/roce-pcap/roce-pcap/internal/report"
	"github.com/roce-pcap/roce-pcap/internal/rules"
)

// maxChoices bounds the connections that one view offers.
const maxChoices = 32

// View is what one link shows.
type View struct {
	Title Text `json:"title,omitempty"`
	// Connections has the one to show, and then others to choose. Whole opens on the whole capture instead.
	Connections []int `json:"connections,omitempty"`
	Whole       bool  `json:"whole,omitempty"`
	// Points is nil for all of them.
	Points []int `json:"points,omitempty"`
	// Focus is the stretch of time to open with; nil for all.
	Focus *[2]int64 `json:"focus,omitempty"`
	Keys  []Key     `json:"keys,omitempty"`
}

// Key is a frame that proves something.
type Key struct {
	Point int   `json:"point"`
	Frame Frame `json:"frame"`
	Time  int64 `json:"time"`
	Note  Text  `json:"note"`
	// Connection is the one that it is on, or -1.
	Connection int `json:"connection"`
}

func (p *Plots) addViews(r *report.Report) {
	byHost := map[string][]int{}
	for _, c := range p.Connections {
		for _, host := range slices.Compact(slices.Clone(c.Hosts[:])) {
			byHost[host] = append(byHost[host], c.index)
		}
	}
	all := make([]int, min(len(p.Connections), maxChoices))
	for i := range all {
		all[i] = i
	}
	p.First = "capture"
	p.Views[p.First] = &View{Title: "The whole capture", Connections: all, Whole: true}
	for host, connections := range byHost {
		p.Views[report.HostPlot(host)] = &View{Title: Text("The connections of " + host + ", worst first"), Connections: head(connections, maxChoices)}
	}
	for i := range r.Hops {
		p.Views[report.HopPlot(i)] = p.hopView(&r.Hops[i])
	}
	for at, point := range p.Points {
		for i, e := range p.eventsAt(point) {
			v := p.viewOf(fmt.Sprintf("%s at PSN %d: %s", e.Kind, e.PSN, e.Name()), report.FramesOf(at, &e), maxCited)
			v.Whole = len(v.Connections) == 0
			p.Views[report.EventPlot(at, i)] = v
		}
	}
	events := p.eventFrames()
	for i, f := range slices.Backward(head(r.Findings, maxFindings)) {
		if f.Source != finding.Packets {
			continue
		}
		v := p.findingView(r, &f, events, byHost)
		if p.Views[report.FindingPlot(i)] = v; v.Connections == nil {
			v.Connections = head(all, favoured)
		}
		if f.Severity != finding.Info {
			p.First = report.FindingPlot(i)
		}
	}
}

// viewOf shows the connection of the first key frame that has one. It opens on the packets around
// the first few, which tell of one event; with none, on all of the connection.
func (p *Plots) viewOf(title string, cited []report.Citation, few int) *View {
	v := &View{Title: Text(title)}
	var onTracks []*keyFrame
	for _, c := range cited {
		point := p.Points[c.Point]
		if key := point.keys[c.ID]; key != nil && key.found {
			v.Keys = append(v.Keys, Key{c.Point, point.frame(c.ID), key.time, Text(c.Note), -1})
			if key.track != nil {
				v.Keys[len(v.Keys)-1].Connection = key.track.connection.index
				onTracks = append(onTracks, key)
				v.offer(key.track.connection.index)
			}
		}
	}
	if keys := head(onTracks, few); len(keys) > 0 {
		v.Focus = focusOn(keys)
	}
	return v
}

func (v *View) offer(connection int) {
	if len(v.Connections) < maxChoices && !slices.Contains(v.Connections, connection) {
		v.Connections = append(v.Connections, connection)
	}
}

// focusOn frames the first key frame, those that belong to the same event, and some packets on each side.
func focusOn(keys []*keyFrame) *[2]int64 {
	const (
		sameEvent = 2 * maxRadius // packets between key frames
		margin    = 24
	)
	t := keys[0].track
	first, last := keys[0], keys[0]
	for _, k := range keys {
		if k.track == t && k.ordinal < first.ordinal && first.ordinal-k.ordinal <= sameEvent {
			first = k
		} else if k.track == t && k.ordinal > last.ordinal && k.ordinal-last.ordinal <= sameEvent {
			last = k
		}
	}
	around := margin
	if first == last {
		around = 2 * margin // with nothing known of the aftermath, leave room for it
	}
	from, to := first.time, last.time
	for _, p := range t.Packets[t.indexOf(first.ordinal-margin):t.indexOf(last.ordinal+around+1)] {
		from, to = min(from, p.Time), max(to, p.Time)
	}
	// A silence in the margins would leave the event a sliver.
	if room := 2 * (last.time - first.time); room > 0 {
		from, to = max(from, first.time-room), min(to, last.time+room)
	}
	pad := (to-from)/25 + 1
	return &[2]int64{from - pad, to + pad}
}

// eventFrames returns the frames that prove an event. The tallies keep some events that the bounded list has dropped.
func (p *Plots) eventFrames() map[report.Spot]bool {
	frames := map[report.Spot]bool{}
	for at, point := range p.Points {
		add := func(e *analyze.Event) {
			for _, c := range report.FramesOf(at, e) {
				frames[c.Spot] = true
			}
		}
		for _, e := range p.eventsAt(point) {
			add(&e)
		}
		for _, flow := range point.source.Flows {
			for _, tally := range flow.Incidents {
				add(&tally.First)
				add(&tally.Worst)
			}
		}
	}
	return frames
}

func (p *Plots) findingView(r *report.Report, f *finding.Finding, events map[report.Spot]bool, byHost map[string][]int) *View {
	cited := citedBy(r, f)
	few := 0
	if len(f.Hop) > 0 && (f.ID == rules.PacketLoss || f.ID == rules.Reordering) {
		few = 1 // a hop cites several packets, each with a fate of its own
	} else if slices.ContainsFunc(cited, func(c report.Citation) bool { return events[c.Spot] }) {
		few = maxCited
	}
	v := p.viewOf(f.Summary, cited, few)
	v.Points = p.named(f.Hop...)
	// One connection cannot show what lies in pause frames, or among many hosts.
	v.Whole = len(v.Connections) == 0 && len(v.Keys) > 0 || few == 0 && len(f.Hosts) != 2 || f.ID == rules.Straggler
	for _, host := range head(f.Hosts, 1) {
		for _, i := range byHost[host] {
			if len(f.Hosts) != 2 || slices.Contains(p.Connections[i].Hosts[:], f.Hosts[1]) {
				v.offer(i)
			}
		}
	}
	v.Whole = v.Whole || len(v.Connections) == 0
	return v
}

// hopView offers the connections that both ends of a hop saw.
func (p *Plots) hopView(hop *compare.Hop) *View {
	v := &View{Title: Text("The hop from " + hop.From + " to " + hop.To), Points: p.named(hop.From, hop.To)}
	for _, c := range p.Connections {
		ends := 0
		for _, t := range c.Tracks {
			if slices.Contains(v.Points, t.Point) {
				ends++
			}
		}
		if ends == 2 {
			v.offer(c.index)
		}
	}
	return v
}

func (p *Plots) named(names ...string) (points []int) {
	for _, name := range names {
		if at := slices.IndexFunc(p.Points, func(point *Point) bool { return point.source.Name == name }); at >= 0 {
			points = append(points, at)
		}
	}
	return points
}
