package htmlview

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/internal/compare"
	"github.com/roce-pcap/roce-pcap/internal/finding"
	"github.com/roce-pcap/roce-pcap/internal/human"
	"github.com/roce-pcap/roce-pcap/internal/report"
	"github.com/roce-pcap/roce-pcap/internal/rules"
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

// chainsOf returns the path of a comparison, and the diagram that best places the worst fault.
func chainsOf(r *report.Report) []*chain {
	var chains []*chain
	if len(r.Hops) > 0 {
		chains = append(chains, pathChain(r))
	}
	for _, f := range r.Findings {
		if f.Severity == finding.Info {
			continue
		}
		if c := cmp.Or(lossChain(r, f), loopChain(r, f)); c != nil {
			return append(chains, c)
		}
	}
	return chains
}

func concerns(f finding.Finding, route analyze.Route) bool {
	return len(f.Hosts) == 2 && f.Hosts[0] == route.Src.String() && f.Hosts[1] == route.Dst.String()
}

// lossChain shows on which side of the one capture point packets were lost.
func lossChain(r *report.Report, f finding.Finding) *chain {
	if r.Result == nil || f.ID != rules.PacketLoss {
		return nil
	}
	for _, flow := range r.Flows {
		tally := flow.Incidents[analyze.Loss]
		if tally == nil || !concerns(f, flow.Route) || tally.Before+tally.After == 0 {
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
	if f.ID != rules.NotECT && f.ID != rules.CEWithoutCNP && f.ID != rules.CNPIgnored {
		return nil
	}
	leg := func(l rules.Leg, name, failure string) link {
		switch l.State {
		case rules.Working:
			return link{working, name, []string{l.Why}}
		case rules.Broken:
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
	for i, hop := range r.Hops {
		c.Links = append(c.Links, hopLink(r, i), link{Name: hop.To})
	}
	return c
}

// faultsOver names the faults that lie on a hop, and those that may: on a longer stretch, or in a capture.
func faultsOver(r *report.Report, hop int) (on, around []string) {
	for _, f := range r.Findings {
		if len(f.Hop) != 2 || f.Severity == finding.Info || f.ID == rules.NoCommonTraffic || f.ID == rules.CaptureLoss {
			continue
		}
		first := slices.IndexFunc(r.Hops, func(h compare.Hop) bool { return h.From == f.Hop[0] })
		last := slices.IndexFunc(r.Hops, func(h compare.Hop) bool { return h.To == f.Hop[1] })
		if first == hop && last == hop && f.ID != rules.UnexplainedGap {
			on = append(on, f.ID)
		} else if first <= hop && hop <= last {
			around = append(around, f.ID)
		}
	}
	return slices.Compact(on), slices.Compact(around)
}

func hopLink(r *report.Report, index int) link {
	const named = 3
	hop, l := r.Hops[index], link{State: working, Name: "no fault found"}
	switch on, around := faultsOver(r, index); {
	case len(on) > 0:
		l = link{State: broken, Name: human.List(on, named)}
	case len(around) > 0:
		l = link{State: unknown, Name: "perhaps " + human.List(around, named)}
	case !hop.Shared():
		l = link{State: unknown, Name: "no packet in common"}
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
