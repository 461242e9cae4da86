package report

import (
	"fmt"
	"slices"
	"time"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/decode"
	"github.com/roce-pcap/roce-pcap/internal/human"
	"github.com/roce-pcap/roce-pcap/internal/rules"
)

// describeCaptures says what was captured, and what it cannot show.
func describeCaptures(r *Report, v *Verdict) {
	for _, point := range r.Captures() {
		v.Scope = append(v.Scope, scopeOf(point))
	}
	if r.Result != nil && r.Totals.RoCEFrames > 0 {
		v.Scope = append(v.Scope, trustIn(r.Result))
		v.Limits = limitsOf(r.Result)
	}
}

func scopeOf(p Point) string {
	c, t, names := &p.Capture, &p.Totals, NamesOf(p.Capture.Inputs)
	const namesShown = 3
	s := human.List(names, namesShown) + ": " + human.Count(t.Frames, "frame")
	if p.Name != "" && (len(names) != 1 || names[0] != p.Name) {
		s = p.Name + " = " + s
	}
	if t.RoCEFrames != t.Frames {
		s += fmt.Sprintf(" (%s RoCE)", human.Number(t.RoCEFrames))
	}
	if c.Start.Known {
		s += fmt.Sprintf(" in %s from %s", human.Duration(c.Duration), time.Unix(0, c.Start.Value).UTC().Format("2006-01-02 15:04:05 UTC"))
	}
	if t.RoCEFrames > 0 {
		s += fmt.Sprintf("; %s, %s", human.Count(t.Hosts, "host"), human.Count(t.Connections, "connection"))
	}
	return s + "."
}

// trustIn says in one sentence how far the capture can be relied on.
func trustIn(r *analyze.Result) string {
	t := &r.Totals
	directions := "both directions"
	switch oneWay := len(rules.OneWay(r)); {
	case oneWay > 0 && t.PairedConnections == 0:
		directions = "one direction only"
	case oneWay > 0:
		directions = "one direction only for " + human.Count(oneWay, "host pair")
	case !slices.ContainsFunc(r.Flows, func(f analyze.Flow) bool { return f.ReturnFrames > 0 }):
		directions = "no return traffic"
	}
	gaps := "no sign of a missed packet"
	switch {
	case r.Capture.Excerpt:
		gaps = "its gaps are frames left out of this excerpt"
	case t.CaptureMissed > 0:
		gaps = "the capture missed " + human.Percent(t.CaptureMissed, t.CaptureMissed+t.RoCEFrames) + " of the packets"
	case t.CaptureDropped.Value > 0:
		gaps = "the capture dropped " + human.Count(t.CaptureDropped.Value, "frame")
	case t.PairedConnections == 0:
		gaps = "nothing to prove it complete"
	}
	clock := "timestamps to " + human.Duration(r.Capture.Resolution)
	for _, m := range r.Capture.Mirrors {
		if m.HardwareTime {
			clock = fmt.Sprintf("the mirror's own timestamps (%s, to %s)", m.Kind, human.Duration(m.Resolution))
		}
	}
	if i := slices.IndexFunc(r.Capture.Mirrors, func(m decode.Mirror) bool { return m.Missing != nil }); i >= 0 {
		clock += " and checked against the " + r.Capture.Mirrors[i].Kind + " sequence numbers"
	}
	return fmt.Sprintf("Trust: %s, %s of %s paired, %s; %s.", directions,
		human.Number(t.PairedConnections), human.Count(t.Connections, "connection"), gaps, clock)
}

const noPauseSeen = "Pause: no pause frame was seen, but NICs and most mirrors hide them."

func limitsOf(r *analyze.Result) []string {
	t, limits := &r.Totals, []string{}
	if t.Unselected > 0 {
		limits = append(limits, fmt.Sprintf("The selection left out %s.", human.Count(t.Unselected, "frame")))
	}
	// What holds for nearly every capture is worth saying only beside a fault that it could explain.
	if t.NAKSequence+t.ResentRequests+t.ResentResponses > 0 {
		if 2*t.ICRCChecked < t.RoCEFrames {
			limits = append(limits, "Corruption: most frames are cut short, so their ICRC cannot be checked.")
		}
		if t.PFCFrames+t.PauseFrames == 0 {
			limits = append(limits, noPauseSeen)
		}
	}
	for _, m := range r.Capture.Mirrors {
		if m.ClockFault != "" {
			limits = append(limits, fmt.Sprintf("Timing: the %s clock was not used, because %s.", m.Kind, m.ClockFault))
			break
		}
	}
	return limits
}
