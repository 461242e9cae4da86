package report

import (
	"fmt"
	"slices"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/internal/human"
	"github.com/roce-pcap/roce-pcap/internal/render"
	"github.com/roce-pcap/roce-pcap/internal/rules"
	"github.com/roce-pcap/roce-pcap/internal/stats"
)

const (
	loopsShown  = 2
	pausesShown = 10
	// A figure is coarse when it is under coarseTicks steps of the clock.
	coarseTicks = 5
	// Pause is continuous from this duty on, and occasional below frequentDuty.
	continuousDuty, frequentDuty = 0.9, 0.05
	// spikeFactor times the usual ACK latency is a spike, and loadFactor times the usual throughput is load.
	spikeFactor, loadFactor = 2, 1.2
	// It takes this many steps of the timeline with pause, and as many without, to compare them.
	minComparedSteps = 3
)

// writeCongestion shows the loop of one point, or of a whole path. A terminal has the latter beside the hops.
func writeCongestion(page *render.Page, r *Report) {
	if r.Result != nil {
		writeLoop(page, r)
	} else if page.In(render.Browser) {
		writePathLoop(page, r)
	}
}

func writeLoop(page *render.Page, r *Report) {
	if len(r.Legs) == 0 || r.Totals.CE+r.Totals.CNP == 0 {
		return
	}
	page.Heading("Congestion loop")
	active := slices.DeleteFunc(slices.Clone(r.Legs), func(l rules.Legs) bool {
		return l.Mark.State != rules.Working && l.CNP.State != rules.Working
	})
	shown := page.RowsShown(len(active), loopsShown)
	writeLegs(page, active[:shown])
	if left := len(active) - shown; left > 0 {
		page.Paragraph(render.Plain, "  ", human.Count(left, "more direction")+" with marks or CNPs can be found in --format json or html.")
	}
	writeTiming(page, "From mark to CNP", r.Congestion.CEToCNP, r.Capture.Resolution)
	writeTiming(page, "Between one connection's CNPs", r.Congestion.CNPInterval, r.Capture.Resolution)
	if r.Totals.CE > 0 {
		page.Paragraph(render.Plain, "  ", whenMarked(&r.Timeline))
	}
}

// writeLegs gives each leg a line with its reason. A browser has many more directions, so there each gets one row.
func writeLegs(page *render.Page, directions []rules.Legs) {
	names := []string{"sender sets ECT", "switch marks CE", "CNP comes back", "sender slows"}
	table := render.Table{Columns: append([]string{"Data from -> to"}, names...)}
	for _, legs := range directions {
		row, lines := []string{legs.Name()}, []render.Block{render.Paragraph{Label: "  ", Text: "Data " + legs.Name()}}
		for i, leg := range []rules.Leg{legs.ECT, legs.Mark, legs.CNP, legs.Rate} {
			row = append(row, fmt.Sprintf("%s: %s", leg.State, leg.Why))
			lines = append(lines, render.Paragraph{Ink: legInk(leg.State), Label: fmt.Sprintf("    %-16s %-12s ", names[i], leg.State), Text: leg.Why})
		}
		if table.Rows = append(table.Rows, row); !page.In(render.Browser) {
			page.Add(lines...)
		}
	}
	if page.In(render.Browser) && len(directions) > 0 {
		page.Add(table)
	}
}

func legInk(state rules.LegState) render.Ink {
	return map[rules.LegState]render.Ink{rules.Working: render.Green, rules.Broken: render.Red}[state]
}

func writeTiming(page *render.Page, name string, d *stats.Distribution, resolution int64) {
	if d == nil {
		return
	}
	text := fmt.Sprintf("%s: least %s, median %s, 99%% within %s (%s).", name,
		human.Duration(d.Min), human.Duration(d.P50), human.Duration(d.P99), human.Count(d.Count, "sample"))
	if d.P50 < coarseTicks*resolution {
		text += fmt.Sprintf(" The timestamps, at %s, are too coarse for this figure.", human.Duration(resolution))
	}
	page.Paragraph(render.Plain, "  ", text)
}

// busyShare compares the steps in which a series is not zero with the others. It returns
// how many steps with traffic or events there are of each sort, and their mean bytes.
func busyShare(t *analyze.Timeline, series []uint64) (with, without int, bytesWith, bytesWithout float64) {
	for i, bytes := range t.Bytes {
		if series[i] > 0 {
			with++
			bytesWith += float64(bytes)
		} else if bytes > 0 {
			without++
			bytesWithout += float64(bytes)
		}
	}
	return with, without, bytesWith / float64(max(with, 1)), bytesWithout / float64(max(without, 1))
}

func whenMarked(t *analyze.Timeline) string {
	with, without, busy, quiet := busyShare(t, t.CE)
	share := human.Percent(with, with+without)
	switch {
	case float64(with) >= continuousDuty*float64(with+without):
		return "Marks come all the time: the queue never drains, or its threshold is too low."
	case busy >= loadFactor*quiet:
		return fmt.Sprintf("Marks come under load, for %s of the time.", share)
	}
	return fmt.Sprintf("Marks come in bursts, for %s of the time, and do not follow the load seen here.", share)
}

func writePauses(page *render.Page, r *analyze.Result, at string) {
	all := slices.Concat(r.GlobalPause, r.PFC)
	if len(all) == 0 {
		return
	}
	slices.SortStableFunc(all, func(a, b analyze.Pause) int { return int(int64(b.Quanta - a.Quanta)) })
	rows := make([][]string, page.RowsShown(len(all), pausesShown))
	for i := range rows {
		p := &all[i]
		priority := "all"
		if p.Priority.Known {
			priority = fmt.Sprint(p.Priority.Value)
		}
		rows[i] = []string{
			p.Sender(), priority, human.Number(p.XOFF), human.Number(p.XON), human.Number(p.Quanta),
			p.Paused.Text(human.Duration), p.Longest.Text(human.Duration),
			p.Duty.Text(func(duty float64) string { return human.Percent(int(duty*1e6), 1e6) }), p.Duty.Text(pausePattern),
		}
	}
	page.Heading(worstOf("Pause"+at, len(rows), uint64(len(all))))
	page.Table([]string{"Sent by", ">Priority", ">XOFF", ">XON", ">Quanta asked", ">Paused", ">Longest", ">Duty", "Pattern"}, rows)
	if !r.Capture.LinkSpeed.Known {
		page.Paragraph(render.Plain, "  ", "A quantum is 512 bit times, and the capture does not record the link's speed. Give --link-speed to get times.")
	}
	if slices.ContainsFunc(all, func(p analyze.Pause) bool { return p.XOFF > 0 && !p.Ignored.Known }) && r.Totals.RoCEFrames > 0 {
		page.Paragraph(render.Plain, "  ", "Whether every pause was obeyed cannot be told: the frames' addresses do not show which crossed the paused link.")
	}
	if effect := pauseEffect(r); effect != "" {
		page.Paragraph(render.Plain, "  ", effect)
	}
}

func pausePattern(duty float64) string {
	switch {
	case duty >= continuousDuty:
		return "continuous"
	case duty >= frequentDuty:
		return "frequent"
	}
	return "occasional"
}

// pauseEffect says whether pauses line up with stalls and with spikes of ACK latency.
func pauseEffect(r *analyze.Result) string {
	effect, t := "", &r.Timeline
	// A step counts as paused if a pause took half of it. Shorter pauses hide in the average.
	paused := make([]uint64, len(t.Bytes))
	for i, ns := range t.Paused {
		paused[i] = 2 * ns / uint64(t.Step)
	}
	if with, without, during, outside := busyShare(t, paused); with >= minComparedSteps && without >= minComparedSteps {
		rate := func(bytes float64) string { return human.Rate(bytes * 8e9 / float64(t.Step)) }
		verb := "do not line up"
		if during*spikeFactor <= outside {
			verb = "line up"
		}
		effect = fmt.Sprintf("Pauses %s with stalls: %s around them, %s otherwise. ", verb, rate(during), rate(outside))
	}
	if across, outside := r.Congestion.LatencyPaused, r.Congestion.LatencyUnpaused; across.Count > 0 && outside.Count > 0 {
		verb := "do not raise"
		if across.Mean() >= spikeFactor*outside.Mean() {
			verb = "raise"
		}
		effect += fmt.Sprintf("Pauses %s the ACK latency seen from here: %s across a pause, %s otherwise.", verb, human.Duration(across.Mean()), human.Duration(outside.Mean()))
	}
	return effect
}
