package runs

import (
	"fmt"
	"math"
	"time"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/analyze/stats"
	"github.com/roce-pcap/roce-pcap/internal/human"
)

// What counts as a change. Runs of a healthy job differ by less.
const (
	goodputKept              = 0.8
	waitTimes, waitFloor     = 2, int64(20 * time.Microsecond)
	eventTimes, fewestEvents = 3, 3 // for losses and marks
	pauseShift, stateShift   = 0.1, 0.15
)

// Measure is one thing that is compared, over all pairs.
type Measure struct {
	// Name is goodput, ACK time, account of time, markings, MTU, loss, congestion marks, pause or, where there is storage, command latency.
	Name string `json:"name"`
	// Compared counts the pairs for which both runs show it.
	Compared int `json:"compared"`
	// Changed counts those for which it differs clearly.
	Changed int `json:"changed"`
	// Worse counts those of them for which that is a change for the worse.
	Worse int `json:"worse"`
	// Pair is the one for which it worsened, or else changed, most.
	Pair analyze.Route `json:"pair,omitzero"`
	// Good is that pair's value in the first run, in words.
	Good string `json:"good"`
	// Bad is its value in the second.
	Bad string `json:"bad"`
}

// change is what one measure makes of one pair.
type change struct {
	known, changed, worse bool
	size                  float64 // ranks the pairs
	good, bad             string
}

func (c change) rank() float64 {
	const step = 1e12 // above any size
	switch {
	case c.worse:
		return 2*step + c.size
	case c.changed:
		return step + c.size
	}
	return c.size
}

type measure struct {
	name    string
	compare func(good, bad *Figures) change
}

func measures() []measure {
	return []measure{
		{"goodput", compareGoodput}, {"ACK time", compareACKs}, {"account of time", compareAccounts}, {"markings", compareMarkings},
		{"MTU", compareMTUs}, {"loss", compareLosses}, {"congestion marks", compareMarks}, {"pause", comparePause},
	}
}

func (m measure) over(pairs []Pair) Measure {
	row, most := Measure{Name: m.name}, change{}
	for _, p := range pairs {
		c := m.compare(p.Good, p.Bad)
		if !c.known {
			continue
		}
		if row.Compared++; row.Compared == 1 || c.rank() > most.rank() {
			most, row.Pair, row.Good, row.Bad = c, p.Route, c.good, c.bad
		}
		if c.changed {
			row.Changed++
		}
		if c.worse {
			row.Worse++
		}
	}
	return row
}

// times is how many times the larger of two values is the smaller.
func times(a, b float64) float64 { return min(max(a, b)/max(min(a, b), 1e-9), 1e9) }

func compareGoodput(good, bad *Figures) change {
	g, b := good.Goodput.Value, bad.Goodput.Value
	changed := times(g, b) >= 1/goodputKept
	return change{good.Goodput.Known && bad.Goodput.Known, changed, changed && b < g, times(g, b), human.Rate(g), human.Rate(b)}
}

func compareACKs(good, bad *Figures) change     { return compareWaits(good.ACK, bad.ACK) }
func compareCommands(good, bad *Figures) change { return compareWaits(good.Command, bad.Command) }

func compareWaits(good, bad stats.Maybe[int64]) change {
	g, b := good.Value, bad.Value
	size := times(float64(g), float64(b))
	changed := size >= waitTimes && max(g-b, b-g) >= waitFloor
	return change{good.Known && bad.Known, changed, changed && b > g, size, human.Duration(g), human.Duration(b)}
}

// compareAccounts names the state that grew most.
func compareAccounts(good, bad *Figures) change {
	grown, by := analyze.StateLink, math.Inf(-1)
	for _, state := range analyze.States() {
		if shift := bad.Time[state] - good.Time[state] + bad.Time[state]/1000; shift > by {
			grown, by = state, shift
		}
	}
	text := func(f *Figures) string { return percent(f.Time[grown]) + " " + string(grown) }
	return change{known: good.Time != nil && bad.Time != nil, changed: by >= stateShift, size: by, good: text(good), bad: text(bad)}
}

func percent(share float64) string { return fmt.Sprintf("%.0f%%", 100*share) }

func compareMarkings(good, bad *Figures) change {
	return change{known: good.Markings != "" && bad.Markings != "", changed: good.Markings != bad.Markings, good: good.Markings, bad: bad.Markings}
}

func compareMTUs(good, bad *Figures) change {
	return change{known: good.MTU.Known && bad.MTU.Known, changed: good.MTU != bad.MTU, good: fmt.Sprint(good.MTU.Value), bad: fmt.Sprint(bad.MTU.Value)}
}

func compareLosses(good, bad *Figures) change {
	return compareEvents(good.Losses, bad.Losses, good.Frames, bad.Frames)
}

// compareMarks counts CNPs where the point lies before the switch that marks. Marks are no fault.
func compareMarks(good, bad *Figures) change {
	c := compareEvents(max(good.CE, good.CNPs), max(bad.CE, bad.CNPs), good.Frames, bad.Frames)
	c.worse = false
	return c
}

// compareEvents compares their rates. A run with none is taken to have had half of one, since it may have been short.
func compareEvents(good, bad, goodFrames, badFrames uint64) change {
	rate := func(events, frames uint64) float64 { return max(float64(events), 0.5) / float64(max(frames, 1)) }
	text := func(events, frames uint64) string {
		if events == 0 {
			return "none"
		}
		return human.Number(events) + " in " + human.Count(frames, "frame")
	}
	g, b := rate(good, goodFrames), rate(bad, badFrames)
	worse := b >= eventTimes*g && bad >= fewestEvents
	changed := worse || g >= eventTimes*b && good >= fewestEvents
	return change{goodFrames > 0 && badFrames > 0, changed, worse, float64(good + bad), text(good, goodFrames), text(bad, badFrames)}
}

func comparePause(good, bad *Figures) change {
	shift := bad.Paused.Value - good.Paused.Value
	return change{good.Paused.Known && bad.Paused.Known, math.Abs(shift) >= pauseShift, shift >= pauseShift, math.Abs(shift), percent(good.Paused.Value), percent(bad.Paused.Value)}
}
