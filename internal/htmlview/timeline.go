package htmlview

import (
	"fmt"
	"math"
	"slices"

	"github.com/go-analyze/charts/chartdraw"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/internal/human"
	"github.com/roce-pcap/roce-pcap/internal/stats"
)

const (
	laneTitle  = 26
	laneHeight = 48
)

// lane is one series of a timeline.
type lane struct {
	name, class string
	counts      []uint64
	// scale turns a count into the unit of the axis, which label writes.
	scale float64
	label func(float64) string
	total func(uint64) string
}

func wholeNumber(v float64) string { return human.Number(int64(v)) }

func duration(v float64) string {
	if v == 0 {
		return "0"
	}
	return human.Duration(int64(v))
}

func lanesOf(t analyze.Timeline) []lane {
	counted := func(name, class string, counts []uint64) lane {
		return lane{name, class, counts, 1, wholeNumber, human.Number[uint64]}
	}
	lanes := []lane{
		{"Throughput", "data", t.Bytes, 8e9 / float64(t.Step), human.Rate, func(n uint64) string { return human.Bytes(n) + " in all" }},
		counted("CE marks", "ce", t.CE), counted("CNPs", "cnp", t.CNP),
		counted("NAKs", "nak", t.NAK), counted("Resends", "resend", t.Resends),
		counted("Pause frames (XOFF)", "pause", t.XOFF),
	}
	if sum(t.Paused) > 0 {
		lanes = append(lanes, lane{"Time paused", "pause", t.Paused, 1, duration, func(ns uint64) string { return duration(float64(ns)) }})
	}
	return lanes
}

func sum(counts []uint64) (total uint64) {
	for _, n := range counts {
		total += n
	}
	return total
}

// timelineFigure stacks the series on one time axis. An empty series keeps its
// title, since "no CNPs" beside many marks is a finding in itself.
func timelineFigure(t analyze.Timeline) (figure, bool) {
	if len(t.Bytes) == 0 || t.Step <= 0 {
		return figure{}, false
	}
	lanes, height := lanesOf(t), axisHeight
	for _, l := range lanes {
		height += laneTitle + l.height()
	}
	step := float64(t.Step)
	c, x := newCanvas(wideChart, height), linear(0, step*float64(len(t.Bytes)), 10, duration)
	var p plot
	top := 0
	for _, l := range lanes {
		top += laneTitle
		p = l.draw(c, top, x, step)
		top += l.height()
	}
	p.labelX(x)
	return figure{
		Caption: fmt.Sprintf("Time since the start of the capture. Each bar covers %s.", human.Duration(t.Step)),
		Picture: c.svg(),
	}, true
}

func (l lane) height() int {
	if sum(l.counts) == 0 {
		return 0
	}
	return laneHeight
}

func (l lane) draw(c canvas, top int, x axis, step float64) plot {
	total := sum(l.counts)
	if total == 0 {
		c.text("quiet", l.name+": none seen", leftMargin, top-6)
		return c.plot(band(top, 0, wideChart), x, axis{high: 1})
	}
	c.text("title", l.name+": "+l.total(total), leftMargin, top-6)
	peak := float64(slices.Max(l.counts)) * l.scale
	p := c.plot(band(top, laneHeight, wideChart), x, axis{high: peak, ticks: []chartdraw.Tick{{Label: "0"}, {Value: peak, Label: l.label(peak)}}})
	for i, n := range l.counts {
		p.bar(float64(i)*step, float64(i+1)*step, float64(n)*l.scale)
	}
	p.paint("bars " + l.class)
	return p
}

// distributionFigure draws durations on a logarithmic axis.
func distributionFigure(title string, d *stats.Distribution) (figure, bool) {
	if d == nil || len(d.Buckets) == 0 {
		return figure{}, false
	}
	const top, height = 12, 120
	log := func(ns int64) float64 { return math.Log10(float64(max(ns, 1))) }
	x := axis{low: math.Floor(log(d.Buckets[0].From))}
	x.high = max(math.Ceil(log(d.Buckets[len(d.Buckets)-1].To)), x.low+1)
	for power := x.low; power <= x.high; power += math.Ceil((x.high - x.low) / 7) {
		for _, digit := range []float64{1, 2, 5} {
			if digit == 1 || x.high-x.low <= 2 && power < x.high {
				x.ticks = append(x.ticks, chartdraw.Tick{Value: power + math.Log10(digit), Label: duration(digit * math.Pow(10, power))})
			}
		}
	}
	var peak uint64
	for _, b := range d.Buckets {
		peak = max(peak, b.Count)
	}
	c := newCanvas(narrowChart, top+height+axisHeight)
	p := c.plot(band(top, height, narrowChart), x, linear(0, float64(peak), 4, wholeNumber))
	for _, b := range d.Buckets {
		p.bar(log(b.From), log(b.To), float64(b.Count))
	}
	p.paint("bars apart data")
	p.labelX(x)
	return figure{
		Title: title, Narrow: true, Picture: c.svg(),
		Caption: fmt.Sprintf("%s: min %s, median %s, p99 %s, max %s.", human.Count(d.Count, "sample"),
			human.Duration(d.Min), human.Duration(d.P50), human.Duration(d.P99), human.Duration(d.Max)),
	}, true
}
