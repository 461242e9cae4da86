package collective

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/roce-pcap/roce-pcap/analyze/internal/cite"
)

const (
	// Late is the least wait of a host's own that counts. Hosts of a healthy ring differ by up to 130 us.
	Late = int64(300 * time.Microsecond)
	// Hung is the least that counts of a wait that the capture does not see end.
	Hung = int64(100 * time.Millisecond)
	// mostAhead is the most messages that a host is believed to have received and not passed on.
	mostAhead = 16
)

// Seen is an edge that leaves or reaches a host, as a capture point saw it.
type Seen struct {
	*Edge
	// Transit is how far the times of its packets at the host may lie from those at the point.
	Transit int64
}

// HostStep is a step of a host's output.
type HostStep struct {
	Step
	// Own is the time for which it held a grant and its input and was silent, and Input that for which it lacked input.
	Own, Input int64
	// Late says that one of its own waits counts.
	Late bool
}

// Waits says how long a host kept one receiver waiting.
type Waits struct {
	// Output indexes the edge.
	Output int
	Steps  []HostStep
	// Late holds the host's own waits that count, the shortest first.
	Late []int64
	// Since and Send are the frames at the ends of the longest.
	Since, Send cite.Frame
	// Unfinished is its own wait when the capture ends, if that counts. It is also in Late.
	Unfinished int64
}

// Own is the sum of the waits that count.
func (w *Waits) Own() (sum int64) {
	for _, ns := range w.Late {
		sum += ns
	}
	return sum
}

// Judge divides the waits of one host between itself and its inputs, and returns those of its worst output.
//
// If not all the host's inputs may be in view, only the start of each step is judged: in an all-reduce,
// neither a host's first grant nor its first message in a ring needs any input.
func Judge(outputs, inputs []Seen, whole bool) Waits {
	from, awaited := int64(math.MinInt64), awaitedSteps(inputs)
	for _, in := range inputs {
		from = max(from, in.from)
	}
	var worst Waits
	for i, out := range outputs {
		var ringInput Seen
		if whole && len(outputs) == 1 && len(inputs) == 1 && !out.manyQPs && !inputs[0].manyQPs {
			ringInput = inputs[0]
		}
		waits := out.judge(max(from, out.from), func(w wait) int64 {
			if !whole {
				return w.beforeJoining(awaited)
			}
			return w.to - w.from - overlap(awaited, w.from, w.to) + w.holdingInput(ringInput)
		})
		if waits.Output = i; i == 0 || waits.Own() > worst.Own() {
			worst = waits
		}
	}
	return worst
}

func (o Seen) judge(from int64, ownPart func(wait) int64) (result Waits) {
	waits, longest := o.waits, int64(0)
	for _, step := range o.steps {
		s := HostStep{Step: step}
		for ; len(waits) > 0 && waits[0].to <= step.End; waits = waits[1:] {
			w := waits[0]
			if w.from < from {
				continue
			}
			own := ownPart(w)
			s.Input += w.to - w.from - own
			own = max(own-o.Transit, 0)
			if s.Own += own; own >= Late {
				result.Late, s.Late = append(result.Late, own), true
			}
			if own > longest {
				longest, result.Since, result.Send = own, cite.Frame{ID: w.since, Time: w.from}, cite.Frame{ID: w.send, Time: w.to}
			}
		}
		if step.FirstSend != 0 && step.End >= from {
			result.Steps = append(result.Steps, s)
		}
	}
	if len(waits) > 0 && waits[0].send == 0 && waits[0].from >= from {
		result.finish(waits[0], ownPart(waits[0])-o.Transit)
	}
	slices.Sort(result.Late)
	return result
}

// finish takes the wait that was running at the end.
func (w *Waits) finish(last wait, own int64) {
	if own < Hung {
		return
	}
	if last.opening || len(w.Steps) == 0 {
		w.Steps = append(w.Steps, HostStep{Step: Step{Start: last.from, FirstSend: last.to}})
	}
	s := &w.Steps[len(w.Steps)-1]
	s.End, s.Own, s.Late = last.to, s.Own+own, true
	w.Late, w.Unfinished, w.Since, w.Send = append(w.Late, own), own, cite.Frame{ID: last.since, Time: last.from}, cite.Frame{}
}

// awaitedSteps returns the stretches in which the host had granted input that had not all come, apart and in order.
func awaitedSteps(inputs []Seen) []Step {
	var all []Step
	for _, in := range inputs {
		for _, s := range in.steps {
			all = append(all, Step{Start: s.Start - in.Transit, End: s.End + in.Transit})
		}
		if in.inHand > 0 || in.open > 0 {
			all[len(all)-1].End = math.MaxInt64
		}
	}
	slices.SortFunc(all, func(x, y Step) int { return cmp.Compare(x.Start, y.Start) })
	joined := all[:0]
	for _, s := range all {
		if last := len(joined) - 1; last >= 0 && s.Start <= joined[last].End {
			joined[last].End = max(joined[last].End, s.End)
		} else {
			joined = append(joined, s)
		}
	}
	return joined
}

// after returns the steps that end at or after a moment.
func after(steps []Step, at int64) []Step {
	i, _ := slices.BinarySearchFunc(steps, at, func(s Step, at int64) int { return cmp.Compare(s.End, at) })
	return steps[i:]
}

func overlap(steps []Step, from, to int64) (sum int64) {
	for _, s := range after(steps, from) {
		if s.Start >= to {
			break
		}
		sum += min(s.End, to) - max(s.Start, from)
	}
	return sum
}

// beforeJoining is the part of a step's first wait in which the host had not even granted anything.
func (w wait) beforeJoining(awaited []Step) int64 {
	if !w.opening || len(awaited) == 0 && !w.joined {
		return 0
	}
	if next := after(awaited, w.from-Late); len(next) > 0 {
		return max(min(next[0].Start, w.to)-w.from, 0)
	}
	return w.to - w.from
}

// holdingInput covers a ring in which every host holds a grant and waits. The cause is the one that has
// received more messages than it has sent, and then moves first. in may be zero.
func (w wait) holdingInput(in Seen) int64 {
	if in.Edge == nil {
		return 0
	}
	i, _ := slices.BinarySearchFunc(in.waits, w.to, func(other wait, at int64) int { return cmp.Compare(other.to, at) })
	if i == len(in.waits) {
		return 0
	}
	upstream := in.waits[i]
	if ahead := int64(upstream.delivered) - int64(w.delivered); ahead < 1 || ahead > mostAhead {
		return 0
	}
	return max(w.to-max(w.from, upstream.from+in.Transit), 0)
}
