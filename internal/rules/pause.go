package rules

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/internal/finding"
	"github.com/roce-pcap/roce-pcap/internal/human"
)

const (
	// usualSpeed is the slowest link that a GPU fabric is likely to have. With no speed given,
	// a run of pauses that is unbroken only on slower links is a note, not an alarm.
	usualSpeed = 100e9
	// minIgnored frames rule out one long frame or one late timestamp.
	minIgnored = 3
	// Much pause is a duty of heavyDuty over heavyXOFFs frames or, with no link speed, manyXOFFs frames.
	heavyDuty             = 0.05
	heavyXOFFs, manyXOFFs = 10, 100
)

// pauserName names a pause's sender, with its IP address if exactly one host sends from that MAC.
func (j *judge) pauserName(p *analyze.Pause) string {
	host := ""
	for i := range j.Flows {
		f := &j.Flows[i]
		address := ""
		switch p.Source {
		case f.SrcMAC:
			address = f.Src.String()
		case f.DstMAC:
			address = f.Dst.String()
		default:
			continue
		}
		if host != "" && host != address {
			return p.Source
		}
		host = address
	}
	if host == "" {
		return p.Source
	}
	return fmt.Sprintf("%s (toward %s)", p.Source, host)
}

func laneName(p *analyze.Pause) string {
	if !p.Priority.Known {
		return "the whole link"
	}
	return fmt.Sprintf("priority %d", p.Priority.Value)
}

func pauseFilter(p *analyze.Pause) string {
	if !p.Priority.Known {
		return "macc.opcode==0x0001 && eth.src==" + p.Source
	}
	return fmt.Sprintf("macc.cbfc.enbv.c%d==1 && eth.src==%s", p.Priority.Value, p.Source)
}

func (j *judge) pfcStorm(p *analyze.Pause) *finding.Finding {
	longest := max(p.Longest.Value, p.LongestRun.Value)
	if longest < int64(cmp.Or(j.expect.StormAfter, DefaultStormAfter)) {
		return nil
	}
	f := &finding.Finding{
		ID: PFCStorm, Severity: finding.Critical, Count: p.XOFF, Hosts: []string{p.Source},
		Summary:  fmt.Sprintf("%s paused %s for %s without a break.", j.pauserName(p), laneName(p), human.Duration(longest)),
		Details:  []string{"Everything queued toward it on that class stood still, and the pause spreads upstream."},
		Evidence: j.evidence(nil, pauseFilter(p), noted{p.LongestStart, "the pause starts"}, noted{p.LongestEnd, "its last frame"}),
	}
	if !p.Longest.Known {
		f.Severity = severityIf(p.RunHoldsTo.Value >= usualSpeed, finding.Warning, finding.Info)
		f.Summary = fmt.Sprintf("%s kept sending XOFF for %s for %s, with no XON.", j.pauserName(p), laneName(p), human.Duration(longest))
		f.Details = []string{fmt.Sprintf("That is one unbroken pause on any link up to %s. Give --link-speed to settle it.", human.Rate(float64(p.RunHoldsTo.Value)))}
	}
	return f
}

func (j *judge) pfcIgnored(p *analyze.Pause) *finding.Finding {
	if p.Ignored.Value < minIgnored {
		return nil
	}
	f := &finding.Finding{
		ID: PFCIgnored, Severity: finding.Warning, Count: p.Ignored.Value, Hosts: []string{p.Offender.Src.String(), p.Offender.Dst.String()},
		Summary: fmt.Sprintf("Data %s kept coming while %s had paused %s: %s past the grace.",
			fromTo(p.Offender), p.Source, laneName(p), human.Count(p.Ignored.Value, "frame")),
		Evidence: j.evidence(nil, fmt.Sprintf("(%s) || eth.dst==%s", pauseFilter(p), p.Source), noted{p.IgnoredPause, "XOFF"}, noted{p.FirstIgnored, "data goes on"}),
	}
	if p.Guessed && !slices.Contains(j.expect.PCP, int(p.Priority.Value)) {
		f.Severity = finding.Info
		f.Details = []string{fmt.Sprintf("The frames are untagged, so their priority is a guess from their DSCP. If it is right, --expect-pcp %d makes this a warning.", p.Priority.Value)}
	}
	return f
}

func (j *judge) pfcWrongPriority(p *analyze.Pause) *finding.Finding {
	if !p.Priority.Known || p.XOFF == 0 || len(j.expect.PCP) == 0 || slices.Contains(j.expect.PCP, int(p.Priority.Value)) {
		return nil
	}
	return &finding.Finding{
		ID: PFCWrongPriority, Severity: finding.Warning, Count: p.XOFF, Hosts: []string{p.Source},
		Summary: fmt.Sprintf("%s sent %s for %s, where only %s should be lossless.",
			j.pauserName(p), human.Count(p.XOFF, "XOFF"), laneName(p), anyOf(j.expect.PCP)),
		Evidence: j.evidence(nil, pauseFilter(p), noted{p.First, "the first pause"}),
	}
}

func (j *judge) globalPause(p *analyze.Pause) *finding.Finding {
	if p.Priority.Known {
		return nil
	}
	f := &finding.Finding{
		ID: GlobalPause, Severity: finding.Warning, Count: p.XOFF + p.XON, Hosts: []string{p.Source},
		Summary: fmt.Sprintf("%s uses 802.3x pause (%s), which stops every priority, CNPs among them.",
			j.pauserName(p), human.Count(p.XOFF+p.XON, "frame")),
		Evidence: j.evidence(nil, pauseFilter(p), noted{p.First, "the first pause"}),
	}
	if p.Paused.Known {
		f.Details = []string{"It held the link for " + human.Duration(p.Paused.Value) + "."}
	}
	return f
}

func (j *judge) pfcWithoutECN() []finding.Finding {
	if j.Totals.CE > 0 || j.Totals.CNP > 0 || j.Totals.Payload == 0 || j.Capture.Excerpt {
		return nil
	}
	return j.perPause(func(p *analyze.Pause) *finding.Finding {
		heavy := p.Duty.Value >= heavyDuty && p.XOFF >= heavyXOFFs || !p.Duty.Known && p.XOFF >= manyXOFFs
		// Nothing moves in a storm, so there is nothing to mark.
		if !p.Priority.Known || !heavy || j.pfcStorm(p) != nil {
			return nil
		}
		amount := human.Count(p.XOFF, "XOFF")
		if p.Duty.Known {
			amount += fmt.Sprintf(", %.0f%% of the time", 100*p.Duty.Value)
		}
		return &finding.Finding{
			ID: PFCWithoutECN, Severity: finding.Warning, Count: p.XOFF, Hosts: []string{p.Source},
			Summary: fmt.Sprintf("%s keeps pausing %s (%s), with no CE mark or CNP in the capture: PFC is acting before ECN.",
				j.pauserName(p), laneName(p), amount),
			Evidence: j.evidence(nil, pauseFilter(p), noted{p.First, "the first pause"}),
		}
	})
}
