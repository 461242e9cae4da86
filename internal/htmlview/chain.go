package htmlview

import (
	"cmp"
	"maps"
	"slices"

	"github.com/roce-pcap/roce-pcap/analyze"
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
	Plot  string
}

// The states of a stretch, which are classes in page.css.
const (
	broken  = "broken"
	working = "working"
	unknown = "unknown"
)

// chainsOf returns a comparison's path, if it does not fork, and the diagram that best places the worst fault.
func chainsOf(r *report.Report) []*chain {
	var chains []*chain
	if isChain(r.Hops) {
		path := &chain{Title: "The path", Links: []link{{Name: r.Hops[0].From}}}
		for i, hop := range r.Hops {
			stretch := hopLink(r, i)
			stretch.Notes = append(stretch.Notes, report.HopLoad(r.Hops, i))
			path.Links = append(path.Links, stretch, link{Name: hop.To})
		}
		chains = append(chains, path)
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

// lossChain shows on which side of the one capture point packets were lost, over all hosts.
func lossChain(r *report.Report, f finding.Finding) *chain {
	if r.Result == nil || len(r.Hops) > 0 || f.ID != rules.PacketLoss || r.Totals.LossesBefore+r.Totals.LossesAfter == 0 {
		return nil
	}
	senders, receivers, unplaced := map[string]bool{}, map[string]bool{}, false
	for _, flow := range r.Flows {
		if tally := flow.Incidents[analyze.Loss]; tally != nil {
			senders[flow.Src.String()], receivers[flow.Dst.String()] = true, true
			unplaced = unplaced || tally.Before+tally.After < tally.Count
		}
	}
	end := func(hosts map[string]bool, role string) link {
		if len(hosts) == 1 {
			return link{Name: slices.Collect(maps.Keys(hosts))[0], Notes: []string{role}}
		}
		return link{Name: human.Count(len(hosts), role)}
	}
	side := func(losses uint64, where string) link {
		switch {
		case losses > 0:
			return link{State: broken, Name: human.Count(losses, "loss") + " here", Notes: []string{where + " the capture point"}}
		case unplaced:
			return link{State: unknown, Name: "cannot tell"}
		}
		return link{State: working, Name: "no loss seen"}
	}
	return &chain{"Where the packets were lost", []link{
		end(senders, "sender"), side(r.Totals.LossesBefore, "before"), {Name: "this capture"}, side(r.Totals.LossesAfter, "after"), end(receivers, "receiver"),
	}}
}

// loopChain shows which leg of congestion control is broken.
func loopChain(r *report.Report, f finding.Finding) *chain {
	if f.ID != rules.NotECT && f.ID != rules.CEWithoutCNP && f.ID != rules.CNPIgnored {
		return nil
	}
	leg := func(l rules.Leg, name, failure string) link {
		switch l.State {
		case rules.Working:
			return link{State: working, Name: name, Notes: []string{l.Why}}
		case rules.Broken:
			return link{State: broken, Name: failure, Notes: []string{l.Why}}
		}
		return link{State: unknown, Name: name, Notes: []string{string(l.State) + ": " + l.Why}}
	}
	for _, legs := range r.Legs {
		if slices.Equal(f.Hosts, []string{legs.Src.String(), legs.Dst.String()}) {
			return &chain{"Congestion control of " + legs.Name(), []link{
				leg(legs.ECT, "Sender sets ECT", "ECT is not set"), leg(legs.Mark, "Switch marks CE", "No CE marks"),
				leg(legs.CNP, "Receiver returns CNPs", "No CNP comes back"), leg(legs.Rate, "Sender slows down", "Sender does not slow"),
			}}
		}
	}
	return nil
}
