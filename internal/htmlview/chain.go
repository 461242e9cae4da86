package htmlview

import (
	"fmt"
	"slices"
	"strings"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/internal/compare"
	"github.com/roce-pcap/roce-pcap/internal/diagnose"
	"github.com/roce-pcap/roce-pcap/internal/finding"
	"github.com/roce-pcap/roce-pcap/internal/human"
	"github.com/roce-pcap/roce-pcap/internal/report"
)

// chain is a diagram that says where a fault lies: places, and the stretches between them.
type chain struct {
	Title string
	Links []link
}

// link is a place if it has no State, and otherwise a stretch.
type link struct {
	State string
	Name  string
	Notes []string
}

// The states of a stretch, which are classes in page.css.
const (
	broken  = "broken"
	working = "working"
	unknown = "unknown"
)

// chainOf picks the diagram that best places the worst fault.
func chainOf(r *report.Report) *chain {
	if len(r.Hops) > 0 {
		return pathChain(r)
	}
	if r.Result == nil {
		return nil
	}
	for _, f := range r.Findings {
		if f.Severity == finding.Info {
			break
		}
		if c := lossChain(r, f); c != nil {
			return c
		}
		if c := loopChain(r, f); c != nil {
			return c
		}
	}
	return nil
}

func concerns(f finding.Finding, route analyze.Route) bool {
	return len(f.Hosts) == 2 && f.Hosts[0] == route.Src.String() && f.Hosts[1] == route.Dst.String()
}

// lossChain shows on which side of the one capture point packets were lost.
func lossChain(r *report.Report, f finding.Finding) *chain {
	for _, flow := range r.Flows {
		tally := flow.Incidents[analyze.Loss]
		if f.ID != diagnose.PacketLoss || tally == nil || !concerns(f, flow.Route) || tally.Before+tally.After == 0 {
			continue
		}
		side := func(losses uint64, where string) link {
			switch {
			case losses > 0:
				return link{broken, human.Count(losses, "loss") + " here", []string{where + " the capture point"}}
			case tally.Before+tally.After < tally.Count:
				return link{State: unknown, Name: "cannot tell"}
			}
			return link{State: working, Name: "no loss seen"}
		}
		return &chain{"Where the packets were lost", []link{
			{Name: flow.Src.String(), Notes: []string{"sender"}}, side(tally.Before, "before"),
			{Name: "this capture"}, side(tally.After, "after"),
			{Name: flow.Dst.String(), Notes: []string{"receiver"}},
		}}
	}
	return nil
}

// loopChain shows which leg of congestion control is broken.
func loopChain(r *report.Report, f finding.Finding) *chain {
	if f.ID != diagnose.NotECT && f.ID != diagnose.CEWithoutCNP && f.ID != diagnose.CNPIgnored {
		return nil
	}
	leg := func(l diagnose.Leg, name, failure string) link {
		switch l.State {
		case diagnose.Working:
			return link{working, name, []string{l.Why}}
		case diagnose.Broken:
			return link{broken, failure, []string{l.Why}}
		}
		return link{unknown, name, []string{string(l.State) + ": " + l.Why}}
	}
	for _, legs := range r.Legs {
		if concerns(f, legs.Route) {
			return &chain{"Congestion control of " + legs.Name(), []link{
				leg(legs.ECT, "Sender sets ECT", "ECT is not set"), leg(legs.Mark, "Switch marks CE", "No CE marks"),
				leg(legs.CNP, "Receiver returns CNPs", "No CNP comes back"), leg(legs.Rate, "Sender slows down", "Sender does not slow"),
			}}
		}
	}
	return nil
}

// pathChain shows the points of a comparison, and what each hop did.
func pathChain(r *report.Report) *chain {
	c := &chain{Title: "The path", Links: []link{{Name: r.Hops[0].From}}}
	for _, hop := range r.Hops {
		c.Links = append(c.Links, hopLink(hop, r.Findings), link{Name: hop.To})
	}
	return c
}

func hopLink(hop compare.Hop, findings []finding.Finding) link {
	if !hop.Shared() {
		return link{State: unknown, Name: "no packet in common"}
	}
	var faults []string
	for _, f := range findings {
		onHop := len(f.Hop) == 2 && slices.Contains(f.Hop, hop.From) && slices.Contains(f.Hop, hop.To)
		if onHop && f.Severity != finding.Info && !slices.Contains(faults, f.ID) {
			faults = append(faults, f.ID)
		}
	}
	l := link{State: working, Name: "no fault found"}
	if len(faults) > 0 {
		l = link{State: broken, Name: human.List(faults, 3)}
	}
	for _, d := range hop.Directions() {
		if d.Matched+d.Lost > 0 {
			l.Notes = append(l.Notes, d.Upstream+" to "+d.Downstream+": "+directionNote(d))
		}
	}
	return l
}

func directionNote(d *compare.Direction) string {
	facts := []string{fmt.Sprintf("%s of %s lost", human.Number(d.Lost), human.Number(d.Matched+d.Lost+d.CaptureMissed))}
	for _, count := range []struct {
		n    uint64
		what string
	}{
		{d.Reordered, "reordered"}, {d.Corrupted, "corrupted"}, {d.Trimmed, "trimmed"}, {d.DSCPChanged, "DSCP changed"},
		{d.PCPChanged, "PCP changed"}, {d.ECNCleared, "ECN cleared"}, {d.CEMarked, "marked CE"},
	} {
		if count.n > 0 {
			facts = append(facts, human.Number(count.n)+" "+count.what)
		}
	}
	if d.Delay != nil {
		facts = append(facts, "median "+delayName(d)+" "+human.Duration(d.Delay.P50))
	}
	return strings.Join(facts, ", ")
}

func delayName(d *compare.Direction) string {
	if d.DelayRelative {
		return "delay above the least"
	}
	return "delay"
}
