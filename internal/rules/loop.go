package rules

import (
	"fmt"
	"slices"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/decode/bth"
	"github.com/roce-pcap/roce-pcap/internal/finding"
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

func (j *judge) ceWithoutCNP(flow *analyze.Flow) *finding.Finding {
	l := flow.Loop
	if l == nil || l.Marked == 0 || l.CNPs > 0 {
		return nil
	}
	f := &finding.Finding{
		ID: CEWithoutCNP, Severity: finding.Warning, Count: l.Marked,
		Summary: fmt.Sprintf("%s sent no CNP for %s from %s, on %s, so the sender is never told to slow down.",
			flow.Dst, human.Count(l.Marked, "CE-marked packet"), flow.Src, human.Count(l.MarkedQPs, "connection")),
		Details:  []string{"Its other replies pass this point. A mirror that leaves out the CNPs' class would look the same."},
		Evidence: j.evidence(flow, cnpFilter(flow.Route), noted{l.FirstMark, "the first mark"}),
	}
	if leg := cnpLeg(flow); leg.State != Broken {
		f.Severity, f.Details = finding.Info, nil
		f.Summary = fmt.Sprintf("%s %s carried CE, and this capture cannot show whether CNPs came back: %s.",
			human.Count(l.Marked, "packet"), fromTo(flow.Route), leg.Why)
		f.Next = "Capture both directions for longer, or read np_cnp_sent on the receiver."
	}
	return f
}

func (j *judge) cnpIgnored(flow *analyze.Flow) *finding.Finding {
	l := flow.Loop
	if l == nil || rateLeg(l).State != Broken {
		return nil
	}
	e := firstEpisode(l, analyze.Unchanged)
	return &finding.Finding{
		ID: CNPIgnored, Severity: finding.Warning, Count: l.CNPs,
		Summary: fmt.Sprintf("%s got %s from %s and did not slow down.", flow.Src, human.Count(l.CNPs, "CNP"), flow.Dst),
		Details: []string{
			"At this point, on the sender's side of the congestion, " + episodeText(l, analyze.Unchanged) + ".",
			"CNPs lost between here and the sender would look the same, and so would a sender that its application holds far below its rate limit.",
		},
		Evidence: j.evidence(flow, cnpFilter(flow.Route), noted{e.FirstCNP, "the first CNP"}, noted{e.LastCNP, "the last, at the same rate"}),
	}
}

// underPressure reports whether the flow lost packets or anything was paused, which ECN is there to prevent.
func (j *judge) underPressure(flow *analyze.Flow) bool {
	paused := slices.ContainsFunc(slices.Concat(j.PFC, j.GlobalPause), func(p analyze.Pause) bool { return p.XOFF > 0 })
	return paused || flow.Incidents[analyze.Loss] != nil || flow.Trimmed > 0
}

func (j *judge) notECT(flow *analyze.Flow) *finding.Finding {
	l := flow.Loop
	if l == nil || l.NotECT == 0 || flow.V1 {
		return nil
	}
	f := &finding.Finding{
		ID: NotECT, Severity: severityIf(j.expect.ECT || j.underPressure(flow), finding.Warning, finding.Info), Count: l.NotECT,
		Summary: fmt.Sprintf("%s of the data %s is not ECN-capable, so a congested switch can only pause or drop it.",
			human.Percent(l.NotECT, l.Data), fromTo(flow.Route)),
	}
	for _, c := range flow.Classes {
		if c.Role == analyze.RoleData && c.ECN == 0 {
			filter := fmt.Sprintf("%s && %s==0", RouteFilter(flow.Route), trafficClassField(flow.Route, "ecn"))
			f.Evidence = j.evidence(flow, filter, noted{c.First, "Not-ECT"})
			f.Next = fmt.Sprintf("Turn ECN on at %s: its ToS byte is %d, and %d would be the same DSCP with ECT(0). "+
				"If it is already set there, a hop clears it, which compare will show.", flow.Src, c.TOS, c.TOS|2)
			break
		}
	}
	return f
}
