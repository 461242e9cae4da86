package report

import (
	"fmt"
	"slices"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/internal/human"
	"github.com/roce-pcap/roce-pcap/internal/render"
)

const (
	sparkColumns = 64
	// sparkMargin is the room that a line's label and figure take.
	sparkMargin = 40
	// A capture with fewer steps than this has no shape to show.
	minSparkSteps = 8
)

// writeTimeline draws each series that is not all zero, on one time axis.
func writeTimeline(page *render.Page, r *analyze.Result, at string) {
	t := &r.Timeline
	if len(t.Bytes) < minSparkSteps || r.Totals.RoCEFrames+r.Totals.PFCFrames+r.Totals.PauseFrames < minSparkSteps {
		return
	}
	width := min(sparkColumns, page.Width()-sparkMargin)
	if page.In(render.Browser) {
		width = len(t.Bytes)
	}
	merge := (len(t.Bytes) + width - 1) / width
	step := t.Step * int64(merge)
	page.Heading(fmt.Sprintf("Over time%s (%s, %s a column)", at, human.Duration(r.Capture.Duration), human.Duration(step)))
	draw := func(name string, series []uint64, figure func(peak, total uint64) string) {
		var columns []uint64
		var total uint64
		for steps := range slices.Chunk(series, merge) {
			var sum uint64
			for _, value := range steps {
				sum += value
			}
			columns, total = append(columns, sum), total+sum
		}
		if total > 0 {
			page.Add(render.Chart{Label: name, Values: columns, Note: figure(slices.Max(columns), total)})
		}
	}
	count := func(_, total uint64) string { return human.Number(total) }
	draw("throughput", t.Bytes, func(peak, _ uint64) string { return "highest column " + human.Rate(float64(peak)*8e9/float64(step)) })
	draw("CE", t.CE, count)
	draw("CNP", t.CNP, count)
	if t.Paused != nil {
		draw("paused", t.Paused, func(_, total uint64) string { return human.Duration(int64(total)) })
	} else {
		draw("XOFF", t.XOFF, count)
	}
	draw("NAK", t.NAK, count)
	draw("resends", t.Resends, count)
}
