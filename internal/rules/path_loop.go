package rules

import (
	"fmt"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/internal/compare"
	"github.com/roce-pcap/roce-pcap/internal/human"
)

// PathLoop follows the flows' data through the congestion loop, judging each leg from the point that sees it best.
func PathLoop(r *compare.Result) []Legs {
	j := newPathJudge(r, Expect{})
	var all []Legs
	listed := map[analyze.Route]bool{}
	for _, p := range j.points {
		for _, alone := range Loop(p.Result) {
			// Of several overlays between the same hosts, the first stands for all.
			if trip := j.journey(alone.Route); p.byHosts[trip.route].Loop != nil && !trip.isAside(p) && !listed[trip.route] && len(all) < maxLegs {
				listed[trip.route] = true
				all = append(all, j.legsOf(trip))
			}
		}
	}
	return all
}

func (j *pathJudge) legsOf(trip *journey) Legs {
	points := where(trip.points, func(p *pathPoint) bool { return p.byHosts[trip.route].Loop != nil })
	first, last := points[0], points[len(points)-1]
	sender, receiver := first.byHosts[trip.route], last.byHosts[trip.route]
	legs := Legs{Route: trip.route, ECT: ectLeg(sender.Loop), Mark: markLeg(receiver), CNP: cnpLeg(receiver), Rate: rateLeg(sender.Loop)}
	if receiver.Loop.Marked == 0 && first != last {
		legs.Mark = Leg{Idle, "nothing was marked as far as " + last.name}
		if receiver.Loop.CNPs > receiver.Loop.BesideNAK {
			legs.Mark = Leg{NotVisible, "CNPs come back, so the marks are set after " + last.name}
		}
	}

	var marked []string
	if sender.Loop.Marked > 0 {
		marked = append(marked, human.Count(sender.Loop.Marked, "packet")+" before "+first.name)
	}
	for _, c := range trip.crossings {
		if n := marks(c.flow); n > 0 {
			marked = append(marked, human.Count(n, "packet")+" on the hop "+c.name())
		}
		if c.flow.ECNCleared > 0 {
			legs.ECT = Leg{Broken, fmt.Sprintf("the hop %s clears ECN on %s", c.name(), human.Count(c.flow.ECNCleared, "packet"))}
		}
	}
	if len(marked) > 0 && first != last {
		legs.Mark = Leg{Working, "marked " + human.List(marked, namedOnHop)}
	}
	if receiver.Loop.CNPs > 0 && first != last {
		legs.CNP = j.cnpJourney(trip, fmt.Sprintf("%s passed %s", human.Count(receiver.Loop.CNPs, "CNP"), last.name))
	}
	return legs
}

// cnpJourney follows a flow's CNPs back to its sender.
func (j *pathJudge) cnpJourney(trip *journey, why string) Leg {
	leg := Leg{NotVisible, why}
	arrived := ""
	for _, c := range j.journey(trip.route.Reverse()).crossings {
		cnps := c.flow.Kind(analyze.RoleCNP)
		if c.droppedCNPs() > 0 {
			leg.State = Broken
			leg.Why += fmt.Sprintf("; the hop %s dropped %s", c.name(), human.Number(cnps.Lost))
		}
		for _, change := range c.flow.Changes {
			if change.Role == analyze.RoleCNP && change.Field != compare.ECN {
				leg.Why += fmt.Sprintf("; the hop %s made %s", c.name(), change.Text())
			}
		}
		if cnps.Matched+cnps.Lost > 0 {
			arrived = fmt.Sprintf("; %s reached %s", human.Number(cnps.Matched), c.Downstream)
			if leg.State != Broken && cnps.Matched > 0 {
				leg.State = Working
			}
		}
	}
	leg.Why += arrived
	return leg
}
