package htmlview

import (
	"html/template"
	"math"
	"strings"

	"github.com/go-analyze/charts/chartdraw"
)

// Sizes are in SVG units, which are pixels when a wide chart fills the page.
const (
	wideChart   = 1040
	narrowChart = 510
	leftMargin  = 86 // room for the labels of a Y axis
	rightMargin = 28
	axisHeight  = 30
	fontPoints  = 10.5 // for measuring labels: a little above page.css, as the reader's font may be wider
)

// canvas is one SVG picture. Everything on it is styled by a CSS class, so
// that the page's dark and print styles reach into the charts.
type canvas struct{ chartdraw.Renderer }

func newCanvas(width, height int) canvas { return canvas{chartdraw.SVG(width, height)} }

func class(name string) chartdraw.Style {
	return chartdraw.Style{
		ClassName: name, StrokeWidth: 1,
		FontStyle: chartdraw.FontStyle{Font: chartdraw.GetDefaultFont(), FontSize: fontPoints},
	}
}

func (c canvas) text(className, text string, x, y int) {
	chartdraw.Draw.Text(c, text, x, y, class(className))
}

// paint ends the path that has been built.
func (c canvas) paint(className string) {
	c.SetClassName(className)
	c.FillStroke()
}

func (c canvas) line(className string, x1, y1, x2, y2 int) {
	c.MoveTo(x1, y1)
	c.LineTo(x2, y2)
	c.paint(className)
}

// svg returns the picture as markup. The library has escaped the text in it.
func (c canvas) svg() template.HTML {
	var b strings.Builder
	_ = c.Save(&b) // a Builder cannot fail
	return template.HTML(b.String())
}

// axis is a range of values, and the ones in it that get a label.
type axis struct {
	low, high float64
	ticks     []chartdraw.Tick
}

// linear labels about count round whole values in [low, high].
func linear(low, high float64, count int, label func(float64) string) axis {
	a := axis{low: low, high: max(high, low+1)}
	step := roundUp((a.high - low) / float64(count))
	for i := range count + 1 {
		if v := (math.Ceil(low/step) + float64(i)) * step; v <= a.high {
			a.ticks = append(a.ticks, chartdraw.Tick{Value: v, Label: label(v)})
		}
	}
	return a
}

// roundUp returns the least of 1, 2, 5, 10, 20 and so on that is at least v.
func roundUp(v float64) float64 {
	for power := 1.0; ; power *= 10 {
		for _, digit := range []float64{1, 2, 5} {
			if digit*power >= v {
				return digit * power
			}
		}
	}
}

// plot is a box on a canvas, with its two scales.
type plot struct {
	canvas
	box  chartdraw.Box
	x, y *chartdraw.ContinuousRange
}

// band is a box across a whole chart of that width.
func band(top, height, width int) chartdraw.Box {
	return chartdraw.Box{Top: top, Bottom: top + height, Left: leftMargin, Right: width - rightMargin, IsSet: true}
}

// plot draws the Y axis and the grid of a box. The box is placed by the caller,
// not fitted to its labels, so that plots above each other share their X axis.
func (c canvas) plot(box chartdraw.Box, x, y axis) plot {
	p := plot{
		c, box,
		&chartdraw.ContinuousRange{Min: x.low, Max: x.high, Domain: box.Width()},
		&chartdraw.ContinuousRange{Min: y.low, Max: y.high, Domain: box.Height()},
	}
	for _, tick := range x.ticks {
		at, _ := p.at(tick.Value, y.low)
		c.line("grid", at, box.Top, at, box.Bottom)
	}
	chartdraw.YAxis{
		AxisType: chartdraw.YAxisSecondary, Zero: chartdraw.GridLine{Style: chartdraw.Hidden()},
		GridMajorStyle: chartdraw.Hidden(), GridMinorStyle: chartdraw.Hidden(),
	}.Render(c, box, p.y, class("axis"), y.ticks)
	c.line("axis", box.Left, box.Bottom, box.Right, box.Bottom)
	return p
}

func (p plot) labelX(x axis) {
	chartdraw.XAxis{GridMajorStyle: chartdraw.Hidden(), GridMinorStyle: chartdraw.Hidden()}.
		Render(p, p.box, p.x, class("axis"), x.ticks)
}

func (p plot) at(x, y float64) (int, int) {
	return p.box.Left + p.x.Translate(x), p.box.Bottom - p.y.Translate(y)
}

// bar adds a column to the path. However small, one that is not empty can be seen.
func (p plot) bar(from, to, height float64) {
	if height <= 0 {
		return
	}
	left, top := p.at(from, height)
	right, _ := p.at(to, 0)
	top, right = min(top, p.box.Bottom-2), max(right, left+2)
	p.MoveTo(left, p.box.Bottom)
	p.LineTo(left, top)
	p.LineTo(right, top)
	p.LineTo(right, p.box.Bottom)
	p.Close()
}
