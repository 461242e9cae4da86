package report

import (
	"fmt"
	"slices"

	"github.com/roce-pcap/roce-pcap/internal/fleet"
	"github.com/roce-pcap/roce-pcap/internal/human"
	"github.com/roce-pcap/roce-pcap/internal/render"
)

const (
	// fleetRows is how many hosts and pairs a terminal shows, and fleetNames how many a sentence names.
	fleetRows  = 10
	fleetNames = 5
)

// FleetPart is what collect and fleet add to a report.
type FleetPart struct {
	// Origin is set on one node's report, and Fleet on the merged one.
	Origin *fleet.Origin `json:"origin,omitempty"`
	Fleet  *fleet.Result `json:"fleet,omitempty"`
}

// describeFleet adds what was merged, and what the reports cannot show.
func describeFleet(r *Report, v *Verdict) {
	f := r.Fleet
	if f == nil {
		return
	}
	reporting := map[string]bool{}
	for _, s := range f.Reports {
		reporting[s.Host] = true
	}
	v.Scope = append(v.Scope, fmt.Sprintf("%s from %s: %s (%s), each counted once.",
		human.Count(len(f.Reports), "report"), human.Count(len(reporting), "host"), human.Count(f.Totals.Frames, "RoCE frame"),
		human.Bytes(f.Totals.Bytes)))
	if len(f.Duplicates) > 0 {
		first := f.Duplicates[0]
		v.Scope = append(v.Scope, fmt.Sprintf("Left out %s; the first is %s, as %s.", human.Count(len(f.Duplicates), "repeated report"), first.File, first.Why))
	}
	v.Limits = append(v.Limits, fleetLimits(f)...)
}

func fleetLimits(f *fleet.Result) []string {
	var limits, unreported []string
	for _, h := range f.Hosts {
		if h.Reports == 0 {
			unreported = append(unreported, h.Name)
		}
	}
	if len(unreported) > 0 {
		limits = append(limits, "All the traffic of "+human.List(unreported, fleetNames)+": no report is known to be from there.")
	}
	if n := len(f.Inconclusive); n > 0 {
		limits = append(limits, fmt.Sprintf("%s could not have shown every fault. %s says: %s", human.Count(n, "report"), f.Inconclusive[0].File, f.Inconclusive[0].Why))
	}
	if f.HeadersOnly > 0 {
		limits = append(limits, "Corruption: the frames behind "+human.Count(f.HeadersOnly, "report")+" are cut short, so it would show only as loss.")
	}
	if f.Totals.Faults()+f.Totals.Marks > 0 && !slices.ContainsFunc(f.Hosts, func(h fleet.Host) bool { return h.XOFF.Value > 0 }) {
		limits = append(limits, noPauseSeen)
	}
	if b := f.CNP; b.Covered < b.Flows {
		limits = append(limits, fmt.Sprintf("The CNP balance is partial: it covers %s of the %s with marks or CNPs. The rest were not captured at both ends, at one time and without drops.",
			human.Number(b.Covered), human.Count(b.Flows, "flow")))
	}
	if f.OmittedFlows > 0 {
		limits = append(limits, "The reports list only their worst flows. "+human.Number(f.OmittedFlows)+" more were left out, so counts are a floor and fault rates run high.")
	}
	if f.Totals.Faults() > 0 && len(f.Suspects) == 0 {
		limits = append(limits, noSuspect(f))
	}
	return limits
}

func noSuspect(f *fleet.Result) string {
	if slices.ContainsFunc(f.Hosts, func(h fleet.Host) bool { return h.BadPeers > 1 }) {
		return "A culprit: no host stands out from the rest, so look at what the bad pairs share: a switch, an uplink or a setting."
	}
	return "A culprit: no host is in more than one bad pair, and one pair cannot tell its two ends from the path between them."
}

// writeFleet ranks the hosts and their pairs.
func writeFleet(p *render.Page, r *Report) {
	f := r.Fleet
	if f == nil {
		return
	}
	writeFleetHosts(p, f)
	writeFleetPairs(p, f)
	writeCNPBalance(p, f)
}

func writeFleetNext(p *render.Page, r *Report) {
	if r.Fleet == nil || r.Fleet.Next == nil {
		return
	}
	next := r.Fleet.Next
	p.Heading("Run next")
	p.Paragraph(render.Plain, "  ", next.Why+":")
	for _, line := range append(slices.Clone(next.Fetch), next.Command) {
		p.Line(render.Plain, "  %s", line)
	}
}

func rankedHeading(what string, by fleet.Measure, shown, all int) string {
	heading := what + " by " + string(by)
	if shown < all {
		heading += fmt.Sprintf(" (worst %d of %s)", shown, human.Number(all))
	}
	return heading
}

func writeFleetHosts(p *render.Page, f *fleet.Result) {
	var rows [][]string
	for _, h := range f.Hosts[:p.RowsShown(len(f.Hosts), fleetRows)] {
		both := h.Sent.Plus(h.Received)
		rows = append(rows, []string{
			h.Name, human.Bytes(both.Bytes), human.Number(h.Received.Faults()), human.Number(h.Sent.Faults()),
			human.Number(h.BadPeers) + "/" + human.Number(h.Peers), human.Number(both.Resends), human.Number(both.Marks),
			h.XOFF.Text(human.Number), h.Paused.Text(human.Duration),
		})
	}
	if len(rows) > 0 {
		p.Heading(rankedHeading("Hosts", f.RankedBy, len(rows), len(f.Hosts)))
		p.Table([]string{"Host", ">Traffic", ">Faults in", ">Faults out", ">Bad peers", ">Resends", ">CE marks", ">XOFF", ">Paused"}, rows)
	}
}

func writeFleetPairs(p *render.Page, f *fleet.Result) {
	var rows [][]string
	for _, pair := range f.Pairs[:p.RowsShown(len(f.Pairs), fleetRows)] {
		rows = append(rows, []string{
			pair.From + " -> " + pair.To, human.Number(pair.Frames), human.Number(pair.Faults()), human.Percent(pair.Faults(), pair.Frames),
			human.Number(pair.Resends), human.Number(pair.Marks), pair.XOFF.Text(human.Number), pair.SeenAt,
		})
	}
	if len(rows) > 0 {
		p.Heading(rankedHeading("Pairs", f.RankedBy, len(rows), len(f.Pairs)+f.OmittedPairs))
		p.Table([]string{"Pair", ">Frames", ">Faults", ">Rate", ">Resends", ">CE marks", ">XOFF", "Seen at"}, rows)
		p.Paragraph(render.Plain, "  ", "A fault is a loss, a timeout, an unanswered request or a corrupted frame.")
	}
}

func writeCNPBalance(p *render.Page, f *fleet.Result) {
	b := f.CNP
	if b.Flows == 0 {
		return
	}
	p.Heading("CNP balance")
	if b.Covered > 0 {
		p.Paragraph(render.Plain, "  ", fmt.Sprintf("%s reached receivers, which sent %s, and %s reached the senders. This covers %s of %s with marks or CNPs.",
			human.Count(b.Marks, "CE mark"), human.Count(b.Sent, "CNP"), human.Number(b.Arrived), human.Number(b.Covered), human.Count(b.Flows, "flow")))
		return
	}
	p.Paragraph(render.Plain, "  ", fmt.Sprintf("%s and %s were seen. No flow was captured at both ends at one time, so they cannot be balanced.",
		human.Count(f.Totals.Marks, "CE mark"), human.Count(f.Totals.CNPs, "CNP")))
}
