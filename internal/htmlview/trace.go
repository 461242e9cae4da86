package htmlview

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/roce-pcap/roce-pcap/analyze"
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
	// PSNs are plotted as distances from the first, so a wrap leaves no mark.
	base, start := t.Packets[0].PSN, t.Packets[0].Time
	var low, high int
	end := start
	for _, packet := range t.Packets {
		low, high = min(low, packet.PSN.Sub(base)), max(high, packet.PSN.Sub(base))
		start, end = min(start, packet.Time), max(end, packet.Time)
	}
	span, pad := float64(end-start), 1+float64(high-low)/25
	x := linear(-span/60, span+span/60, 10, duration)
	y := linear(float64(low)-pad, float64(high)+pad, 6, func(v float64) string { return strconv.Itoa(int(base.Add(int(v)))) })

	c := newCanvas(wideChart, traceTop+traceHeight+axisHeight)
	p := c.plot(traceTop, traceHeight, wideChart, x, y)
	p.labelX(x)
	c.text("title end", "PSN", leftMargin-10, traceTop-12)
	place := func(packet report.TracePacket) (int, int) {
		return p.at(float64(packet.Time-start), float64(packet.PSN.Sub(base)))
	}
	keys := drawKeyFrames(c, t.Packets, place)
	drawPackets(c, t.Packets, place)
	return figure{Title: traceTitle(t), Caption: traceCaption(t), Picture: c.svg(), Keys: keys}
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
		return "Time runs from the first packet shown."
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
	return "This event: " + strings.Join(facts, "; ") + ". Time runs from the first packet shown."
}

func atPoint(name string) string {
	if name == "" {
		return ""
	}
	return ", at " + name
}
