package analyze

import (
	"time"

	"github.com/roce-pcap/roce-pcap/decode"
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
	// With no run-up, barrageCNPs that come faster than DCQCN's 55 us increase timer must
	// still bring the rate down from what it was up to CNP number earlyCNPs, unless it is
	// at its floor, where there are fewer than floorPackets packets to a CNP.
	barrageCNPs, earlyCNPs, floorPackets = 16, 6, 4
	barrageInterval                      = int64(60 * time.Microsecond)
	// A rate has recovered at recoveredTo of the earlier one, over recoveryWindow packets.
	recoveredTo    = 0.9
	recoveryWindow = 16
	// episodesKept is how many episodes of each outcome a flow lists.
	episodesKept = 3
)

// progress is how much a half had carried at some moment.
type progress struct {
	time            int64
	frames, payload uint64
}

func (h *half) progress(at int64) progress { return progress{at, h.frames, h.payload} }

func rateBetween(from, to progress) stats.Maybe[float64] {
	return bitRate(to.payload-from.payload, to.time-from.time)
}

func bitRate(bytes uint64, ns int64) stats.Maybe[float64] {
	if ns <= 0 {
		return stats.Maybe[float64]{}
	}
	return stats.Some(float64(bytes) * 8e9 / float64(ns))
}

// rateWatch follows a sender's rate through one run of CNPs.
type rateWatch struct {
	Episode
	quiet               int64   // before the first CNP
	briskBefore         float64 // the higher of the rates over the whole run-up and its second half
	second, early, last progress
	window              progress // where the present recovery window began
	disturbed           bool     // by loss, which slows a sender for other reasons
}

// watchRate takes a CNP for the sender's data.
func (a *Analyzer) watchRate(sender *half, p *decode.Packet) {
	w := &sender.loop.rate
	if w.CNPs == 0 || p.Time-w.last.time > episodeGap {
		quietSince := max(sender.start, w.last.time)
		sender.closeEpisode(sender.flow.congested())
		*w = rateWatch{Episode: Episode{DestQP: sender.qp, Start: p.Time, FirstCNP: refOf(p.Frame)}, quiet: p.Time - quietSince}
		a.measureRunUp(sender, w)
	}
	w.CNPs++
	sender.recovering = w.RateBefore.Known
	w.last = sender.progress(p.Time)
	w.window, w.LastCNP, w.Recovery = w.last, refOf(p.Frame), stats.Maybe[int64]{}
	switch w.CNPs {
	case 2:
		w.second = w.last
	case earlyCNPs:
		w.early = w.last
	}
}

func (a *Analyzer) measureRunUp(sender *half, w *rateWatch) {
	windows := 0
	for back := longRunUp; back >= shortRunUp && windows < 2; back /= 2 {
		from, payload, ok := a.runUp(sender, back)
		if !ok || from < w.Start-w.quiet {
			continue
		}
		rate := bitRate(payload, sender.last-from)
		if windows++; windows == 1 {
			w.RateBefore = rate
		}
		w.briskBefore = max(w.briskBefore, rate.Value)
	}
}

func (h *half) isDueForRecoveryCheck() bool {
	return h.frames%recoveryWindow|one(!h.recovering) == 0 // one branch, which is seldom taken
}

func (h *half) checkRecovery(at int64) {
	w := &h.loop.rate
	if h.frames-w.window.frames < recoveryWindow {
		return
	}
	now := h.progress(at)
	if rateBetween(w.window, now).Value >= recoveredTo*w.RateBefore.Value {
		w.Recovery, h.recovering = stats.Some(max(w.window.time-w.last.time, 0)), false
	}
	w.window = now
}

// judge returns the episode as it stands.
func (w *rateWatch) judge() Episode {
	e := w.Episode
	e.Duration, e.Outcome = w.last.time-e.Start, Unclear
	if e.CNPs <= 2 || w.disturbed {
		return e
	}
	e.RateDuring = rateBetween(w.second, w.last)
	interval, packets := e.Duration/int64(e.CNPs-1), w.last.frames-w.second.frames
	brisk, settled := w.briskBefore, w.quiet >= quietIntervals*interval && e.RateBefore.Known
	if !settled && e.CNPs >= barrageCNPs && interval <= barrageInterval && packets >= floorPackets*e.CNPs {
		e.RateBefore, e.RateDuring = rateBetween(w.second, w.early), rateBetween(w.early, w.last)
		brisk, settled = e.RateBefore.Value, true
	}
	switch during := e.RateDuring.Value; {
	case !e.RateBefore.Known || !e.RateDuring.Known || brisk == 0:
	case during <= slowedTo*e.RateBefore.Value:
		e.Outcome = Slowed
	case !settled || e.CNPs < minCNPs || packets < minPackets || e.Duration < minEpisode:
	case during >= unchangedFrom*brisk && during <= unchangedTo*brisk:
		e.Outcome = Unchanged
	}
	return e
}

// closeEpisode adds the half's present episode, if it has one, to a flow's.
func (h *half) closeEpisode(to *flowLoop) {
	if h.loop == nil || h.loop.rate.CNPs == 0 {
		return
	}
	e := h.loop.rate.judge()
	count := &to.Unclear
	switch e.Outcome {
	case Slowed:
		count = &to.Slowed
		addKnown(&to.Recovery, e.Recovery)
	case Unchanged:
		count = &to.Unchanged
		to.Unheeded += e.CNPs
	}
	if e.Outcome != Slowed {
		e.Recovery = stats.Maybe[int64]{}
	}
	if *count++; *count <= episodesKept {
		to.Episodes = append(to.Episodes, e)
	}
}
