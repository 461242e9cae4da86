package dcqcn

import (
	"cmp"
	"math"
	"time"

	"github.com/roce-pcap/roce-pcap/analyze/internal/cite"
	"github.com/roce-pcap/roce-pcap/internal/stats"
)

const (
	// episodeGap is the quiet that ends a run of CNPs. DCQCN's timers raise the rate well within it.
	episodeGap = int64(500 * time.Microsecond)
	// The rate before an episode is taken over up to longRunUp packets, and at least shortRunUp.
	longRunUp, shortRunUp = 128, 8
	// quietIntervals is the run-up, in the episode's mean CNP intervals, that shows the sender was not already held back.
	quietIntervals = 3
	// A rate at most slowedTo of the earlier one fell. One between the other two stayed.
	slowedTo, unchangedFrom, unchangedTo = 0.85, 0.92, 1.15
	// It takes this many CNPs and packets to say that a rate stayed. One CNP may cut by as little as a percent.
	minCNPs, minPackets = 5, 20
	// It also takes this long, since a sender may cut only once in each 50 us.
	minEpisode = int64(150 * time.Microsecond)
	// Each cut at most halves a limit that starts at the link's rate. Until the cuts could have
	// brought that below what the sender was sending, an obedient one goes on as before.
	cutPeriod, usualLink = int64(50 * time.Microsecond), 400e9
	// With no run-up, barrageCNPs that come faster than DCQCN's 55 us increase timer must
	// still bring the rate down from what it was up to CNP number earlyCNPs, unless it is
	// at its floor, where there are fewer than floorPackets packets to a CNP.
	barrageCNPs, earlyCNPs, floorPackets = 16, 6, 4
	barrageInterval                      = int64(60 * time.Microsecond)
	// A rate has recovered at recoveredTo of the earlier one.
	recoveredTo = 0.9
	// RecoveryWindow is the packets over which that is measured.
	RecoveryWindow = 16
	// episodesKept is how many episodes of each outcome a flow lists.
	episodesKept = 3
)

// Outcome is what a sender's rate did under CNPs.
type Outcome uint8

// The outcomes.
const (
	Unclear Outcome = iota
	Slowed
	Unchanged
	outcomes
)

// Episode is one run of CNPs to one sender.
type Episode struct {
	Outcome                Outcome
	DestQP                 uint32
	CNPs                   uint64
	First, Last            cite.Frame
	RateBefore, RateDuring stats.Maybe[float64] // bits per second
	Recovery               stats.Maybe[int64]
}

// Progress is how much a direction had carried at some moment.
type Progress struct {
	Time            int64
	Frames, Payload uint64
}

func rateBetween(from, to Progress) stats.Maybe[float64] {
	return stats.BitRate(to.Payload-from.Payload, to.Time-from.Time)
}

// Sender is the data that a CNP is about.
type Sender struct {
	DestQP      uint32
	Start, Last int64    // of its packets
	Sent        Progress // at the CNP
	LinkSpeed   uint64   // in bits per second; 0 if it is not known
}

// RunUp returns when the packet passed that lies so many before the sender's latest, and the payload since.
type RunUp func(packets int) (from int64, payload uint64, ok bool)

// rateWatch follows a sender's rate through one run of CNPs.
type rateWatch struct {
	Episode
	quiet               int64   // before the first CNP
	briskBefore         float64 // the higher of the rates over the whole run-up and its second half
	link                float64 // bits per second
	second, early, last Progress
	window              Progress // where the present recovery window began
	disturbed           bool
}

// Throttle takes a CNP about this direction's data. It reports whether there is a rate to recover to.
func (d *Direction) Throttle(f *Flow, at cite.Frame, sender Sender, runUp RunUp) bool {
	if d.rate == nil {
		d.rate = &rateWatch{}
	}
	w := d.rate
	if w.CNPs == 0 || at.Time-w.last.Time > episodeGap {
		quietSince := max(sender.Start, w.last.Time)
		d.CloseEpisode(f)
		*w = rateWatch{Episode: Episode{DestQP: sender.DestQP, First: at}, quiet: at.Time - quietSince}
		w.link = cmp.Or(float64(sender.LinkSpeed), usualLink)
		w.measureRunUp(sender.Last, runUp)
	}
	w.CNPs++
	w.last, w.window, w.Last, w.Recovery = sender.Sent, sender.Sent, at, stats.Maybe[int64]{}
	switch w.CNPs {
	case 2:
		w.second = w.last
	case earlyCNPs:
		w.early = w.last
	}
	return w.RateBefore.Known
}

func (w *rateWatch) measureRunUp(last int64, runUp RunUp) {
	windows := 0
	for back := longRunUp; back >= shortRunUp && windows < 2; back /= 2 {
		from, payload, ok := runUp(back)
		if !ok || from < w.First.Time-w.quiet {
			continue
		}
		rate := stats.BitRate(payload, last-from)
		if windows++; windows == 1 {
			w.RateBefore = rate
		}
		w.briskBefore = max(w.briskBefore, rate.Value)
	}
}

// Recovered reports whether the rate is back. Call it about once in each [RecoveryWindow] packets.
func (d *Direction) Recovered(now Progress) bool {
	w := d.rate
	if now.Frames-w.window.Frames < RecoveryWindow {
		return false
	}
	if rateBetween(w.window, now).Value >= recoveredTo*w.RateBefore.Value {
		w.Recovery = stats.Some(max(w.window.Time-w.last.Time, 0))
	}
	w.window = now
	return w.Recovery.Known
}

// judge returns the episode as it stands.
func (w *rateWatch) judge() Episode {
	e := w.Episode
	if e.CNPs <= 2 || w.disturbed {
		return e
	}
	e.RateDuring = rateBetween(w.second, w.last)
	duration := e.Last.Time - e.First.Time
	interval, packets := duration/int64(e.CNPs-1), w.last.Frames-w.second.Frames
	brisk, settled := w.briskBefore, w.quiet >= quietIntervals*interval && e.RateBefore.Known
	if !settled && e.CNPs >= barrageCNPs && interval <= barrageInterval && packets >= floorPackets*e.CNPs {
		e.RateBefore, e.RateDuring = rateBetween(w.second, w.early), rateBetween(w.early, w.last)
		brisk, settled = e.RateBefore.Value, true
	}
	switch during := e.RateDuring.Value; {
	case !e.RateBefore.Known || !e.RateDuring.Known || brisk == 0:
	case during <= slowedTo*e.RateBefore.Value:
		e.Outcome = Slowed
	case !settled || e.CNPs < minCNPs || packets < minPackets || duration < minEpisode:
	case math.Ldexp(brisk, int(min(duration/cutPeriod, int64(e.CNPs)))) < w.link:
	case during >= unchangedFrom*brisk && during <= unchangedTo*brisk:
		e.Outcome = Unchanged
	}
	return e
}

// CloseEpisode adds the direction's present episode, if it has one, to the flow's. It leaves the direction as it was.
func (d *Direction) CloseEpisode(f *Flow) {
	if d == nil || d.rate == nil || d.rate.CNPs == 0 {
		return
	}
	e := d.rate.judge()
	if e.Outcome == Unchanged {
		f.Unheeded += e.CNPs
	}
	if e.Outcome != Slowed {
		e.Recovery = stats.Maybe[int64]{}
	} else if e.Recovery.Known {
		f.Recovery.Add(e.Recovery.Value)
	}
	if f.Outcomes[e.Outcome]++; f.Outcomes[e.Outcome] <= episodesKept {
		f.Episodes = append(f.Episodes, e)
	}
}
