package finding

import (
	"cmp"
	"slices"

	"github.com/roce-pcap/roce-pcap/internal/human"
)

// toleratedShare is how much of a stage's input may go unjudged under a clean verdict: captures start and end raggedly.
const toleratedShare = 0.05

// Effect says what an omission does to the verdict.
type Effect string

// The effects. An omission that names none blocks.
const (
	// Blocks rules a clean verdict out, however little it is.
	Blocks Effect = "blocks"
	// Counts rules it out once such omissions pass the tolerated share together.
	Counts Effect = "counts"
	// Harmless is for what needs no judging: other protocols, mirror copies, and what the user did not select.
	Harmless Effect = "harmless"
)

// Omission is a part of the input that a stage did not judge.
type Omission struct {
	// Reason is a fixed word for scripts, such as "clipped".
	Reason string `json:"reason"`
	// Count is how many of the units read it takes in. It is 0 for what was never read, or has no such size.
	Count  uint64 `json:"count"`
	Effect Effect `json:"effect"`
	// Why completes "No fault found, but ...", with no full stop.
	Why string `json:"why"`
	// Share is its size from 0 to 1, where Count does not give that. It picks the gap that the headline names.
	Share float64 `json:"-"`
}

// Account is what one stage did with one input. Whatever it read and neither
// judged nor named as left out counts against a clean verdict, as does an empty account.
type Account struct {
	Stage string `json:"stage"`
	Input string `json:"input,omitempty"`
	// Unit is what is counted, in the singular: frame, counter, line.
	Unit    string     `json:"unit"`
	Read    uint64     `json:"read"`
	Judged  uint64     `json:"judged"`
	LeftOut []Omission `json:"left_out"`
}

// Omit records that count units were left out, if there were any.
func (a *Account) Omit(reason string, count uint64, effect Effect, why string) {
	if count > 0 {
		a.LeftOut = append(a.LeftOut, Omission{Reason: reason, Count: count, Effect: effect, Why: why})
	}
}

// Block records a gap that has no size in the account's units.
func (a *Account) Block(reason, why string) {
	a.LeftOut = append(a.LeftOut, Omission{Reason: reason, Effect: Blocks, Why: why})
}

// balance names what the stage did not, and returns the omissions that rule a clean verdict out.
func (a *Account) balance() (gaps []Omission) {
	a.LeftOut = append([]Omission{}, a.LeftOut...)
	named, relevant := a.Judged, a.Read
	for _, o := range a.LeftOut {
		if named += o.Count; o.Effect == Harmless {
			relevant -= min(o.Count, relevant)
		}
	}
	if named < a.Read {
		a.Omit("unaccounted", a.Read-named, Counts, human.Count(a.Read-named, a.Unit)+" went unjudged")
	}
	var tolerated []Omission
	var share float64
	for i := range a.LeftOut {
		o := &a.LeftOut[i]
		if o.Effect = cmp.Or(o.Effect, Blocks); o.Count > 0 {
			o.Share = cmp.Or(o.Share, float64(o.Count)/float64(max(relevant, o.Count)))
		}
		switch o.Share = cmp.Or(o.Share, 1); o.Effect {
		case Blocks:
			gaps = append(gaps, *o)
		case Counts:
			tolerated, share = append(tolerated, *o), share+o.Share
		case Harmless:
		}
	}
	if share > toleratedShare {
		gaps = append(gaps, tolerated...)
	}
	if len(gaps) == 0 && a.Judged == 0 {
		a.Block("nothing-judged", "nothing in "+cmp.Or(a.Input, "the input")+" could be judged")
		gaps = a.LeftOut[len(a.LeftOut)-1:]
	}
	return gaps
}

// Coverage says what was read, judged and left out, and why.
type Coverage struct {
	// Complete says that the input could have shown a fault, so that finding none is an all-clear.
	Complete bool      `json:"complete"`
	Stages   []Account `json:"stages"`
	// Gaps are the omissions that keep it from being complete, the largest first.
	Gaps []Omission `json:"-"`
}

// CoverageOf balances the accounts. With none, nothing is covered.
func CoverageOf(accounts []Account) Coverage {
	c := Coverage{Stages: append([]Account{}, accounts...)}
	for i := range c.Stages {
		c.Gaps = append(c.Gaps, c.Stages[i].balance()...)
	}
	if len(accounts) == 0 {
		c.Gaps = []Omission{{Reason: "nothing-judged", Effect: Blocks, Why: "nothing was read"}}
	}
	slices.SortStableFunc(c.Gaps, func(a, b Omission) int { return cmp.Compare(b.Share, a.Share) })
	c.Complete = len(c.Gaps) == 0
	return c
}
