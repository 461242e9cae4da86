package htmlview

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/go-analyze/charts/chartdraw"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/decode/bth"
	"github.com/roce-pcap/roce-pcap/internal/human"
	"github.com/roce-pcap/roce-pcap/internal/report"
)

const (
	traceTop    = 62 // room for the legend and the numbers of the key frames
	traceHeight = 230
	badgeRadius = 9
)

// marker is how one kind of packet is drawn. Shapes differ as well as colours.
type marker struct {
	name, class string
	strokes     [][][2]int // polylines around the packet's place
}

func markers() [report.TraceKinds]marker {
	return [...]marker{
		report.TraceData:        {"data", "solid data", [][][2]int{{{-2, -2}, {2, -2}, {2, 2}, {-2, 2}, {-2, -2}}}},
		report.TraceReadRequest: {"READ request", "open cnp", [][][2]int{{{-4, -4}, {4, -4}, {4, 4}, {-4, 4}, {-4, -4}}}},
		report.TraceACK:         {"ACK", "open ack", [][][2]int{{{-4, 0}, {4, 0}}, {{0, -4}, {0, 4}}}},
		report.TraceLate:        {"late", "solid ce", [][][2]int{{{0, -6}, {6, 0}, {0, 6}, {-6, 0}, {0, -6}}}},
		report.TraceResend:      {"resend", "open resend", [][][2]int{{{0, -4}, {4, 3}, {-4, 3}, {0, -4}}}},
		report.TraceNAK:         {"NAK", "open heavy nak", [][][2]int{{{-6, -6}, {6, 6}}, {{-6, 6}, {6, -6}}}},
	}
}

func (m marker) add(c canvas, x, y int) {
	for _, stroke := range m.strokes {
		c.MoveTo(x+stroke[0][0], y+stroke[0][1])
		for _, to := range stroke[1:] {
			c.LineTo(x+to[0], y+to[1])
		}
	}
}

// traceFigure plots PSN against time, as tcptrace does for TCP.
func traceFigure(t report.Trace) figure {
	packets := slices.Clone(t.Packets)
	slices.SortStableFunc(packets, func(a, b report.TracePacket) int { return cmp.Compare(a.Time, b.Time) })
	// The axis runs on past a wrap, and only its labels start again.
	base := packets[0].PSN
	height := func(p report.TracePacket) float64 { return float64(int(base) + p.PSN.Sub(base)) }
	low, high := float64(base), float64(base)
	for _, packet := range packets {
		low, high = min(low, height(packet)), max(high, height(packet))
	}
	pad := 1 + (high-low)/25
	y := linear(low-pad, high+pad, 8, func(v float64) string { return strconv.Itoa(int(bth.PSN(0).Add(int(v)))) })

	c := newCanvas(wideChart, traceTop+traceHeight+axisHeight)
	c.text("title end", "PSN", leftMargin-10, traceTop-12)
	panels := drawPanels(c, packets, y)
	place := func(packet report.TracePacket) (int, int) {
		p := panels[0]
		if last := panels[len(panels)-1]; packet.Time >= last.start {
			p = last
		}
		return p.at(float64(packet.Time-p.start), height(packet))
	}
	keys := drawKeyFrames(c, packets, place)
	drawPackets(c, packets, place)
	return figure{Title: traceTitle(t), Caption: traceCaption(t), Picture: c.svg(), Keys: keys}
}

// panel is a stretch of a trace, with a time axis of its own.
type panel struct {
	plot
	start int64
}

// drawPanels draws the axes. A silence that would flatten all else, as before a
// timeout, is cut out, and what follows it gets a second panel.
func drawPanels(c canvas, packets []report.TracePacket, y axis) []panel {
	const breakWidth = 120
	draw := func(box chartdraw.Box, packets []report.TracePacket, ticks int) panel {
		span := float64(packets[len(packets)-1].Time - packets[0].Time)
		x := linear(-span/50, span+span/50, ticks, duration)
		p := c.plot(box, x, y)
		p.labelX(x)
		return panel{p, packets[0].Time}
	}
	resumes, silence := 0, int64(0)
	for i := 1; i < len(packets); i++ {
		if gap := packets[i].Time - packets[i-1].Time; gap > silence {
			resumes, silence = i, gap
		}
	}
	left := band(traceTop, traceHeight, wideChart)
	if rest := packets[len(packets)-1].Time - packets[0].Time - silence; silence <= 4*rest || rest == 0 {
		return []panel{draw(left, packets, 10)}
	}
	right, middle := left, (left.Left+left.Right)/2
	left.Right, right.Left = middle-breakWidth/2, middle+breakWidth/2
	c.text("title middle", human.Duration(silence), middle, traceTop+traceHeight/2)
	c.text("label middle", "of silence", middle, traceTop+traceHeight/2+16)
	first := draw(left, packets[:resumes], 5)
	y.ticks = nil
	return []panel{first, draw(right, packets[resumes:], 5)}
}

// drawPackets draws the marks, and a legend of the kinds that occur.
func drawPackets(c canvas, packets []report.TracePacket, place func(report.TracePacket) (int, int)) {
	legend := leftMargin + 8
	for kind, m := range markers() {
		drawn := map[[2]int]bool{}
		for _, packet := range packets {
			if x, y := place(packet); int(packet.Kind) == kind && !drawn[[2]int{x, y}] {
				drawn[[2]int{x, y}] = true
				m.add(c, x, y)
			}
		}
		if len(drawn) == 0 {
			continue
		}
		m.add(c, legend, 12)
		c.paint(m.class)
		c.text("label", m.name, legend+12, 16)
		legend += 44 + 7*len(m.name)
	}
}

// drawKeyFrames numbers the frames that prove the fault, and returns what each shows.
func drawKeyFrames(c canvas, packets []report.TracePacket, place func(report.TracePacket) (int, int)) []string {
	const badgeY, pitch = traceTop - 18, 2*badgeRadius + 4
	keys := slices.DeleteFunc(slices.Clone(packets), func(p report.TracePacket) bool { return p.Note == "" })
	var notes []string
	badgeX := 0
	for i, key := range keys {
		x, y := place(key)
		badgeX = min(max(x, badgeX+pitch), wideChart-pitch*(len(keys)-i))
		c.line("leader", badgeX, badgeY+badgeRadius, x, y)
		c.Circle(badgeRadius, badgeX, badgeY)
		c.paint("badge")
		c.text("title middle", strconv.Itoa(i+1), badgeX, badgeY+4)
		notes = append(notes, fmt.Sprintf("Frame %d, PSN %d: %s", key.Frame, key.PSN, key.Note))
	}
	return notes
}

func traceTitle(t report.Trace) string {
	title := fmt.Sprintf("%s, QP %#x", t.Name(), t.DestQP)
	if t.Event != nil {
		title += fmt.Sprintf(": %s at PSN %d", t.Event.Kind, t.Event.PSN)
	}
	return title + atPoint(t.Point)
}

func traceCaption(t report.Trace) string {
	e := t.Event
	if e == nil {
		return ""
	}
	var facts []string
	if e.Kind == analyze.Loss && e.Side != "" {
		facts = append(facts, fmt.Sprintf("%s lost %s this point", human.Count(e.Packets, "packet"), e.Side))
	}
	if e.ToNAK.Known {
		facts = append(facts, "NAK or retry after "+human.Duration(e.ToNAK.Value))
	}
	if e.Wait.Known {
		facts = append(facts, "a wait of "+human.Duration(e.Wait.Value))
	}
	facts = append(facts, human.Count(e.Resent, "packet")+" resent")
	if e.ToRecover.Known {
		facts = append(facts, "recovered in "+human.Duration(e.ToRecover.Value))
	}
	return "This event: " + strings.Join(facts, "; ") + "."
}

func atPoint(name string) string {
	if name == "" {
		return ""
	}
	return ", at " + name
}
