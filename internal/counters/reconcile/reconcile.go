// Package reconcile sets counter deltas beside what a capture shows at the host that counted them.
package reconcile

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/internal/counters"
	"github.com/roce-pcap/roce-pcap/internal/human"
	"github.com/roce-pcap/roce-pcap/internal/provenance"
	"github.com/roce-pcap/roce-pcap/internal/stats"
)

// How a party's addresses were found.
const (
	ByFlag     = "--counted-host"
	BySnapshot = "its snapshot"
	ByCapture  = "the capture file"
	ByPath     = "its end of the path"
	ByFit      = "which host's packets its counters fit best"
)

// Point is a capture point. That of analyze has no name.
type Point struct {
	Name   string
	Result *analyze.Result
	// Beyond holds the addresses at the other end of the path, which the point's own host cannot have.
	Beyond map[netip.Addr]bool
}

// Given is a party to reconcile.
type Given struct {
	*counters.Party
	// Addresses are the party's, if the user gave them.
	Addresses []netip.Addr
}

// Placed is a party whose rows have been reconciled with one capture.
type Placed struct {
	*counters.Party
	// Capture names the point, and Result is what it shows.
	Capture string
	Result  *analyze.Result
	// Witness says that the party is a host of that capture and that its dumps span it,
	// so that a flat counter is proof that nothing happened.
	Witness bool
	// Sniffer says that the capture was made by a sniffer on the party's own card.
	Sniffer bool
}

// All fills in Observed and Verdict in the parties' rows, and their addresses. A party is set beside
// the point of its name, and any other beside the point that bears out most of its counters.
func All(given []Given, points []Point) []Placed {
	hosts := 0
	for _, g := range given {
		if !g.Switch {
			hosts++
		}
	}
	var placed []Placed
	for _, g := range given {
		r := reconciler{party: g.Party, addresses: g.Addresses}
		i := slices.IndexFunc(points, func(p Point) bool { return p.Name != "" && p.Name == g.Point })
		if i >= 0 {
			r.result, r.own, r.beyond = points[i].Result, true, points[i].Beyond
		} else {
			i = r.bestPoint(points)
			r.result = points[i].Result
			r.own = g.Stored || g.Point == "" || len(points) == 1 && (hosts == 1 || hosts == 2 && r.result.Totals.Hosts == 2)
		}
		// The host may be among the flows that the result left out.
		r.own = !g.Switch && (r.own && r.result.Omitted.Flows == 0 || len(g.Addresses) > 0)
		r.run()
		witness := (r.own && !r.absent || len(g.Party.Addresses) > 0) && !r.partial
		placed = append(placed, Placed{g.Party, points[i].Name, r.result, witness, r.sniffed()})
	}
	return placed
}

// sniffed reports whether the capture says that a sniffer made it, or was stored with the snapshots and has gaps of its own.
func (r *reconciler) sniffed() bool {
	if note, ok := provenance.Of(r.result.Capture.Inputs); ok {
		return note.Sniffer && r.own
	}
	return r.party.Stored && r.result.Totals.CaptureMissed > 0
}

func (r *reconciler) bestPoint(points []Point) int {
	if len(points) == 1 {
		return 0
	}
	best, most := 0, 0
	for i, point := range points {
		party := *r.party
		party.Rows, party.Notes = slices.Clone(party.Rows), nil
		(&reconciler{party: &party, result: point.Result, addresses: r.addresses}).run()
		agreeing := slices.DeleteFunc(party.Rows, func(row counters.Row) bool { return !row.Moved() || row.Verdict != counters.Agrees })
		if len(agreeing) > most {
			best, most = i, len(agreeing)
		}
	}
	return best
}

// MayHold reports whether an address is in a capture, or may be among flows that were left out. Captures with no RoCE rule out none.
func MayHold(points []Point, address netip.Addr) bool {
	has := func(f analyze.Flow) bool { return f.Src == address || f.Dst == address }
	return !slices.ContainsFunc(points, func(p Point) bool { return len(p.Result.Flows) > 0 }) ||
		slices.ContainsFunc(points, func(p Point) bool { return p.Result.Omitted.Flows > 0 || slices.ContainsFunc(p.Result.Flows, has) })
}

func (r *reconciler) run() {
	party, result := r.party, r.result
	r.partial = !spans(party, result)
	blank := &tally{result: result}
	units := unitsOf(party, blank)
	if r.partial {
		party.Notes = append(party.Notes, fmt.Sprintf("by their times, the dumps of %s do not span the whole capture", party.Name()))
	}
	switch {
	case party.Switch:
	case len(result.Flows) == 0:
		for _, u := range units {
			r.keep(comparison{u, blank, r.partial}, "")
		}
	default:
		r.guess(slices.DeleteFunc(slices.Clone(units), func(u *unit) bool { return r.placeByAddress(u, len(units)) }), len(units))
	}
	// Whichever link a pause crossed, a capture with none did not see it.
	for _, u := range units {
		for _, row := range u.rows {
			if row.Group == counters.Pause && row.Delta.Known && row.Why == "" && result.Totals.PFCFrames+result.Totals.PauseFrames == 0 {
				row.Observed, row.Verdict = stats.Some[uint64](0), counters.Agrees
				if row.Moved() {
					row.Verdict, row.Why = counters.NotSeen, "no pause frame reached the capture"
				}
			}
		}
	}
}

// spans reports whether the dumps may have been taken before and after the whole capture. Without times, they are taken to be.
func spans(party *counters.Party, result *analyze.Result) bool {
	if !party.Interval.Known || !result.Capture.Start.Known {
		return true
	}
	// A date line is good to a second. So is a clock, but for the capturing host's own.
	slack := int64(time.Second)
	if party.Start.IsZero() {
		return party.Interval.Value+slack >= result.Capture.Duration
	}
	lead := result.Capture.Start.Value - party.Start.UnixNano()
	return party.Interval.Value >= result.Capture.Duration &&
		(party.Stored || lead >= -slack && lead+result.Capture.Duration <= party.Interval.Value+slack)
}

type reconciler struct {
	party  *counters.Party
	result *analyze.Result
	// addresses are the party's, as the user gave them.
	addresses []netip.Addr
	beyond    map[netip.Addr]bool
	// own says that the party is taken to be a host of this capture, so that
	// counters that fit no host there are a disagreement and not another host's.
	own bool
	// partial says that the dumps do not span the capture, and absent that the party was not found in it.
	partial, absent bool
}

// placeByAddress settles a NIC whose addresses are known, and reports whether it did.
func (r *reconciler) placeByAddress(u *unit, units int) bool {
	var addresses []netip.Addr
	var foundBy string
	switch {
	case u.port != nil && len(u.port.Addresses) > 0 && (len(r.addresses) == 0 || units > 1):
		addresses, foundBy = u.port.Addresses, BySnapshot
	case units > 1:
		return false
	case len(r.addresses) > 0:
		addresses, foundBy = r.addresses, ByFlag
	case r.party.Stored && len(r.capturingHost()) > 0:
		addresses, foundBy = r.capturingHost(), ByCapture
	default:
		return false
	}
	if t := tallyOf(r.result, addresses); len(t.addresses) > 0 {
		r.keep(comparison{u, t, r.partial}, foundBy)
		return true
	}
	for _, row := range u.rows {
		if row.Moved() && units > 1 {
			row.Why = "this device is not in the capture"
		}
	}
	if units == 1 {
		r.absent = true
		r.party.Notes = append(r.party.Notes, fmt.Sprintf("no address of %s (%s) is in the capture", r.party.Name(), list(addresses)))
	}
	return true
}

func (r *reconciler) capturingHost() []netip.Addr {
	var addresses []netip.Addr
	for _, input := range r.result.Capture.Inputs {
		for _, iface := range input.Interfaces {
			addresses = append(addresses, iface.Addresses...)
		}
	}
	return addresses
}

// guess finds the hosts of the NICs whose addresses are not known. all counts the party's NICs.
func (r *reconciler) guess(units []*unit, all int) {
	if len(units) == 0 {
		return
	}
	hosts, foundBy := candidates(r.result), ByFit
	if len(r.addresses) > 0 {
		hosts, foundBy = []*tally{tallyOf(r.result, r.addresses)}, ByFlag
	}
	if near := slices.DeleteFunc(slices.Clone(hosts), r.isBeyond); len(near) > 0 && len(near) < len(hosts) {
		if far := units[0].bestFit(hosts, nil, r.partial); all == 1 && r.isBeyond(far.tally) && len(far.rivals) == 0 && far.packetsAgree() {
			r.party.Notes = append(r.party.Notes, fmt.Sprintf("the counters of %s fit %s, at the other end of the path; the dumps may be mixed up", r.party.Name(), list(far.addresses)))
		}
		if hosts = near; len(near) == 1 {
			foundBy = ByPath
		}
	}
	var hints []netip.Addr
	if r.own {
		hints = r.capturingHost()
	}
	var guesses []guess
	for _, u := range units {
		guesses = append(guesses, u.bestFit(hosts, hints, r.partial))
	}
	slices.SortStableFunc(guesses, func(a, b guess) int { return cmp.Compare(b.gain, a.gain) })
	placed := false
	for i, g := range guesses {
		// Of several NICs, the capture is taken to show the one that explains most of it, and any that match closely.
		sure := r.own && all == 1 || g.packetsAgree() && (i == 0 || g.misfit < closeFit)
		likely := g.gain > 0 && (i == 0 || g.misfit < closeFit) && !g.disagrees()
		switch {
		case !sure && !likely:
			continue
		case len(g.rivals) == 0:
			r.keep(g.comparison, foundBy)
		case g.alike:
			r.keep(g.comparison, "")
		default:
			r.party.Notes = append(r.party.Notes, fmt.Sprintf("the counters of %s fit %s about as well as %s; say which it is with %s",
				r.party.Name(), list(g.rivals[0].addresses), list(g.addresses), ByFlag))
		}
		placed = true
	}
	if !placed && len(r.party.Addresses) == 0 {
		r.party.Notes = append(r.party.Notes, fmt.Sprintf("the counters of %s could not be tied to an address in the capture; "+
			"if it has one there, give it with %s, and dump only the device that has it", r.party.Name(), ByFlag))
	}
}

func (r *reconciler) isBeyond(t *tally) bool {
	return slices.ContainsFunc(t.addresses, func(a netip.Addr) bool { return r.beyond[a] })
}

// keep writes a comparison into the rows. With no foundBy, it does not say whose addresses they are.
func (r *reconciler) keep(c comparison, foundBy string) {
	for _, row := range c.rows {
		j := c.judge(row)
		row.Observed, row.Verdict, row.Why = j.observed, j.verdict, j.why
		if row.Group == counters.Pause && j.observed.Value == 0 {
			row.Why = ""
		}
	}
	if foundBy != "" {
		r.party.Addresses, r.party.FoundBy = append(r.party.Addresses, c.addresses...), foundBy
		slices.SortFunc(r.party.Addresses, netip.Addr.Compare)
		r.party.Addresses = slices.Compact(r.party.Addresses)
	}
}

func list(addresses []netip.Addr) string {
	names := make([]string, len(addresses))
	for i, address := range addresses {
		names[i] = address.String()
	}
	return human.List(names, 3)
}
