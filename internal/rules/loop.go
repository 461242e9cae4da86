package rules

import (
	"fmt"
	"slices"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/decode/bth"
	"github.com/roce-pcap/roce-pcap/internal/human"
)

const (
	// minMarks is the fewest marks whose CNPs a capture is unlikely to have missed altogether.
	minMarks = 3
	// A sender ignores CNPs if its rate stayed in more than ignoredRatio times as many episodes as it
	// fell, and those hold half of its CNPs.
	ignoredRatio = 2
	// maxLegs bounds the flows whose loop is listed.
	maxLegs = 100
)

// Loop follows the data of the flows, the most marked first, through the congestion loop.
func Loop(r *analyze.Result) []Legs {
	var flows []*analyze.Flow
	for i := range r.Flows {
		if r.Flows[i].Loop != nil {
			flows = append(flows, &r.Flows[i])
		}
	}
	slices.SortStableFunc(flows, func(a, b *analyze.Flow) int {
		return int(int64(b.Loop.Marked + b.Loop.CNPs - a.Loop.Marked - a.Loop.CNPs))
	})
	var legs []Legs
	for _, f := range flows[:min(len(flows), maxLegs)] {
		legs = append(legs, Legs{Route: f.Route, ECT: ectLeg(f.Loop), Mark: markLeg(f), CNP: cnpLeg(f), Rate: rateLeg(f.Loop)})
	}
	return legs
}

func ectLeg(l *analyze.Loop) Leg {
	switch {
	case l.Data == 0:
		return Leg{NotVisible, "the data is not in the capture"}
	case l.NotECT > 0:
		return Leg{Broken, human.Percent(l.NotECT, l.Data) + " of the data is Not-ECT, which a switch can only drop"}
	}
	return Leg{Working, "all the data is ECN-capable"}
}

func markLeg(f *analyze.Flow) Leg {
	l := f.Loop
	switch {
	case l.Marked > 0:
		return Leg{Working, fmt.Sprintf("%s marked (%s), on %s of %s", human.Count(l.Marked, "packet"),
			human.Percent(l.Marked, l.Data), human.Number(l.MarkedQPs), human.Count(max(f.QueuePairs, l.MarkedQPs), "connection"))}
	case l.CNPs > l.BesideNAK:
		return Leg{NotVisible, "CNPs come back, so the marks are set after this point"}
	}
	return Leg{NotVisible, "no mark before this point, and no CNP to show one after it"}
}

func cnpLeg(f *analyze.Flow) Leg {
	l := f.Loop
	switch {
	case l.CNPs > 0:
		why := human.Count(l.CNPs, "CNP") + " came back"
		if l.CEToCNP.Count > 0 {
			why += fmt.Sprintf(", %s after the mark on average", human.Duration(l.CEToCNP.Mean()))
		}
		if l.BesideNAK > 0 {
			why += fmt.Sprintf("; %s of them beside a NAK, which is normal", human.Number(l.BesideNAK))
		}
		return Leg{Working, why}
	case f.ReturnFrames == 0:
		return Leg{NotVisible, "the return direction is not in the capture"}
	case l.Marked == 0:
		return Leg{Idle, "no mark was seen to call for one"}
	case l.Marked < minMarks || !l.AnsweredMarks:
		return Leg{NotVisible, "too few marks, or too near the end, to tell"}
	}
	return Leg{Broken, "no CNP came back for " + human.Count(l.Marked, "mark")}
}

func rateLeg(l *analyze.Loop) Leg {
	stayed := l.Unchanged > ignoredRatio*l.Slowed && 2*l.Unheeded >= l.CNPs
	switch {
	case l.CNPs == l.BesideNAK:
		return Leg{Idle, "no CNP asked the sender to slow down"}
	case stayed && l.Marked > 0:
		return Leg{NotVisible, episodeText(l, analyze.Unchanged) + "; from the receiver's side, lost CNPs and ignored ones look alike"}
	case stayed:
		return Leg{Broken, episodeText(l, analyze.Unchanged)}
	case l.Slowed > 0:
		why := episodeText(l, analyze.Slowed)
		if l.Recovery.Count > 0 {
			why += fmt.Sprintf("; it recovers in %s", human.Duration(l.Recovery.Mean()))
		}
		return Leg{Working, why}
	}
	return Leg{NotVisible, "the runs of CNPs are too short, or have no quiet time before them, to compare rates"}
}

func firstEpisode(l *analyze.Loop, outcome analyze.Outcome) analyze.Episode {
	for _, e := range l.Episodes {
		if e.Outcome == outcome {
			return e
		}
	}
	return analyze.Episode{}
}

func episodeText(l *analyze.Loop, outcome analyze.Outcome) string {
	e := firstEpisode(l, outcome)
	verb, count := "fell", l.Slowed
	if outcome == analyze.Unchanged {
		verb, count = "did not fall", l.Unchanged
	}
	return fmt.Sprintf("the rate %s in %s of %s (QP %#x: %s before, %s under %s)", verb, human.Number(count),
		human.Count(l.Slowed+l.Unchanged+l.Unclear, "episode"), e.DestQP,
		human.Rate(e.RateBefore.Value), human.Rate(e.RateDuring.Value), human.Count(e.CNPs, "CNP"))
}

func cnpFilter(r analyze.Route) string {
	return fmt.Sprintf("%s && (%s==3 || infiniband.bth.opcode==%d)", PairFilter(r), trafficClassField(r, "ecn"), uint8(bth.CNP))
}

// LegState says whether one leg of the congestion loop works.
type LegState string

// The states. A leg is idle when nothing called on it.
const (
	Working    LegState = "working"
	Broken     LegState = "broken"
	NotVisible LegState = "not visible"
	Idle       LegState = "idle"
)

// Leg is one leg's state, and the reason in a few words.
type Leg struct {
	State LegState `json:"state"`
	Why   string   `json:"why"`
}

// Legs follows one flow's data through the congestion loop.
type Legs struct {
	analyze.Route
	ECT  Leg `json:"ect"`
	Mark Leg `json:"mark"`
	CNP  Leg `json:"cnp"`
	Rate Leg `json:"rate"`
}
